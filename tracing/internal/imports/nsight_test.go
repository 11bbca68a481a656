package imports_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ncruces/go-sqlite3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/tracing"
)

// expand spells out the short names that the tests' scripts use.
var expand = strings.NewReplacer(
	"@", "CUPTI_ACTIVITY_KIND_", "$process", "(1 << 48 | (100 << 24))", "$thread", "(1 << 48 | (100 << 24) | 100)",
).Replace

// connect runs a script on a database that stays open until the test ends.
func connect(t testing.TB, path, script string) *sqlite3.Conn {
	t.Helper()
	conn, err := sqlite3.Open(path)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, conn.Close()) })
	require.NoError(t, conn.Exec("PRAGMA synchronous = OFF;"+expand(script)))
	return conn
}

// sqlite returns the database that a script makes.
func sqlite(t testing.TB, script string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "trace.sqlite")
	require.NoError(t, connect(t, path, "BEGIN;"+script+"; COMMIT").Close())
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

// export returns the sample of Nsight Systems after some changes.
func export(t testing.TB, changes string) string {
	t.Helper()
	return sqlite(t, sample(t, "nsight.sql")+changes)
}

// rewritten makes a table anew from a query, as scripts do.
func rewritten(table, columns string) string {
	const script = "CREATE TABLE new AS SELECT %[2]s FROM %[1]s; DROP TABLE %[1]s; ALTER TABLE new RENAME TO %[1]s;"
	return fmt.Sprintf(script, table, columns)
}

func TestNsight(t *testing.T) {
	trace := read(t, export(t, ""))
	const backward = "step/backward/autograd::engine::evaluate_function: Mul"
	assert.Equal(t, []string{
		"0+790 marker range step thread=100",
		"90+25 marker range aten::mul thread=100",
		"100+10 runtime cudaLaunchKernel thread=100 launch in step/aten::mul",
		"102+6 overhead Lazy Function Loading thread=100",
		"120+20 kernel execute _Z5saxpyv gpu=0/7 [4 2 1][128 1 1] r32 s48 in step/aten::mul",
		"125+5 copy host_to_device unified memory gpu=0/0 4096B",
		"150+10 driver cuLaunchKernel thread=200 launch",
		"170+20 kernel execute _Z5saxpyv gpu=0/7 [1 1 1][1 1 1] r32 s0",
		"190+25 marker range load thread=100",
		"200+10 runtime cudaMemcpyAsync thread=100 launch in step/load",
		"220+20 copy device_to_host gpu=0/7 512B in step/load",
		"250+0 marker mark loaded thread=100",
		"290+25 marker range request thread=100",
		"300+10 runtime cudaMemsetAsync thread=100 launch in step",
		"320+20 memset fill gpu=0/7 64B in step",
		"380+70 marker range backward thread=100",
		"390+25 marker range autograd::engine::evaluate_function: Mul thread=101",
		"400+10 runtime cudaLaunchKernel thread=101 launch in " + backward,
		"420+20 kernel execute _Z5saxpyv gpu=0/7 [1 1 1][1 1 1] r32 s0 in " + backward,
		"500+10 runtime cudaGraphLaunch thread=100 launch in step",
		"520+20 kernel execute _Z5saxpyv gpu=0/7 [1 1 1][1 1 1] r32 s0 in step",
		"600+10 runtime cudaGraphLaunch thread=100 launch in step",
		"620+160 kernel execute graph 4 gpu=0/7 in step",
		"700+90 runtime cudaStreamSynchronize thread=100 in step",
		"705+80 sync wait_stream thread=100 gpu=0/7",
	}, describe(trace))
	assert.Equal(t, tracing.Unfinished, trace.Events[0].Flags)
	node := trace.In(tracing.Kernel)[3]
	assert.Equal(t, [2]uint64{2, 2<<32 | 1}, [2]uint64{node.Graph, node.Node})

	assert.Equal(t, "node-1", trace.Header.Host)
	assert.Equal(t, time.Date(2026, 1, 1, 0, 0, 0, 1000, time.UTC), trace.Header.Wall)
	assert.Equal(t, []tracing.Process{
		{ID: 100, Name: "python3", Vendor: tracing.CUDA},
		{ID: 200, Name: "worker", Vendor: tracing.CUDA, Rank: 3, HasRank: true},
	}, trace.Processes)
	first := tracing.Device{
		Process: 100, Vendor: tracing.CUDA, Name: "H100", UUID: "GPU-bbbb", PCIAddress: "0000:5d:00.0",
		Architecture: "sm_90", Processors: 132, Memory: 1000,
	}
	second := first
	second.Process, second.UUID, second.PCIAddress = 200, "GPU-aaaa", "0000:3b:00.0"
	assert.Equal(t, []tracing.Device{first, second}, trace.Devices)

	assert.True(t, trace.Stats.Lost.Complete())
	require.Len(t, trace.Stats.Notices, 1, "the warning is of a process that used no GPU")
	assert.Contains(t, trace.Stats.Notices[0], "--cuda-graph-trace node")
}

