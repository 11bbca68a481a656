package parquet_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	pq "github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/sdktest"
	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/parquet"
)

var wall = time.Date(2026, 3, 1, 12, 0, 0, 123456789, time.UTC)

func encode(t testing.TB, h tracing.Header, stats tracing.Stats, batches ...tracing.Batch) []byte {
	var file bytes.Buffer
	w, err := parquet.NewWriter(&file, h)
	require.NoError(t, err)
	for i := range batches {
		require.NoError(t, w.Write(&batches[i]))
	}
	require.NoError(t, w.Close(stats))
	return file.Bytes()
}

// query runs SQL in DuckDB, where the files are traces/*.parquet, and returns JSON.
func query(t *testing.T, sql string, files ...[]byte) string {
	duckdb, err := exec.LookPath(cmp.Or(os.Getenv("GPUPROF_DUCKDB"), "duckdb"))
	if err != nil {
		sdktest.Skip(t, "duckdb is neither on the path nor in GPUPROF_DUCKDB")
	}
	dir := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dir, "traces"), 0o700))
	for i, file := range files {
		require.NoError(t, os.WriteFile(filepath.Join(dir, "traces", fmt.Sprint(i, ".parquet")), file, 0o600))
	}
	// The command's own -json prints booleans and maps differently in each release.
	sql = "SET autoinstall_known_extensions = false; COPY (" + strings.TrimRight(sql, ";\n") +
		") TO 'result' (FORMAT json, ARRAY)"
	cmd := exec.Command(duckdb, "-init", os.DevNull, "-c", sql)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	result, err := os.ReadFile(filepath.Join(dir, "result"))
	require.NoError(t, err)
	return string(result)
}

func manual(t *testing.T) string {
	text, err := os.ReadFile("../../docs/guides/parquet.md")
	require.NoError(t, err)
	return string(text)
}

func TestTheManualsQueries(t *testing.T) {
	rank := func(host string, rank uint32, lost tracing.Loss, saxpy int64) []byte {
		origin := &tracing.Origin{
			Regions: []string{"serve", "decode"}, Labels: []tracing.Label{{Key: "tenant", Value: "blue"}},
		}
		return encode(t, tracing.Header{Host: host, Wall: wall}, tracing.Stats{Lost: lost}, tracing.Batch{
			Processes: []tracing.Process{{ID: 7, Rank: rank, HasRank: true}},
			Events: []tracing.Event{
				{Domain: tracing.Kernel, Name: "_Z5saxpyif", Process: 7, End: saxpy, Origin: origin},
				{Domain: tracing.Kernel, Name: "on_" + host, Process: 7, End: saxpy / 4},
				{Domain: tracing.Copy, Process: 7, End: 1e9},
			},
		})
	}
	files := [][]byte{
		rank("a", 0, tracing.Loss{}, 8e6), rank("b", 1, tracing.Loss{Dropped: 3}, 4e6),
		encode(t, tracing.Header{}, tracing.Stats{}),
	}
	queries := regexp.MustCompile("(?s)```sql\n(.*?)```").FindAllStringSubmatch(manual(t), -1)
	require.Len(t, queries, 2)
	assert.JSONEq(t, `[
		{"name": "saxpy(int, float)", "launches": 2, "total_ms": 12, "hosts": 2},
		{"name": "on_a", "launches": 1, "total_ms": 2, "hosts": 1},
		{"name": "on_b", "launches": 1, "total_ms": 1, "hosts": 1}]`, query(t, queries[0][1], files...))
	assert.JSONEq(t, `[
		{"host": "a", "rank": 0, "region": "serve > decode", "tenant": "blue", "total_ms": 8, "complete": true},
		{"host": "b", "rank": 1, "region": "serve > decode", "tenant": "blue", "total_ms": 4, "complete": false},
		{"host": "a", "rank": 0, "region": null, "tenant": null, "total_ms": 2, "complete": true},
		{"host": "b", "rank": 1, "region": null, "tenant": null, "total_ms": 1, "complete": false}]`,
		query(t, queries[1][1], files...))
}

