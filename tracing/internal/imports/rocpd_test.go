package imports_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/tracing"
)

// ofProcess spells out the names of a process's tables in a script.
func ofProcess(number int, script string) string {
	return strings.ReplaceAll(script, "~", fmt.Sprintf("_%08x_c0de_7abc_8def_0123456789ab", number))
}

// rocpdScript makes the tables of the sample's process, and changes them.
func rocpdScript(t testing.TB, number int, changes string) string {
	return ofProcess(number, sample(t, "rocpd.sql")+changes+";")
}

func rocpd(t testing.TB, changes string) string { return sqlite(t, rocpdScript(t, 1, changes)) }

func notices(trace tracetest.Trace) string { return strings.Join(trace.Stats.Notices, "\n") }

func TestRocpdEqualsTheJSONOfItsRun(t *testing.T) {
	file := sample(t, "rocprofv3.json")
	withoutSamples, _, _ := strings.Cut(file, ",\n\"pc_sample_host_trap\"")
	want := read(t, withoutSamples+"}}]}")
	require.Len(t, want.Events, 10)
	assert.Equal(t, want, read(t, rocpd(t, "")))
	assert.Equal(t, want, read(t, gzipped(rocpd(t, ""))))
}

func TestChangesThatDoNoHarmToRocpd(t *testing.T) {
	want := read(t, rocpd(t, ""))
	const noView = "DROP VIEW rocpd_kernel_dispatch;"
	for _, change := range []string{
		"UPDATE rocpd_metadata~ SET value = '3.0.4'",
		"DROP TABLE rocpd_metadata~",
		"CREATE TABLE rocpd_gpu_pc_sample~ (timestamp); CREATE TABLE rocpd_arg~ AS SELECT 1 AS event_id",
		"CREATE TABLE rocpd_region_backup AS SELECT * FROM rocpd_region~",
		"CREATE TABLE rocpd_region AS SELECT * FROM rocpd_region~",
		noView + rewritten("rocpd_event~", "*") + rewritten("rocpd_string~", "string, id"),
		"UPDATE rocpd_kernel_dispatch~ SET start = start || '', end = end * 1.0",
		"UPDATE rocpd_pmc_event~ SET value = value || ''",
		// The kernel's values are apart, around one of the kernel driver's.
		"DELETE FROM rocpd_pmc_event~ WHERE value = 6; INSERT INTO rocpd_pmc_event~ VALUES (21, 7, 99), (27, 7, 6)",
	} {
		assert.Equal(t, want, read(t, rocpd(t, change)), change)
	}
	noUUID := strings.NewReplacer("~", "", "EXISTS rocpd_kernel_dispatch", "EXISTS kernels")
	assert.Equal(t, want, read(t, sqlite(t, noUUID.Replace(sample(t, "rocpd.sql")))))
}

