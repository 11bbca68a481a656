package imports_test

import (
	"bytes"
	"encoding/csv"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/jsonscan"
	"github.com/gpuprof/gpuprof/tracing/load"
	"github.com/gpuprof/gpuprof/tracing/perfetto"
	"github.com/gpuprof/gpuprof/tracing/pprof"
)

func TestEncodingsGiveTheSame(t *testing.T) {
	for _, name := range []string{"kineto.json", "rocprofv3.json", "kernel_trace.csv"} {
		file := sample(t, name)
		want := read(t, file)
		for variant, changed := range map[string]string{
			"gzip": gzipped(file), "BOM": "\ufeff" + file, "both": gzipped("\ufeff" + file),
			"two members": gzipped(file[:99]) + gzipped(file[99:]),
			"CRLF":        strings.ReplaceAll(file, "\n", "\r\n"), "CR": strings.ReplaceAll(file, "\n", "\r"),
			"no last newline": strings.TrimSpace(file),
		} {
			assert.Equal(t, want, read(t, changed), "%s, %s", name, variant)
		}
		r, err := load.NewReader(iotest.OneByteReader(strings.NewReader(file)))
		require.NoError(t, err)
		assert.Equal(t, want, drain(t, r))
	}
	native := tracetest.Encode(t, tracing.Header{Host: "h"}, tracing.Stats{})
	assert.Equal(t, "h", read(t, gzipped(string(native))).Header.Host)
}

func TestNamesKeepTheirBytes(t *testing.T) {
	name := "=\xff\x1b[31m<script>\n\"" + strings.Repeat("x", 1<<16)
	escaped := strings.NewReplacer("\n", `\n`, `"`, `\"`).Replace(name)
	trace := read(t, strings.Replace(sample(t, "kineto.json"), "orphan", escaped, 1))
	assert.Equal(t, name, trace.In(tracing.Kernel)[0].Name)
	trace = read(t, strings.Replace(sample(t, "kernel_trace.csv"), "saxpy", strings.ReplaceAll(name, `"`, `""`), 1))
	assert.Equal(t, name, trace.In(tracing.Kernel)[0].Name)
}

// resaved writes a CSV file as a spreadsheet does, after a change to each row.
func resaved(t *testing.T, name string, comma rune, change func(row []string) []string) string {
	rows, err := csv.NewReader(strings.NewReader(sample(t, name))).ReadAll()
	require.NoError(t, err)
	var b strings.Builder
	w := csv.NewWriter(&b)
	w.Comma, w.UseCRLF = comma, true
	for _, row := range rows {
		require.NoError(t, w.Write(change(row)))
	}
	w.Flush()
	return b.String()
}

func replacing(pattern, with string) func([]string) []string {
	return func(row []string) []string {
		for i := range row {
			row[i] = regexp.MustCompile(pattern).ReplaceAllString(row[i], with)
		}
		return row
	}
}

func TestSpreadsheets(t *testing.T) {
	const name, time = "counter_collection.csv", `^(\d)(\d{3})(\d{3})(\d{3})(\d{3})(\d\d)(\d)$`
	file := sample(t, name)
	want := read(t, file)
	header, _, _ := strings.Cut(file, "\n")
	for variant, changed := range map[string]string{
		"reordered":      resaved(t, name, ',', func(row []string) []string { slices.Reverse(row); return row }),
		"more columns":   resaved(t, name, '\t', func(row []string) []string { return append(row, "note", "", "") }),
		"decimal commas": resaved(t, name, ';', replacing(`^(\d+)\.`, "$1,")),
		"thousands":      resaved(t, name, ',', replacing(time, "$1,$2,$3,$4,$5,$6$7")),
		"thousands, DE":  resaved(t, name, ';', replacing(time, "$1.$2.$3.$4.$5.$6$7,00")),
		"all digits":     resaved(t, name, ',', replacing(time, "$1.$2$3$4$5$6${7}E+15")),
		"title":          "sep=,\nMy run,,\n\n" + file,
		"empty rows":     file + ",,,\n\n" + header + "\n",
	} {
		assert.Equal(t, want, read(t, changed), variant)
	}
	for message, changed := range map[string]string{
		`line 2: Start_Timestamp is "1.55015E+15", so a spreadsheet has rounded`: resaved(t, name,
			',', replacing(time, "1.55015E+15")),
		`line 2: Counter_Value is "1,23457E+11", so a spreadsheet has rounded`: resaved(t, name, ';',
			replacing(`^16384.*`, "1,23457E+11")),
		"ends in 0, so a spreadsheet has rounded": resaved(t, name,
			',', replacing(time, "$1$2$3$4$5${6}0")),
		"could mark thousands or decimals": resaved(t, name,
			';', replacing(`^16384.*`, "16.384")),
		`line 2: Queue_Id is "1.5", which is not a whole number`: strings.Replace(file, `4",1,`, `4",1.5,`, 1),
		"line 4: it has 2 cells and the header has 14":           file + "Total,3\n",
		"several columns are named queue_id":                     strings.Replace(file, "Thread_Id", "Queue_Id", 1),
		"counter collection without the column kernel_name":      strings.Replace(file, "Kernel_Name", "Other", 1),
	} {
		assert.Contains(t, refusal(t, changed), message)
	}
}