func TestNsightVariantsGiveTheSame(t *testing.T) {
	file := export(t, "")
	want := read(t, file)
	assert.Equal(t, want, read(t, gzipped(file)))
	assert.Equal(t, want, read(t, file+strings.Repeat("\x00", 4096)), "padded")

	var normalised string
	for _, table := range []string{
		"@RUNTIME", "@KERNEL", "@MEMCPY", "@MEMSET", "@GRAPH_TRACE", "@SYNCHRONIZATION", "@OVERHEAD", "NVTX_EVENTS",
	} {
		normalised += "UPDATE " + table + " SET start = start + 1767225600000000000, end = end + 1767225600000000000;"
	}
	for name, change := range map[string]string{
		"--ts-normalize":      normalised,
		"no graphId":          "ALTER TABLE @KERNEL DROP graphId",
		"no autograd name":    "DELETE FROM ThreadNames",
		"more columns":        "ALTER TABLE @KERNEL ADD clusterX INTEGER",
		"strings with no key": rewritten("StringIds", "value, id") + "UPDATE StringIds SET rowid = 1000 - rowid",
		"no rowids": "CREATE TABLE new (start PRIMARY KEY, end, globalTid, nameId) WITHOUT ROWID;" +
			"INSERT INTO new SELECT * FROM @OVERHEAD; DROP TABLE @OVERHEAD; ALTER TABLE new RENAME TO @OVERHEAD",
		"floats and text": rewritten("@MEMSET", "CAST(bytes AS TEXT) bytes, globalPid * 1.0 GLOBALPID, "+
			"correlationId * 1.0 correlationId, streamId, contextId, deviceId, end, start"),
		"a table of the driver's": "CREATE TABLE @DRIVER AS SELECT * FROM @RUNTIME WHERE eventClass = 1;" +
			"DELETE FROM @RUNTIME WHERE eventClass = 1",
		"a long output": "INSERT INTO StringIds VALUES (99, hex(zeroblob(1 << 20)))",
		"an index": "CREATE INDEX by_end ON @RUNTIME (end DESC, start, " +
			"eventClass, globalTid, correlationId, nameId, returnValue)",
		"a view and a trigger": "CREATE VIEW endless AS " +
			"WITH RECURSIVE n AS (SELECT 1 UNION ALL SELECT 1 FROM n) SELECT * FROM n;" +
			"CREATE TRIGGER slow AFTER INSERT ON StringIds BEGIN SELECT count(*) FROM endless; END",
	} {
		got := read(t, export(t, change))
		if name == "no autograd name" {
			assert.Equal(t, describe(want), describe(got), name)
		} else {
			assert.Equal(t, want, got, name)
		}
	}
	assert.Equal(t, want, read(t, sqlite(t, "PRAGMA encoding = 'UTF-16le';"+sample(t, "nsight.sql"))))
}

