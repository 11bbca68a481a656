package imports_test

import (
	"regexp"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/load"
)

func TestFilesWithQuotesInNames(t *testing.T) {
	for name, region := range map[string]string{"quotes_odd": "fwd", "quotes_in_annotation": `load "train" split`} {
		trace := read(t, sample(t, "faults/"+name+".json"))
		assert.Equal(t, map[string]int{region + " 400/0": 6}, kernelsByRegion(trace))
		assert.Equal(t, 600*time.Microsecond, kernelTime(trace))
		assert.Zero(t, trace.Stats.Lost)
	}
}

func TestAnyNameCanHaveQuotes(t *testing.T) {
	spaced := sample(t, "faults/quotes_odd.json")
	spaced = strings.Replace(spaced, `"""Helpers for steps(1): <module>`, "fwd", 1)
	spaced = strings.Replace(spaced, `"args": {}`, `"args": {"Call stack": "fwd", "Concrete Inputs": ["fwd", ""]}`, 2)
	compact := regexp.MustCompile(`\n *`).ReplaceAllString(strings.ReplaceAll(spaced, `": `, `":`), "")
	for _, name := range []string{
		`"`, `""`, `"a"`, `a"`, `"a`, `5" wide`, `5", 6"`, `split(",")`, `x["k"]`, `"a": b`, `"a", "b"`, `f("}")`,
		`["a", "b"]`, `{"k": "v"}`, `{"k": "v", "n": {"x": "y"}, "l": ["z"]}`, `{"open`, "\"\"\"two\nlines\"\"\"",
	} {
		for _, clean := range []string{spaced, compact} {
			file := regexp.MustCompile(`("name": ?")(fwd|gemm)`).ReplaceAllString(clean, "${1}"+name)
			trace := read(t, file)
			require.Equal(t, map[string]int{name + " 400/0": 6}, kernelsByRegion(trace), name)
			assert.Equal(t, name, trace.In(tracing.Kernel)[0].Name)
			assert.Zero(t, trace.Stats.Lost, name)

			r, err := load.NewReader(iotest.OneByteReader(strings.NewReader(file)))
			require.NoError(t, err)
			assert.Equal(t, trace, drain(t, r), name)

			// In the arguments, which are skipped, it is enough that the kernels are kept.
			trace = read(t, strings.ReplaceAll(clean, "fwd", name))
			assert.Len(t, trace.In(tracing.Kernel), 6, name)
			assert.Zero(t, trace.Stats.Lost, name)
		}
	}
}

func TestANameThatGoesOnAsJSONDoes(t *testing.T) {
	for _, name := range []string{`"a": "b", "c": 3`, `run "mode": "fast", "size": large`} {
		trace := read(t, strings.ReplaceAll(torchSteps("kk"), `"k"`, `"`+name+`"`))
		require.Len(t, trace.In(tracing.Kernel), 2, name)
		assert.Equal(t, name, trace.In(tracing.Kernel)[0].Name)
	}

	// Members that do follow the name are no part of it.
	file := strings.ReplaceAll(torchSteps("kk"), `"cat": "kernel", "name": "k"`, `"name": "5" wide", "cat": "kernel"`)
	assert.Equal(t, 200*time.Microsecond, kernelTime(read(t, file)))
}

func TestACommaAfterTheLastElement(t *testing.T) {
	file := torchSteps("kk")
	assert.Equal(t, read(t, file), read(t, strings.NewReplacer("}}", ",},}", "]}", ",],}").Replace(file)))
}

func TestAnOddQuoteIsNoCut(t *testing.T) {
	stray := strings.Replace(torchSteps("kk"), `"dur": 100,`, `"dur": 100, "note": "a"b,`, 1)
	incomplete := read(t, stray).Incomplete
	assert.ErrorContains(t, incomplete, "a quote that is not escaped")
	assert.NotContains(t, incomplete.Error(), "cut short")

	markers := strings.TrimSpace(sample(t, "marker_api_trace.csv"))
	assert.Contains(t, refusal(t, strings.Replace(markers, `here"`, `"here""`, 1)), "quotes that were not escaped")
}
