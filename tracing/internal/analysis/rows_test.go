package analysis_test

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/analysis"
	"github.com/gpuprof/gpuprof/tracing/internal/render"
)

func TestPercentilesAndHistograms(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, n := range []int{1, 2, 3, 100, 101, 1025, 5000} {
		for _, octaves := range []float64{0, 0.1, 5, 45} {
			var durations []time.Duration
			var events []tracing.Event
			for i := range n {
				d := int64(math.Exp2(4 + octaves*random.Float64()))
				// Both spellings share a row.
				durations = append(durations, time.Duration(d))
				events = append(events, kernel([]string{"_Z1fv", "f()"}[i%2], 1, 0, d))
			}
			slices.Sort(durations)
			row := build(t, analysis.ByKernel, events...).Rows[0]
			assert.InEpsilon(t, durations[(n+1)/2-1], row.Median, 0.008)
			assert.InEpsilon(t, durations[(99*n+99)/100-1], row.P99, 0.008)
			assert.Equal(t, float64(row.Total)/float64(n), row.Mean)

			histogram, next := row.Histogram(20), row.Min
			assert.LessOrEqual(t, len(histogram), 20)
			for _, b := range histogram {
				first, _ := slices.BinarySearch(durations, b.Low)
				end, _ := slices.BinarySearch(durations, b.High+1)
				require.Equal(t, analysis.Bucket{Low: next, High: b.High, Count: uint64(end - first)}, b)
				next = b.High + 1
			}
			assert.Equal(t, row.Max+1, next)
		}
	}
}

func TestExtremeTimesStillGiveAReport(t *testing.T) {
	r := build(t, analysis.ByKernel, work("a", 0, math.MaxInt64), work("a", math.MinInt64, math.MaxInt64),
		work("a", math.MaxInt64, math.MinInt64))
	assert.EqualValues(t, math.MaxInt64, r.Rows[0].P99)
	assert.NotEmpty(t, r.Rows[0].Histogram(8))
	assert.Contains(t, table(t, r), "Kernels:  3")
}

func TestTooManyNamesShareARow(t *testing.T) {
	const names = 300
	var events []tracing.Event
	for i := range names {
		events = append(events, kernel(fmt.Sprint(i, strings.Repeat("x", 64<<10)), 1, 0, 1))
	}
	r := build(t, analysis.ByKernel, events...)
	assert.Len(t, r.Rows, 256)
	assert.Equal(t, []analysis.Row{{Name: "(other names)", Count: names - 255, Total: names - 255, Min: 1, Max: 1}},
		sums(r.Rows[:1]))
	assert.Contains(t, r.Notices[0], "(other names)")

	// The name filter reaches a name that came after the room had run out.
	r = reportOf(t, analysis.Options{By: analysis.ByKernel, Name: regexp.MustCompile(`^299x`)},
		tracing.Header{}, events...)
	require.Len(t, r.Rows, 1)
	assert.Equal(t, events[299].Name, r.Rows[0].Name)
	assert.Equal(t, 1.0/names, r.Rows[0].Share)
	assert.EqualValues(t, names, r.Totals.Kernels)
}

func TestRowsSayWhereTheyAre(t *testing.T) {
	batch := tracing.Batch{
		Processes: []tracing.Process{
			{ID: 1, Name: "train", HasRank: true}, {ID: 2, Name: "train", Rank: 1, HasRank: true},
			{ID: 3, PID: 1, Name: "train", Host: "b", Rank: 2, HasRank: true},
		},
		Devices: []tracing.Device{
			{Process: 1, Name: "H100", PCIAddress: "3b"}, {Process: 2, Name: "H100", PCIAddress: "3b"},
			{Process: 3, Name: "H100", PCIAddress: "3b"},
		},
		Events: []tracing.Event{kernel("k", 1, 0, 30), kernel("k", 2, 0, 20), kernel("k", 3, 0, 10)},
	}
	for by, want := range map[analysis.By]string{
		analysis.ByDevice: `"H100 (3b on a, ranks 0 1)",2,50,.*,a,0 1,,30,30,true\n` +
			`"H100 (3b on b, rank 2)",1,10,.*,b,2,,10,10,true\n`,
		analysis.ByProcess: `"train (pid 1 on a, rank 0)",.*,a,0,1,true\n"train (pid 2 on a, rank 1)",.*,a,1,2,true\n` +
			`"train (pid 1 on b, rank 2)",.*,b,2,1,true\n`,
	} {
		b := analysis.NewBuilder(by, "a")
		add(t, b, batch, tracing.Stats{})
		var text strings.Builder
		require.NoError(t, render.ReportCSV(&text, b.Report()))
		assert.Regexp(t, strings.NewReplacer("(", `\(`, ")", `\)`).Replace(want), text.String())
	}
}

func TestNamesStayTextInCSV(t *testing.T) {
	long := strings.Repeat("x", 64<<10)
	for name, want := range map[string]string{
		"=1+1": "'=1+1", "+a": "'+a", "-a": "'-a", "@a": "'@a", "\t=a": "'\t=a", " \n=a": "' \n=a",
		"a=\"b\",\nc": "a=\"b\",\nc", "a\xff": "a\uFFFD", long: long,
	} {
		for _, by := range []analysis.By{analysis.ByKernel, analysis.ByLine} {
			sample := pcSample("a.cu", 1, total("wait", 1))
			sample.Name = name
			var text strings.Builder
			require.NoError(t, render.ReportCSV(&text, build(t, by, kernel(name, 1, 0, 1), sample)))
			records, err := csv.NewReader(strings.NewReader(text.String())).ReadAll()
			require.NoError(t, err)
			require.Len(t, records, 2)
			assert.Equal(t, want, records[1][0])
		}
	}
}

func TestNamesStayTextInJSON(t *testing.T) {
	name := "\"\n\x1b[2J\u009b2J\x7f\u202e<script>é" + strings.Repeat("x", 64<<10)
	var text strings.Builder
	require.NoError(t, render.ReportJSON(&text, build(t, analysis.ByKernel, kernel(name, 1, 0, 1))))
	assert.False(t, strings.ContainsAny(text.String(), "\x1b\u009b\x7f\u202e"))
	var parsed analysis.Report
	require.NoError(t, json.Unmarshal([]byte(text.String()), &parsed))
	assert.True(t, name == parsed.Rows[0].Name)
}

func TestCopiesWithoutASize(t *testing.T) {
	var text strings.Builder
	r := build(t, analysis.ByKernel, tracing.Event{Domain: tracing.Copy, Operation: tracing.HostToDevice, End: 5})
	require.NoError(t, render.ReportTable(&text, r, 0))
	assert.Contains(t, text.String(), "Copies:   1 in 5 ns, of unknown size\n")
}

func TestTablesFitTheTerminal(t *testing.T) {
	for _, name := range []string{"void ns::kernel<" + strings.Repeat("float, ", 50) + "int>(int)",
		strings.Repeat("矩阵", 200)} {
		r := build(t, analysis.ByKernel, work(name, 0, 1e6), work(name, 2e6, 3e6), region(name, 0, 3e6))
		for _, width := range []int{80, 120, 200} {
			var text strings.Builder
			require.NoError(t, render.ReportTable(&text, r, width))
			widest := 0
			for line := range strings.SplitSeq(text.String(), "\n") {
				widest = max(widest, utf8.RuneCountInString(line)+strings.Count(line, "矩")+strings.Count(line, "阵"))
			}
			assert.Contains(t, []int{width - 1, width}, widest)
		}
	}
}
