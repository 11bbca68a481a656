package report_test

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/pprof/profile"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/analysis"
	"github.com/gpuprof/gpuprof/tracing/load"
	"github.com/gpuprof/gpuprof/tracing/parquet"
	"github.com/gpuprof/gpuprof/tracing/perfetto"
	"github.com/gpuprof/gpuprof/tracing/pprof"
	"github.com/gpuprof/gpuprof/tracing/report"
	"github.com/gpuprof/gpuprof/tracing/tracefile"
)

// openEdited opens a file of testdata, after replacing each old text by the new one that follows it.
func openEdited(t *testing.T, name string, oldNew ...string) tracing.Reader {
	data, err := os.ReadFile("testdata/" + name + ".json")
	require.NoError(t, err)
	r, err := load.NewReader(strings.NewReader(strings.NewReplacer(oldNew...).Replace(string(data))))
	require.NoError(t, err)
	return r
}

func byProcess(t *testing.T, r tracing.Reader) (result analysis.Report) {
	var text bytes.Buffer
	_, err := report.Write(&text, r, report.Options{By: report.ByProcess, Format: report.JSON})
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text.Bytes(), &result))
	return result
}

type traceWriter interface {
	Write(*tracing.Batch) error
	Close(tracing.Stats) error
}

func export[W traceWriter](
	r tracing.Reader, newWriter func(io.Writer, tracing.Header) (W, error),
) (*bytes.Buffer, error) {
	var file bytes.Buffer
	w, err := newWriter(&file, r.Header())
	for err == nil {
		var b *tracing.Batch
		b, err = r.Next()
		if err == nil {
			err = w.Write(b)
		}
	}
	if err == io.EOF {
		err = w.Close(r.Stats())
	}
	return &file, err
}

const rankInfo, hostInfo = `"distributedInfo"`, `"host_name"`

func TestTimeBetweenWindowsIsNotIdle(t *testing.T) {
	for name, c := range map[string]struct {
		files, edits []string
		gpus         int
	}{
		"in order":        {[]string{"win1", "win2"}, nil, 1},
		"reversed":        {[]string{"win2", "win1"}, nil, 1},
		"with no rank":    {[]string{"win1", "win2"}, []string{rankInfo, `"other"`}, 1},
		"with no host":    {[]string{"win1", "win2"}, []string{hostInfo, `"other"`}, 1},
		"with only a pid": {[]string{"win1", "win2"}, []string{rankInfo, `"other"`, hostInfo, `"more"`}, 2},
	} {
		t.Run(name, func(t *testing.T) {
			merged := func() tracing.Reader {
				return load.Merge(openEdited(t, c.files[0], c.edits...), openEdited(t, c.files[1], c.edits...))
			}
			r := byProcess(t, merged())
			assert.Empty(t, r.Gaps)
			assert.Len(t, r.Rows, c.gpus)
			require.Len(t, r.Devices, c.gpus)
			assert.Equal(t, 1.0, r.Devices[0].Share)
			assert.InDelta(t, 1, r.Devices[0].TraceShare, 0.002)
			assert.Equal(t, 20020*time.Microsecond, r.Totals.Duration-r.Totals.Unrecorded)

			file, err := export(merged(), tracefile.NewWriter)
			require.NoError(t, err)
			stored, err := load.NewReader(file)
			require.NoError(t, err)
			assert.Equal(t, r, byProcess(t, stored), "a trace file keeps the intervals")
		})
	}
}

func TestEveryOutputShowsWhatWasNotRecorded(t *testing.T) {
	windows := func() tracing.Reader { return load.Merge(openEdited(t, "win1"), openEdited(t, "win2")) }
	for format, want := range map[report.Format]string{
		report.Table: `40 events over 20.02 ms; another 29.99 s was not recorded`,
		report.CSV:   `,20000000,20000000,true`,
		report.HTML:  `"unrecorded":\[\[5,14305\]\]`,
	} {
		var text strings.Builder
		_, err := report.Write(&text, windows(), report.Options{By: report.ByDevice, Format: format})
		require.NoError(t, err)
		assert.Regexp(t, want, text.String())
	}

	file, err := export(windows(), perfetto.NewWriter)
	require.NoError(t, err)
	assert.Contains(t, file.String(), "not recorded")

	file, err = export(windows(), pprof.NewWriter)
	require.NoError(t, err)
	p, err := profile.Parse(file)
	require.NoError(t, err)
	assert.EqualValues(t, 20020*time.Microsecond, p.DurationNanos)
}