func TestEveryColumn(t *testing.T) {
	stats := tracing.Stats{
		Duration: 9000, Lost: tracing.Loss{Dropped: 1, Untimed: 2, Unknown: true}, Notices: []string{"cut short"},
	}
	file := encode(t, tracing.Header{Host: "first", Start: 1000, Wall: wall}, stats, tracing.Batch{
		Processes: []tracing.Process{
			{ID: 8, PID: 7, Host: "second", Name: "train", Vendor: tracing.ROCm, HasRank: true},
		},
		Devices: []tracing.Device{{Process: 8, Name: "MI300X", UUID: "GPU-1"}},
		Events: []tracing.Event{{
			Domain: tracing.Kernel, Operation: tracing.Execute, Name: "_Z1fv", Start: 1001, End: 1500,
			Process: 8, Thread: math.MaxUint32,
			Flags: tracing.HasDevice | tracing.Launch | tracing.Distorted, Correlation: 5,
			Context: math.MaxUint64, Graph: 11, Node: 12,
			Grid: [3]uint32{1, 2, 3}, Block: [3]uint32{4, 5, 6}, Registers: 32, SharedMemory: 64, Bytes: 128,
			Address: 256, Result: -2,
			Origin: &tracing.Origin{
				Regions: []string{"serve", "replay"}, Labels: []tracing.Label{{Key: "k", Value: "v"}},
			},
			Capture:  &tracing.Origin{Regions: []string{"serve", "layer"}},
			Counters: []tracing.CounterValue{{Name: "flops", Value: 1.5}},
			Fields:   []tracing.Field{{Name: "file", Text: "a.cu"}, {Name: "line", Value: 3}},
		}, {
			Domain: tracing.Runtime, Operation: "hipFree", Start: 1000, End: 1000, Process: 9,
			Flags:  tracing.Captured | tracing.Unfinished,
			Origin: &tracing.Origin{Thread: tracing.Thread{ID: 4, Name: "loader"}},
		}},
	})
	var rows []map[string]any
	sql := "SELECT * EXCLUDE (trace) REPLACE (epoch_us(start_time) AS start_time, " +
		"start_ns::VARCHAR AS start_ns) FROM 'traces/*.parquet'"
	require.NoError(t, json.Unmarshal([]byte(query(t, sql, file)), &rows))
	for _, row := range rows {
		maps.DeleteFunc(row, func(_ string, v any) bool {
			return slices.Contains([]string{"<nil>", "[]", "map[]", "false"}, fmt.Sprint(v))
		})
	}
	got, err := json.Marshal(rows)
	require.NoError(t, err)
	assert.JSONEq(t, `[{
		"host": "second", "pid": 7, "process": "train", "rank": 0, "vendor": "rocm", "thread": 4294967295,
		"device": 0, "device_name": "MI300X", "device_uuid": "GPU-1",
		"domain": "kernel", "operation": "execute", "name": "f()", "symbol": "_Z1fv",
		"start_time": 1772366400123456, "start_ns": "1772366400123456790", "duration_ns": 499,
		"correlation": 5, "context": -1, "stream": 0, "graph": 11, "node": 12,
		"grid_x": 1, "grid_y": 2, "grid_z": 3, "block_x": 4, "block_y": 5, "block_z": 6,
		"registers": 32, "shared_memory": 64, "bytes": 128, "address": 256, "result": -2,
		"launch": true, "distorted": true,
		"region": "serve > replay > layer", "regions": ["serve", "replay", "layer"], "labels": {"k": "v"},
		"counters": {"flops": 1.5}, "fields": {"file": "a.cu", "line": "3"}
	}, {
		"host": "first", "pid": 9, "domain": "runtime", "operation": "hipFree", "captured": true, "unfinished": true,
		"no_origin": "thread loader, id 4",
		"start_time": 1772366400123456, "start_ns": "1772366400123456789", "duration_ns": 0
	}, {
		"host": "first", "domain": "trace", "operation": "summary",
		"start_time": 1772366400123456, "start_ns": "1772366400123456789", "duration_ns": 9000,
		"dropped": 1, "untimed": 2, "late": 0, "lost_unknown": true, "notices": ["cut short"]
	}]`, string(got))
}

func TestHostileTextInEveryColumn(t *testing.T) {
	name := "=\"'\n\x00\x1b[31m<script>\xff\xfe" + strings.Repeat("é", 32<<10)
	file := encode(t, tracing.Header{Host: name}, tracing.Stats{Notices: []string{name}}, tracing.Batch{
		Processes: []tracing.Process{{Name: name, Vendor: tracing.Vendor(name)}},
		Devices:   []tracing.Device{{Name: name, UUID: name}},
		Events: []tracing.Event{{Domain: tracing.Domain(name), Operation: tracing.Operation(name), Name: name}, {
			Domain: tracing.Kernel, Name: name, Flags: tracing.HasDevice,
			Origin: &tracing.Origin{
				Regions: []string{name}, Labels: []tracing.Label{
					{Key: name, Value: name}, {Key: "\xfe"}, {Key: "\xff"},
				},
			},
			Counters: []tracing.CounterValue{{Name: name}}, Fields: []tracing.Field{{Name: name, Text: name}},
		}},
	})
	var rows []struct {
		Name, Host string
		Regions    []string
		Labels     map[string]string
		StartTime  *string `json:"start_time"`
	}
	require.NoError(t, json.Unmarshal([]byte(query(t, "FROM 'traces/*.parquet'", file)), &rows))
	require.Len(t, rows, 3)
	want, kernel := strings.Replace(name, "\xff\xfe", "\uFFFD", 1), rows[1]
	for _, got := range []string{kernel.Name, kernel.Host, kernel.Regions[0], kernel.Labels[want]} {
		assert.True(t, got == want, "%.40q", got)
	}
	assert.Nil(t, kernel.StartTime, "the header has no wall clock")
}

