package analysis_test

import (
	"bytes"
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/analysis"
	"github.com/gpuprof/gpuprof/tracing/internal/render"
	"github.com/gpuprof/gpuprof/tracing/tracefile"
)

func kernel(name string, process, device uint32, duration int64) tracing.Event {
	return tracing.Event{
		Domain: tracing.Kernel, Name: name, Process: process, Device: device, Flags: tracing.HasDevice,
		Start: 10, End: 10 + duration,
	}
}

// add writes a recording's last batch.
func add(t *testing.T, b *analysis.Builder, batch tracing.Batch, stats tracing.Stats) {
	require.NoError(t, b.Write(&batch))
	b.Close(stats)
}

func TestRowsOfSeveralHosts(t *testing.T) {
	// Processes 1 and 2 know one GPU by different ordinals. Host b has a
	// process 1 too, and describes no device.
	first := tracing.Batch{
		Processes: []tracing.Process{{ID: 1, Name: "train"}, {ID: 2, Name: "train"}, {ID: 3, Name: "idle"}},
		Devices: []tracing.Device{
			{Process: 1, Ordinal: 0, Name: "H100", UUID: "GPU-x", PCIAddress: "0000:3b:00.0"},
			{Process: 2, Ordinal: 1, Name: "H100", UUID: "GPU-x", PCIAddress: "0000:3b:00.0"},
		},
		Events: []tracing.Event{
			kernel("_Z1fv", 1, 0, 100), kernel("_Z1fv", 2, 1, 300), kernel("g", 2, 1, 500),
			{Domain: tracing.Runtime, Operation: "cudaFree", Start: 1, End: 8},
			{Domain: tracing.Driver, Operation: "cuInit", Start: 1, End: 10},
		},
	}
	second := tracing.Batch{
		Processes: []tracing.Process{{ID: 4, PID: 1, Host: "b"}},
		Events: []tracing.Event{
			kernel("f()", 4, 0, 200), {Domain: tracing.Kernel, Name: "g", Process: 4, Start: 5, End: 4},
		},
	}
	for by, want := range map[analysis.By][]analysis.Row{
		analysis.ByKernel: {
			{Name: "f()", Count: 3, Total: 600, Min: 100, Max: 300}, {Name: "g", Count: 2, Total: 500, Max: 500},
		},
		analysis.ByAPI: {
			{Name: "cuInit", Count: 1, Total: 9, Min: 9, Max: 9},
			{Name: "cudaFree", Count: 1, Total: 7, Min: 7, Max: 7},
		},
		analysis.ByDevice: {
			{Name: "H100 (0000:3b:00.0 on a)", Count: 3, Total: 900, Min: 100, Max: 500},
			{Name: "GPU (device 0 of pid 1 on b)", Count: 1, Total: 200, Min: 200, Max: 200},
			{Name: "unknown device", Count: 1},
		},
		analysis.ByProcess: {
			{Name: "train (pid 2 on a)", Count: 2, Total: 800, Min: 300, Max: 500},
			{Name: "process (pid 1 on b)", Count: 2, Total: 200, Max: 200},
			{Name: "train (pid 1 on a)", Count: 1, Total: 100, Min: 100, Max: 100},
		},
	} {
		b := analysis.NewBuilder(by, "a")
		require.NoError(t, b.Write(&first))
		add(t, b, second, tracing.Stats{
			Duration: 1500, Lost: tracing.Loss{Dropped: 3, Untimed: 4, Late: 5, Unknown: true},
			Notices:     []string{"x", "y"},
			NoticeCodes: []tracing.NoticeCode{tracing.NoticeOther, tracing.NoticeUntimed},
		})
		r := b.Report()
		assert.Equal(t, want, sums(r.Rows))
		assert.Equal(t, analysis.Lost{Dropped: 3, Untimed: 4, Late: 5, Unknown: true}, r.Lost)
		assert.Equal(t, analysis.Totals{Kernels: 5, KernelTime: 1100, Events: 7, Duration: 1500}, r.Totals)
		assert.Equal(t, []string{"x", "y"}, r.Notices)
		assert.Equal(t, []tracing.NoticeCode{tracing.NoticeOther, tracing.NoticeUntimed}, r.NoticeCodes)
	}
}

// sums leaves of each row only what is added up.
func sums(rows []analysis.Row) (bare []analysis.Row) {
	for _, r := range rows {
		bare = append(bare, analysis.Row{Name: r.Name, Count: r.Count, Total: r.Total, Min: r.Min, Max: r.Max})
	}
	return bare
}