func TestProcessesWhoseNumbersAgreeStayApart(t *testing.T) {
	for name, more := range map[string]string{
		"no host or rank": ``,
		"one host":        `"host_name": "localhost",`,
		"one rank":        `"distributedInfo": {"rank": 0},`,
	} {
		t.Run(name, func(t *testing.T) {
			edits := []string{`"traceEvents"`, more + `"traceEvents"`}
			r := byProcess(t, load.Merge(openEdited(t, "podA", edits...), openEdited(t, "podB", edits...)))
			assert.Len(t, r.Rows, 2)
			require.Len(t, r.Devices, 2)
			assert.NotEqual(t, r.Devices[0].Name, r.Devices[1].Name)
			for _, d := range r.Devices {
				assert.Equal(t, 10*time.Millisecond, d.Busy)
			}
		})
	}
}

func TestACopyOfATraceIsRefused(t *testing.T) {
	reformatted := openEdited(t, "small", ", ", ",")
	_, err := report.Write(io.Discard, load.Merge(openEdited(t, "small"), openEdited(t, "win2"), reformatted),
		report.Options{})
	assert.ErrorContains(t, err, "input 3 holds the same events as input 1")

	files, err := load.Open("testdata/small.json", "./testdata/small.json")
	require.NoError(t, err)
	_, err = report.Write(io.Discard, files, report.Options{})
	assert.ErrorContains(t, err, "./testdata/small.json holds the same events as testdata/small.json")
	require.NoError(t, files.Close())

	otherRank := openEdited(t, "small", `"rank": 0`, `"rank": 1`)
	assert.EqualValues(t, 6, byProcess(t, load.Merge(openEdited(t, "small"), otherRank)).Totals.Kernels)
}

func TestGateCoversTransfersAndTheTimePerLaunch(t *testing.T) {
	asMemset := []string{"gpu_memcpy", "gpu_memset"}
	for _, c := range []struct {
		file         string
		edits        []string
		reason, line string
	}{
		{"gate_copy", nil, "the copy host_to_device grew by 999900.00%",
			"copy,host_to_device,slower,1,1,10000,100000000,"},
		{"gate_copy", asMemset, "the time of memsets grew by 999900.00%", "memset,memset,slower,1,1,10000,100000000,"},
		{"gate_fewer", nil, "the kernel gemm grew by 200.00% per launch",
			"kernel_per_launch,gemm,slower,10,3,100000,300000,"},
	} {
		var text strings.Builder
		d, err := report.WriteDiff(&text, openEdited(t, "gate_old", c.edits...), openEdited(t, c.file, c.edits...),
			report.DiffOptions{Format: report.CSV})
		require.NoError(t, err)
		assert.Contains(t, text.String(), c.line)
		assert.ErrorContains(t, d.Gate(5), c.reason)
		assert.NoError(t, d.Gate(1e7))
	}

	d, err := report.WriteDiff(io.Discard, openEdited(t, "gate_old"), openEdited(t, "gate_copy", "HtoD", "DtoH"),
		report.DiffOptions{})
	require.NoError(t, err)
	assert.ErrorContains(t, d.Gate(5), "all kernels, copies and memsets grew",
		"a direction that only the new trace has")
}

// endless repeats one batch.
type endless struct{ batch tracing.Batch }

func (*endless) Header() tracing.Header          { return tracing.Header{} }
func (r *endless) Next() (*tracing.Batch, error) { return &r.batch, nil }
func (*endless) Stats() tracing.Stats            { return tracing.Stats{} }

func TestEveryReportAndExportKeepsTheLimits(t *testing.T) {
	longName := strings.Repeat("n", 8<<20)
	for limit, batch := range map[string]tracing.Batch{
		"more processes than the limit of 131072": {Processes: make([]tracing.Process, tracing.MaxProcesses+1)},
		"more than the limit of 64 MiB":           {Devices: []tracing.Device{{Name: longName}, {UUID: longName}}},
	} {
		for _, format := range []report.Format{report.Table, report.HTML} {
			_, err := report.Write(io.Discard, &endless{batch}, report.Options{Format: format})
			assert.ErrorContains(t, err, limit)
		}
		_, err := export(&endless{batch}, perfetto.NewWriter)
		assert.ErrorContains(t, err, limit)
		_, err = export(&endless{batch}, pprof.NewWriter)
		assert.ErrorContains(t, err, limit)
		_, err = export(&endless{batch}, parquet.NewWriter)
		assert.ErrorContains(t, err, limit)
	}
}