func TestRocpdEvents(t *testing.T) {
	const (
		message = `UPDATE rocpd_event~ SET extdata = '{"message":"%s"}' WHERE id = 25;`
		memory  = "INSERT INTO rocpd_memory_allocate~ VALUES (70, 70, %d, '%s', '%s', 1900, 1910, %d, %d, 30)"
	)
	for change, want := range map[string]string{
		"UPDATE rocpd_info_process~ SET extdata = '{}'": "4100+1 kernel execute _Z5saxpyv gpu=4/0",
		"UPDATE rocpd_kernel_dispatch~ SET kernel_id = 9;" +
			"UPDATE rocpd_info_process~ SET extdata = NULL": "4100+1 kernel execute kernel_9 gpu=4/0",

		fmt.Sprintf(message, `\u00e9 \"a\"`): `400+0 marker mark é "a" thread=70`,
		fmt.Sprintf(message, "it''''s"):      "400+0 marker mark it's thread=70",
		fmt.Sprintf(message, "f('''')") +
			"INSERT INTO rocpd_string~ VALUES (20, 'f('''')')": "400+0 marker mark f('') thread=70",
		fmt.Sprintf(message, "roctxGetThreadId"): "400+0 rocm.marker_core_range_api roctxGetThreadId thread=70",
		"UPDATE rocpd_event~ SET category_id = 2 WHERE id = 25;" +
			"UPDATE rocpd_track~ SET name_id = 2": "400+0 driver (unknown call) thread=70",
		"UPDATE rocpd_event~ SET category_id = 2 WHERE id = 25;" +
			"UPDATE rocpd_track~ SET name_id = 12": "400+0 driver hsa_init thread=70",

		fmt.Sprintf(memory, 6, "FREE", "REAL", 255, 0):     "1000+10 memory free thread=70 @255",
		fmt.Sprintf(memory, 0, "ALLOC", "VIRTUAL", 256, 8): "1000+10 memory allocate thread=70 8B @256",
		fmt.Sprintf(memory, 6, "ALLOC", "SCRATCH", 0, 8): "1000+10 rocm.scratch_memory SCRATCH_MEMORY_ALLOC " +
			"thread=70 gpu=4/0 8B",
		"UPDATE rocpd_string~ SET string = 'MEMORY_COPY_DEVICE_TO_DEVICE' WHERE id = 16;" +
			"UPDATE rocpd_memory_copy~ SET src_agent_id = 6, dst_agent_id = 7": "2100+100 copy peer_to_peer " +
			"gpu=4/0 4096B",
	} {
		assert.Contains(t, describe(read(t, rocpd(t, change))), want, change)
	}

	const graphs = "ALTER TABLE %[1]s ADD graph_exec_id DEFAULT 3; ALTER TABLE %[1]s ADD graph_node_id DEFAULT 4;"
	trace := read(t, rocpd(t, fmt.Sprintf(graphs, "rocpd_kernel_dispatch~")+fmt.Sprintf(graphs, "rocpd_memory_copy~")))
	for _, e := range []tracing.Event{trace.In(tracing.Kernel)[0], trace.In(tracing.Copy)[0]} {
		assert.Equal(t, []uint64{3, 4}, []uint64{e.Graph, e.Node})
	}
}

func TestWhatRocpdLacksIsTold(t *testing.T) {
	for change, want := range map[string]struct {
		events   int
		complete bool
		notice   string
	}{
		"DROP TABLE rocpd_memory_copy~":        {9, false, "lost the table rocpd_memory_copy, and with it any copies"},
		"DROP TABLE rocpd_region~":             {5, false, "calls and ranges"},
		"DROP TABLE rocpd_event~":              {4, false, "some work has no launch"},
		"DROP TABLE rocpd_string~":             {4, false, "do not give their kind"},
		"DROP TABLE rocpd_info_process~":       {10, true, "names of processes"},
		"DROP TABLE rocpd_info_agent~":         {10, true, "numbers of GPUs"},
		"DROP TABLE rocpd_info_kernel_symbol~": {10, true, "numbers stand for them"},
		"DROP TABLE rocpd_info_pmc~":           {10, true, "numbers stand for them"},
		"DROP TABLE rocpd_kernel_dispatch~":    {8, false, "any kernels"},

		"UPDATE rocpd_memory_copy~ SET end = 0":    {9, false, ""},
		"UPDATE rocpd_memory_copy~ SET start = -5": {9, false, ""},
		"UPDATE rocpd_pmc_event~ SET value = NULL": {10, true, "not finite"},
		"UPDATE rocpd_pmc_event~ SET event_id = 0": {10, true, "name no kernel"},
		"ALTER TABLE rocpd_pmc_event~ ADD sample_id DEFAULT 1;" +
			"INSERT INTO rocpd_sample~ VALUES (1, 2100, 27)": {10, true, "streamed counters"},
		"CREATE TABLE rocpd_gpu_pc_sample~ AS SELECT 1 AS timestamp": {10, true, "rocpd_gpu_pc_sample is left out"},
	} {
		trace := read(t, rocpd(t, change))
		assert.Len(t, trace.Events, want.events, change)
		assert.Equal(t, want.complete, trace.Stats.Lost.Complete(), change)
		assert.Contains(t, notices(trace), want.notice, change)
		assert.EqualValues(t, 70, trace.Processes[0].ID, change)
	}
	tables, _, _ := strings.Cut(rocpdScript(t, 1, ""), "INSERT")
	assert.ErrorContains(t, drain(t, open(t, sqlite(t, tables))).Incomplete, "rocprofv3 did not finish it")
	idle := tables + ofProcess(1, "INSERT INTO rocpd_info_process~ (pid) VALUES (70)")
	assert.Contains(t, notices(read(t, sqlite(t, idle))), "has no records")
}

