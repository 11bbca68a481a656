package load_test

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/load"
)

func endOf(readers ...tracing.Reader) (err error) {
	for r := load.Merge(readers...); err == nil; {
		_, err = r.Next()
	}
	return err
}

func TestMergeRefusesEventsThatWouldCountTwice(t *testing.T) {
	w := tracetest.Workload{Launches: 2000, Threads: 2, Kernels: 3, BatchSize: 200}
	// dump holds some of the batches, and begins with the first of them.
	dump := func(from, to int) []byte {
		header, batches := w.Header(), w.Batches()
		later := batches[from].Events[0].Start - header.Start
		header.Start, header.Wall = header.Start+later, header.Wall.Add(time.Duration(later))
		batches[from].Processes, batches[from].Devices = batches[0].Processes, batches[0].Devices
		return tracetest.Encode(t, header, tracing.Stats{}, batches[from:to]...)
	}
	whole := dump(0, 20)
	uncorrelated := tracetest.Encode(t, w.Header(), tracing.Stats{},
		tracing.Batch{Events: []tracing.Event{{Domain: tracing.Kernel}}})
	repeat := &load.RepeatError{First: 0, Second: 1, Names: [2]string{"input 1", "input 2"}}
	for name, c := range map[string]struct {
		first, second []byte
		want          error
	}{
		"a copy":                      {whole, whole, repeat},
		"a cut copy":                  {whole[:len(whole)/2], whole, repeat},
		"a copy with no correlations": {uncorrelated, uncorrelated, repeat},
		"dumps that overlap":          {dump(0, 12), dump(10, 20), repeat},
		"the later dump first":        {dump(10, 20), dump(0, 12), repeat},
		"dumps that follow":           {dump(0, 10), dump(10, 20), io.EOF},
	} {
		assert.Equal(t, c.want, endOf(mergeOpen(t, c.first), otherFormat{mergeOpen(t, c.second)}), name)
	}
}

func TestMergeRefusesARepeatedFileOfARun(t *testing.T) {
	const (
		kernels = "Kind,Agent_Id,Thread_Id,Kernel_Name,Correlation_Id,Start_Timestamp,End_Timestamp\n" +
			"KERNEL_DISPATCH,4,15,gemm,2,130,135\n"
		calls = "Domain,Function,Process_Id,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp\n" +
			"HIP_RUNTIME_API,hipLaunchKernel,15,15,2,100,110\n"
	)
	open := func(text string) tracing.Reader {
		r, err := load.NewReader(strings.NewReader(text))
		require.NoError(t, err)
		return r
	}
	for _, repeated := range []string{kernels, calls} {
		assert.ErrorAs(t, endOf(open(kernels), open(calls), open(repeated)), new(*load.RepeatError))
	}
}