func TestRowsByRegion(t *testing.T) {
	in := func(regions ...string) *tracing.Origin { return &tracing.Origin{Regions: regions} }
	long := strings.Repeat("x", 100)
	var batch tracing.Batch
	for i, origins := range [][2]*tracing.Origin{
		{}, {in(), in()}, {in("a")}, {nil, in("a")}, {in("a", "b")}, {in("a"), in("b")}, {in(long), in("b", "\n")},
	} {
		e := kernel("k", 1, 0, 1<<i)
		e.Origin, e.Capture = origins[0], origins[1]
		batch.Events = append(batch.Events, e)
	}
	b := analysis.NewBuilder(analysis.ByRegion, "")
	add(t, b, batch, tracing.Stats{})
	assert.Equal(t, []analysis.Row{
		{Name: long + " > b > \n", Count: 1, Total: 64, Min: 64, Max: 64},
		{Name: "a > b", Count: 2, Total: 48, Min: 16, Max: 32},
		{Name: "a", Count: 2, Total: 12, Min: 4, Max: 8}, {Name: "(no region)", Count: 2, Total: 3, Min: 1, Max: 2},
	}, sums(b.Report().Rows))
	var table strings.Builder
	require.NoError(t, render.ReportTable(&table, b.Report(), 0))
	assert.Regexp(t, `  …x{62} > b > \\n\n`, table.String())
}

func TestRegionsAroundBothCaptureAndReplayAppearOnce(t *testing.T) {
	for want, paths := range map[string][2]string{
		"all":                  {"all", "all"},
		"all > run":            {"all run", "all"},
		"all > build":          {"all", "all build"},
		"all > a > run > step": {"all a run", "all a step"},
		"run > x > build > x":  {"run x", "build x"},
	} {
		e := kernel("k", 1, 0, 1)
		e.Origin, e.Capture = &tracing.Origin{Regions: strings.Fields(paths[0])},
			&tracing.Origin{Regions: strings.Fields(paths[1])}
		b := analysis.NewBuilder(analysis.ByRegion, "")
		add(t, b, tracing.Batch{Events: []tracing.Event{e}}, tracing.Stats{})
		assert.Equal(t, want, b.Report().Rows[0].Name)
	}
}

func TestTheTableSumsUpWhatItLeavesOut(t *testing.T) {
	var batch tracing.Batch
	for i := range int64(30) {
		batch.Events = append(batch.Events, kernel(fmt.Sprint("k", i+1), 1, 0, i+1))
	}
	b := analysis.NewBuilder(analysis.ByKernel, "")
	add(t, b, batch, tracing.Stats{})
	r := b.Report()
	var table strings.Builder
	require.NoError(t, render.ReportTable(&table, r, 0))
	assert.Contains(t, table.String(),
		" 7 ns   1.5%      1   7 ns    7 ns   7 ns  k7\n21 ns   4.5%      6   4 ns    3 ns   6 ns  (6 more: "+
			"--format json lists them)\n")
	assert.Equal(t, b.Report(), r, "the table must not change the rows")
}

func TestLostInWords(t *testing.T) {
	for want, lost := range map[string]analysis.Lost{
		"complete, nothing lost":                                 {Late: 9},
		"INCOMPLETE: 1 event dropped":                            {Dropped: 1},
		"INCOMPLETE: an unknown number of events may be missing": {Unknown: true},
		"INCOMPLETE: 2 events dropped, 3 launched but never timed, and more may be missing": {Dropped: 2,
			Untimed: 3, Unknown: true},
	} {
		assert.Equal(t, want, lost.String())
	}
}

// BenchmarkReport reads a trace file and adds it up.
func BenchmarkReport(b *testing.B) {
	workload := tracetest.Workload{Launches: 1 << 17, Threads: 8, Kernels: 50, Shuffle: true}
	file := tracetest.Encode(b, workload.Header(), tracing.Stats{}, workload.Batches()...)
	for b.Loop() {
		reader, err := tracefile.NewReader(bytes.NewReader(file))
		require.NoError(b, err)
		builder := analysis.New(reader.Header(), analysis.Options{By: analysis.ByKernel})
		batch, err := reader.Next()
		for ; err == nil; batch, err = reader.Next() {
			require.NoError(b, builder.Write(batch))
		}
		require.Equal(b, io.EOF, err)
		require.EqualValues(b, workload.Launches, builder.Report().Totals.Kernels)
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*2*workload.Launches), "ns/event")
}

func TestOnePassGivesTheRowsOfEveryGrouping(t *testing.T) {
	workload := tracetest.Workload{
		Launches: 100, Threads: 2, Kernels: 10, Frames: 1, Counted: true, PCSampling: &tracing.PCSampling{},
	}
	events := workload.Batches()[0].Events
	all := []analysis.By{
		analysis.ByKernel, analysis.ByRegion, analysis.ByAPI, analysis.ByDevice, analysis.ByProcess, analysis.ByLine,
	}
	for _, first := range all {
		options := analysis.Options{By: first, Name: regexp.MustCompile("_1")}
		alone := reportOf(t, options, workload.Header(), events...)
		options.Also = all
		together := reportOf(t, options, workload.Header(), events...)
		require.Len(t, together.Also, len(all)-1)
		for _, got := range together.Also {
			want := reportOf(t, analysis.Options{By: got.By}, workload.Header(), events...)
			assert.NotZero(t, len(got.Rows)+len(got.Lines), got.By)
			assert.Equal(t, analysis.Grouping{By: got.By, Rows: want.Rows, Lines: want.Lines}, got)
		}
		together.Also = nil
		assert.Equal(t, alone, together, "the name filter holds for the first grouping only")
	}
}