func TestRocpdThatIsRefused(t *testing.T) {
	for change, message := range map[string]string{
		"UPDATE rocpd_metadata~ SET value = '4.0.0'":                         `schema "4.0.0"`,
		"UPDATE rocpd_string~ SET string = 'rocm_hip_api' WHERE id = 1":      "rocprof-sys",
		"ALTER TABLE rocpd_memory_copy~ DROP start":                          "lacks the column start",
		"ALTER TABLE rocpd_pmc_event~ DROP value":                            "lacks the column value",
		"INSERT INTO rocpd_info_process~ (id, pid) VALUES (71, 71)":          "rows of several processes",
		"UPDATE rocpd_memory_copy~ SET pid = 71":                             "rows of several processes",
		"UPDATE rocpd_pmc_event~ SET value = '1,5'":                          `value is "1,5", and not a number`,
		`UPDATE rocpd_event~ SET extdata = '{"message":"a' WHERE id = 25`:    "extdata of rocpd_event",
		"DROP TABLE rocpd_region~; CREATE VIEW rocpd_region~ AS SELECT 1, 2": "is a view",
	} {
		assert.Contains(t, refusal(t, rocpd(t, change)), message, change)
	}
	file := rocpd(t, "")
	assert.Contains(t, refusal(t, file[:len(file)-1]), "cut short")
}

// rocprofv3 writes as its process ends, when a job's scheduler may kill it.
func TestRocpdWhoseWriterWasKilled(t *testing.T) {
	path := filepath.Join(t.TempDir(), "results.db")
	require.NoError(t, os.WriteFile(path, []byte(rocpd(t, "DELETE FROM rocpd_memory_copy~")), 0o600))
	conn := connect(t, path,
		ofProcess(1, "PRAGMA synchronous = FULL; BEGIN; INSERT INTO rocpd_memory_copy~ (pid) VALUES (70)"))
	trace := readPath(t, path)
	assert.Len(t, trace.Events, 9)
	assert.ErrorContains(t, trace.Incomplete, "its writer has not finished")

	// A journal that is kept after its change is done with says nothing.
	require.NoError(t, conn.Exec(ofProcess(1,
		"ROLLBACK; PRAGMA journal_mode = PERSIST; UPDATE rocpd_info_node~ SET hostname = 'other'")))
	require.FileExists(t, path+"-journal")
	assert.NoError(t, readPath(t, path).Incomplete)
}

func TestMergedRocpdEqualsItsFiles(t *testing.T) {
	later := func(by int) (script string) {
		for _, table := range []string{"region", "kernel_dispatch", "memory_copy", "memory_allocate"} {
			script += fmt.Sprintf("UPDATE rocpd_%s~ SET start = start + %d, end = end + %[2]d;", table, by)
		}
		return script + fmt.Sprintf("UPDATE rocpd_sample~ SET timestamp = timestamp + %d;", by)
	}
	// The second has another id on the same host. The third has the same id on a host that was booted earlier.
	scripts := []string{
		rocpdScript(t, 1, ""),
		strings.ReplaceAll(rocpdScript(t, 2, later(7)), "(70, ", "(71, "),
		rocpdScript(t, 3, later(1e12)+"UPDATE rocpd_info_node~ SET hostname = 'node10';"+
			"UPDATE rocpd_info_kernel_symbol~ SET kernel_name = 'other'"),
	}
	scripts[1] = strings.Replace(scripts[1], "(71, 70, 1, ", "(71, 71, 1, ", 1)
	merged := read(t, sqlite(t, strings.Join(scripts, "")))
	separate := joined(t, sqlite(t, scripts[0]), sqlite(t, scripts[1]), sqlite(t, scripts[2]))

	assert.Equal(t, slices.Sorted(slices.Values(describe(separate))), slices.Sorted(slices.Values(describe(merged))))
	assert.Equal(t, separate.Header.Start, merged.Header.Start)
	assert.Contains(t, notices(merged), "several hosts")
	assert.Equal(t, "node9", merged.Header.Host)
	require.Len(t, merged.Processes, 3)
	assert.EqualValues(t, 71, merged.Processes[1].ID)
	assert.EqualValues(t, 70, merged.Processes[2].PID)
	assert.Equal(t, "node10", merged.Processes[2].Host)
	assert.Len(t, merged.Devices, 3)
}

func FuzzRocpd(f *testing.F) { fuzzDatabase(f, rocpd(f, "")) }