func TestACutFileGivesWhatItHas(t *testing.T) {
	for name, recognised := range map[string]string{"kineto.json": `"deviceProperties":`, "rocprofv3.json": `-tool":`} {
		file := strings.TrimSpace(sample(t, name))
		whole, events := read(t, file), 0
		for size := strings.Index(file, recognised) + len(recognised); size < len(file); size += 7 {
			trace := read(t, file[:size])
			require.ErrorContains(t, trace.Incomplete, "cut short", size)
			require.True(t, trace.Stats.Lost.Unknown)
			require.GreaterOrEqual(t, len(trace.Events), events)
			events = len(trace.Events)
		}
		assert.Equal(t, whole.Events, read(t, file[:len(file)-1]).Events)
	}
	zipped, table := gzipped(manyKernels(2000)), sample(t, "kernel_trace.csv")
	for message, files := range map[string][]string{
		"cut short": {zipped[:len(zipped)/2], zipped[:len(zipped)-1], table[:len(table)-30]},
		"damaged":   {zipped[:len(zipped)-8] + "12345678", sample(t, "kineto.json") + "{}"},
	} {
		for _, file := range files {
			trace := read(t, file)
			assert.ErrorContains(t, trace.Incomplete, message)
			assert.NotEmpty(t, trace.Events)
		}
	}
}

func TestOtherFilesAreRefusedByName(t *testing.T) {
	var timeline, profile bytes.Buffer
	workload := tracetest.Workload{Launches: 3, Threads: 1, Kernels: 2, BatchSize: 16}
	tw, err := perfetto.NewWriter(&timeline, workload.Header())
	require.NoError(t, err)
	pw, err := pprof.NewWriter(&profile, workload.Header())
	require.NoError(t, err)
	for _, b := range workload.Batches() {
		require.NoError(t, tw.Write(&b))
		require.NoError(t, pw.Write(&b))
	}
	require.NoError(t, tw.Close(tracing.Stats{}))
	require.NoError(t, pw.Close(tracing.Stats{}))

	for _, c := range [][2]string{
		{"the file is empty", ""},
		{"the file is empty", gzipped("")},
		{"an empty file", "\ufeff\r\n"},
		{"gzip file that is cut short", "\x1f\x8b\x08"},
		{"a gzip file", gzipped(gzipped("{}"))},
		{"a Perfetto trace", timeline.String()},
		{"a pprof profile", profile.String()},
		{"an SQLite database", "SQLite format 3\x00\x10\x00"},
		{"an Nsight Systems report", "NVIDIA Tegra Profiler Report 2025\x00"},
		{"a Parquet file", "PAR1\x15\x04"},
		{"a workbook", "PK\x03\x04"},
		{"HTML or XML", "<!doctype html>"},
		{"JSON with no events", `{"traceEvents": []}`},
		{"JSON with no events", `[1, 2]`},
		{"cut short or damaged before any sign", `{"metadata": {"a"`},
		{"a Chrome trace", `{"traceEvents": [{"ph": "X", "cat": "kernel", "name": "syscall", "ts": 1, "dur": 1}]}`},
		{"neither NVIDIA's nor AMD's", strings.ReplaceAll(sample(t, "kineto.json"), "cuda_runtime", "xpu_runtime")},
		{"rocprofv3's JSON with no process", `{"rocprofiler-sdk-tool": []}`},
		{"rocprofv3's statistics",
			`"Name","Calls","TotalDurationNs","AverageNs","Percentage","MinNs","MaxNs","StdDev"` + "\n"},
		{"agent_info.csv", `"Node_Id","Logical_Node_Id","Agent_Type"` + "\n0,0,\"CPU\"\n"},
		{"rocprof or rocprofv2", "Index,KernelName,gpu-id,BeginNs\n"},
		{`beginning "a,b"`, "a,b\n1,2\n"},
	} {
		assert.Contains(t, refusal(t, c[1]), c[0])
	}
}

// endless repeats a byte, and counts how often.
type endless struct {
	repeated byte
	given    int
}

func (e *endless) Read(p []byte) (int, error) {
	e.given += copy(p, bytes.Repeat([]byte{e.repeated}, len(p)))
	return len(p), nil
}

func TestLimitsStopTheReading(t *testing.T) {
	const events = `{"traceEvents": [{"args": {"a": `
	for _, c := range []struct {
		start    string
		repeated byte
		message  string
	}{
		{events + `"`, 'x', "longer than the limit of 1048576 bytes"},
		{events + `"`, '\\', "longer than the limit of 1048576 bytes"},
		{events, '1', "longer than the limit of 1048576 bytes"},
		{events, '[', "deeper than the limit of 256"},
		{sample(t, "kernel_trace.csv") + `"`, '\n', "longer than the limit of 1 MiB"},
		{sample(t, "kernel_trace.csv"), ',', "longer than the limit of 1 MiB"},
		{"", 'x', "text without the header"},
	} {
		rest := &endless{repeated: c.repeated}
		_, err := load.NewReader(io.MultiReader(strings.NewReader(c.start), rest))
		assert.ErrorContains(t, err, c.message)
		assert.Less(t, rest.given, 3*jsonscan.MaxString)
	}
}