func TestSchemaIsDocumentedAndPortable(t *testing.T) {
	data := encode(t, tracing.Header{}, tracing.Stats{},
		tracetest.Workload{Launches: 10, Threads: 1, Kernels: 2, Frames: 1, Counted: true}.Batches()...)
	file, err := pq.OpenFile(bytes.NewReader(data), int64(len(data)))
	require.NoError(t, err)
	var columns, documented []string
	for _, field := range file.Schema().Fields() {
		columns = append(columns, field.Name())
	}
	for _, cell := range regexp.MustCompile("(?m)^\\| `([^|]*)` \\|").FindAllStringSubmatch(manual(t), -1) {
		documented = append(documented, strings.Split(cell[1], "`, `")...)
	}
	assert.ElementsMatch(t, columns, documented)
	assert.NotRegexp(t, `NANOS|INT\(\d+,false\)`, file.Schema().String())
	for _, column := range file.Metadata().RowGroups[0].Columns {
		for _, encoding := range column.MetaData.Encoding {
			assert.Contains(t, []string{"PLAIN", "RLE", "RLE_DICTIONARY"}, encoding.String(),
				column.MetaData.PathInSchema)
		}
	}
}

func TestRowGroupsLeaveBeforeClose(t *testing.T) {
	if testing.Short() {
		t.Skip("compresses 60 MB")
	}
	var file bytes.Buffer
	w, err := parquet.NewWriter(&file, tracing.Header{})
	require.NoError(t, err)
	const events = 1000
	noise, random := make([]byte, 60_000), rand.NewChaCha8([32]byte{})
	for range events {
		_, _ = random.Read(noise)
		for i := range noise {
			noise[i] %= 128
		}
		require.NoError(t, w.Write(&tracing.Batch{
			Events: []tracing.Event{{Domain: tracing.Marker, Name: string(noise)}},
		}))
	}
	assert.Greater(t, file.Len(), 20<<20)
	require.NoError(t, w.Close(tracing.Stats{}))
	assert.JSONEq(t, `[{"names": 1000, "bytes": 60000000}]`,
		query(t, "SELECT count(DISTINCT name) AS names, sum(strlen(name))::BIGINT AS bytes FROM 'traces/*.parquet'",
			file.Bytes()))
}

type fullDisk struct{}

var errFull = errors.New("disk full")

func (fullDisk) Write([]byte) (int, error) { return 0, errFull }

func TestErrors(t *testing.T) {
	w, err := parquet.NewWriter(fullDisk{}, tracing.Header{})
	require.NoError(t, err)
	assert.ErrorIs(t, w.Close(tracing.Stats{}), errFull)
	assert.ErrorIs(t, w.Write(&tracing.Batch{}), errFull)

	var file bytes.Buffer
	w, err = parquet.NewWriter(&file, tracing.Header{})
	require.NoError(t, err)
	require.NoError(t, w.Close(tracing.Stats{}))
	size := file.Len()
	assert.NoError(t, w.Close(tracing.Stats{}))
	assert.ErrorContains(t, w.Write(&tracing.Batch{}), "after Close")
	assert.Equal(t, size, file.Len())
}

func BenchmarkWrite(b *testing.B) {
	for name, frames := range map[string]int{"plain": 0, "labels": 4} {
		b.Run(name, func(b *testing.B) {
			const launches = 250_000
			batches := tracetest.Workload{Launches: launches, Threads: 4, Kernels: 50, Frames: frames,
				RequestLaunches: 500}.Batches()
			size := 0
			for b.Loop() {
				size = len(encode(b, tracing.Header{Wall: wall}, tracing.Stats{}, batches...))
			}
			b.ReportMetric(2*launches*float64(b.N)/b.Elapsed().Seconds(), "events/s")
			b.ReportMetric(float64(size)/(2*launches), "bytes/event")
		})
	}
}

func TestStacksAndCallers(t *testing.T) {
	events := tracetest.Training("/src/train.py")
	replay := events[len(events)-1]
	replay.Name, replay.Capture = "node", &tracing.Origin{
		Stack: []tracing.Frame{{Function: "build", File: "/src/graph.py", Line: 8}},
	}
	file := encode(t, tracing.Header{}, tracing.Stats{}, tracing.Batch{Events: append(events, replay)})
	const sql = `SELECT name, caller, caller_file, caller_line, split_part(stack, chr(10), 2) AS second, capture_stack
		FROM 'traces/*.parquet' WHERE domain IN ('kernel', 'host_sample') GROUP BY ALL ORDER BY caller_line`
	assert.JSONEq(t, `[
		{"name": "gemm", "caller": "step", "caller_file": "/src/train.py", "caller_line": 2,
			"second": "aten::mm", "capture_stack": null},
		{"name": "gemm_backward", "caller": "step", "caller_file": "/src/train.py", "caller_line": 3,
			"second": "MmBackward0", "capture_stack": null},
		{"name": null, "caller": "<module>", "caller_file": "/src/train.py", "caller_line": 5,
			"second": "<module> /src/train.py:5", "capture_stack": null},
		{"name": "node", "caller": "build", "caller_file": "/src/graph.py", "caller_line": 8,
			"second": "MmBackward0", "capture_stack": "build /src/graph.py:8"}]`, query(t, sql, file))
}