func TestNsightWithoutAnyOneTable(t *testing.T) {
	for line := range strings.Lines(sample(t, "nsight.sql")) {
		rest, creates := strings.CutPrefix(line, "CREATE TABLE ")
		table, _, _ := strings.Cut(rest, " ")
		if !creates {
			continue
		}
		trace := read(t, export(t, "DROP TABLE "+table))
		switch table {
		case expand("@KERNEL"):
			assert.EqualValues(t, 160, kernelTime(trace))
			assert.False(t, trace.Stats.Lost.Complete())
		case expand("@GRAPH_TRACE"):
			assert.EqualValues(t, 80, kernelTime(trace))
		default:
			assert.EqualValues(t, 240, kernelTime(trace), table)
			assert.True(t, trace.Stats.Lost.Complete(), table)
		}
	}
}

func TestNsightOlderAndCutColumns(t *testing.T) {
	older := read(t, export(t, "ALTER TABLE @KERNEL DROP mangledName; ALTER TABLE @KERNEL DROP greenContextId;"+
		"DROP TABLE TARGET_INFO_CUDA_DEVICE; DROP TABLE TARGET_INFO_SESSION_START_TIME"))
	assert.Equal(t, "saxpy()", older.In(tracing.Kernel)[0].Name)
	assert.True(t, older.Header.Wall.IsZero())
	require.Len(t, older.Devices, 2)
	for _, d := range older.Devices {
		assert.Equal(t, "H100", d.Name)
		assert.Empty(t, d.UUID+d.PCIAddress, "nothing tells which GPU a process saw")
	}

	unlike := read(t, export(t, "DROP TABLE TARGET_INFO_CUDA_DEVICE;"+
		"UPDATE TARGET_INFO_GPU SET name = 'L4' WHERE id = 1"))
	assert.Equal(t, "L4", unlike.Devices[0].Name)
	assert.Contains(t, fmt.Sprint(unlike.Stats.Notices), "CUDA_VISIBLE_DEVICES")

	for change, notice := range map[string]string{
		"DROP TABLE @MEMCPY":                     "no table CUPTI_ACTIVITY_KIND_MEMCPY",
		"DROP TABLE StringIds":                   "have no name",
		"ALTER TABLE @KERNEL DROP correlationId": "work has no launches",
		"ALTER TABLE NVTX_EVENTS DROP globalTid": "NVTX_EVENTS is left out",
		"ALTER TABLE @RUNTIME DROP end":          "RUNTIME is left out",
		"ALTER TABLE NVTX_EVENTS DROP eventType": "",
		"ALTER TABLE @KERNEL DROP gridX":         "",

		"DELETE FROM TARGET_INFO_GPU WHERE id = 0; ALTER TABLE @KERNEL DROP deviceId": "",
	} {
		trace := read(t, export(t, change))
		assert.EqualValues(t, 240, kernelTime(trace), change)
		assert.True(t, trace.Stats.Lost.Complete(), change)
		assert.Contains(t, fmt.Sprint(trace.Stats.Notices), notice, change)
	}

	for _, column := range []string{"start", "end", "globalPid", "deviceId"} {
		assert.Contains(t, refusal(t, export(t, "ALTER TABLE @KERNEL DROP "+column)), "KERNEL lacks the column "+column)
	}
}

func TestNsightLosses(t *testing.T) {
	const first = " WHERE start = 1120"
	call := func(start, name, result int) string {
		const script = "INSERT INTO @RUNTIME VALUES (%d, %[1]d + 5, 0, $thread, %[1]d, %d, %d, NULL);"
		return fmt.Sprintf(script, start, name, result)
	}
	for change, untimed := range map[string]uint64{
		"UPDATE @KERNEL SET start = 0, end = 0" + first:           1,
		"UPDATE @KERNEL SET start = 0" + first:                    1,
		"UPDATE @KERNEL SET start = -1767225600000000000" + first: 1,
		"UPDATE @KERNEL SET end = NULL" + first:                   1,
		"UPDATE @KERNEL SET end = 1119" + first:                   1,
		"UPDATE @KERNEL SET end = 9223372036854775807" + first:    1,
		"UPDATE @KERNEL SET end = 1500000000" + first:             1,
		"UPDATE NVTX_EVENTS SET start = NULL WHERE text = 'load'": 1,
		"DELETE FROM @KERNEL WHERE start = 1420":                  1,
		call(1350, 4, 0):                                          1,
		call(1350, 4, 9):                                          0, // it failed
		call(1350, 13, 0) + call(1360, 4, 0) + call(1370, 14, 0):  0, // it was captured
		call(1795, 4, 0):                                          0, // at the window's end
		"UPDATE @RUNTIME SET start = -50 WHERE correlationId = 1": 0, // before the session
		"UPDATE NVTX_EVENTS SET start = -1e13 WHERE textId = 10":  0,
	} {
		trace := read(t, export(t, change))
		assert.Equal(t, tracing.Loss{Untimed: untimed}, trace.Stats.Lost, change)
		assert.Less(t, trace.Stats.Duration, 2*time.Microsecond, change)
	}

	const says = "INSERT INTO DIAGNOSTIC_EVENT VALUES (2, '%s', $process)"
	dropped := read(t, export(t, fmt.Sprintf(says, "Number of incomplete CUPTI events dropped: 3.")))
	assert.True(t, dropped.Stats.Lost.Unknown)
	warned := read(t, export(t, fmt.Sprintf(says, "Not all CUDA events might have been collected.")))
	assert.True(t, warned.Stats.Lost.Complete())
	assert.Contains(t, fmt.Sprint(warned.Stats.Notices), "may not have collected")
}

func TestNsightKeepsMachinesApart(t *testing.T) {
	trace := read(t, export(t, "UPDATE @KERNEL SET globalPid = 2 << 48 | (100 << 24) WHERE start = 1170;"+
		"UPDATE @RUNTIME SET globalTid = 2 << 48 | (100 << 24) | 100 WHERE start = 1150;"+
		"INSERT INTO TARGET_INFO_SYSTEM_ENV VALUES (2 << 48, 'Hostname', 'node-2')"))
	require.Len(t, trace.Processes, 2)
	one, other := trace.Processes[0], trace.Processes[1]
	assert.NotEqual(t, one.ID, other.ID)
	assert.Equal(t, []any{"node-1", "node-2", uint32(100)}, []any{one.Host, other.Host, other.PID})
	assert.Empty(t, trace.Devices[1].UUID)
}

func TestNsightWithoutCUDAIsEmpty(t *testing.T) {
	trace := read(t, sqlite(t, "CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value TEXT)"))
	assert.Empty(t, trace.Events)
	assert.Contains(t, fmt.Sprint(trace.Stats.Notices), "--trace cuda")
}

func TestTotalsOfRealExports(t *testing.T) {
	exports := 0
	for row := range strings.Lines(shared(t, "expected-more.tsv")) {
		name, want, _ := strings.Cut(strings.TrimSpace(row), "\t")
		if !strings.HasSuffix(name, ".sqlite") {
			continue
		}
		exports++
		trace := read(t, shared(t, name))
		assert.True(t, trace.Stats.Lost.Complete(), name)
		// The expected totals are without the graphs that were timed as a whole.
		events := len(trace.Events)
		trace.Events = slices.DeleteFunc(trace.Events, func(e tracing.Event) bool { return e.Name == "graph 1" })
		assert.Equal(t, map[string]int{"nsys_graph.sqlite": 2}[name], events-len(trace.Events))
		got := fmt.Sprintf("%d\t%d\t%d", len(trace.In(tracing.Kernel)), kernelTime(trace), len(trace.In(tracing.Copy)))
		assert.Equal(t, want, got, name)
	}
	assert.Equal(t, 2, exports)
}
