package imports_test

import (
	"bytes"
	"encoding/binary"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/load"
)

const pageBytes = 4096

func readPath(t *testing.T, path string) tracetest.Trace {
	t.Helper()
	files, err := load.Open(path)
	require.NoError(t, err)
	defer func() { assert.NoError(t, files.Close()) }()
	return drain(t, files)
}

// contents returns every file of a folder, by its name.
func contents(t *testing.T, folder string) map[string]string {
	entries, err := os.ReadDir(folder)
	require.NoError(t, err)
	all := map[string]string{}
	for _, entry := range entries {
		data, err := os.ReadFile(filepath.Join(folder, entry.Name()))
		require.NoError(t, err)
		all[entry.Name()] = string(data)
	}
	return all
}

func TestADatabaseIsOnlyRead(t *testing.T) {
	const name = "file:a b?mode=rw#%41é.sqlite"
	written := t.TempDir()
	plain := filepath.Join(written, "plain")
	conn := connect(t, plain, "PRAGMA journal_mode = WAL;"+sample(t, "nsight.sql")+
		"PRAGMA wal_checkpoint(TRUNCATE); DROP TABLE @MEMSET")
	inUse := contents(t, written)
	require.NotEmpty(t, inUse["plain-wal"])
	require.NoError(t, conn.Close())

	for state, c := range map[string]struct {
		files   map[string]string
		memsets int
	}{
		"an ordinary file":   {map[string]string{name: export(t, "")}, 1},
		"closed in WAL mode": {map[string]string{name: contents(t, written)["plain"]}, 0},
		"changes in its log": {map[string]string{name: inUse["plain"], name + "-wal": inUse["plain-wal"]}, 0},
		"a log that is cut":  {map[string]string{name: inUse["plain"], name + "-wal": inUse["plain-wal"][:100]}, 1},
	} {
		t.Run(state, func(t *testing.T) {
			folder, link := t.TempDir(), filepath.Join(t.TempDir(), "link")
			for name, data := range c.files {
				require.NoError(t, os.WriteFile(filepath.Join(folder, name), []byte(data), 0o400))
			}
			require.NoError(t, os.Symlink(filepath.Join(folder, name), link))
			require.NoError(t, os.Chmod(folder, 0o500))
			t.Cleanup(func() { assert.NoError(t, os.Chmod(folder, 0o700)) })
			t.Setenv("TMPDIR", filepath.Join(folder, "absent")) // It is not copied either.

			for _, path := range []string{filepath.Join(folder, name), link} {
				trace := readPath(t, path)
				assert.Len(t, trace.In(tracing.Kernel), 5)
				assert.Len(t, trace.In(tracing.Memset), c.memsets)
			}
			assert.Equal(t, c.files, contents(t, folder))
		})
	}
}

func TestAHalfWrittenDatabaseIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "trace.sqlite")
	connect(t, path, sample(t, "nsight.sql")+"BEGIN; DELETE FROM @KERNEL")
	_, err := load.Open(path)
	assert.ErrorContains(t, err, "half written")
}

func TestHostileDatabases(t *testing.T) {
	const endless = " AS WITH RECURSIVE n(start) AS (SELECT 1 UNION ALL SELECT 1 FROM n) SELECT * FROM n"
	long := strings.Repeat("x", 500_000)
	for change, message := range map[string]string{
		"DROP TABLE @KERNEL; CREATE VIEW @KERNEL" + endless:     "KERNEL is a view",
		"DROP TABLE StringIds; CREATE VIEW stringids" + endless: "StringIds is a view",
		"ALTER TABLE @MEMSET DROP bytes;" +
			"ALTER TABLE @MEMSET ADD bytes AS (length(hex(zeroblob(1000))))": "bytes is a generated column",
		"DROP TABLE @MEMSET; PRAGMA writable_schema = ON; INSERT INTO sqlite_schema VALUES " +
			"('table', '@MEMSET', '@MEMSET', 0, " +
			"'CREATE VIRTUAL TABLE @MEMSET USING csv(filename=other)')": "is a virtual table",
		"UPDATE StringIds SET value = hex(zeroblob(1 << 20)) WHERE id = 1": "longer than the limit of 1048576 bytes",
		"UPDATE NVTX_EVENTS SET text = zeroblob(2 << 20)":                  "longer than the limit of 1048576 bytes",
		"UPDATE @KERNEL SET start = 'soon' WHERE rowid = 2":                expand(`row 2 of @KERNEL, start is "soon"`),
		"UPDATE @KERNEL SET end = x'00'":                                   "end is binary data",
		"UPDATE @KERNEL SET end = 1.5":                                     "end is 1.5, and not a whole number",
		"UPDATE @KERNEL SET end = 1e300":                                   "has lost its last digits",
		"UPDATE @KERNEL SET gridX = -1":                                    "gridX is -1, which is out of range",
		"UPDATE @MEMCPY SET bytes = -1":                                    "bytes is -1, which is out of range",
		"PRAGMA writable_schema = ON;" +
			"UPDATE sqlite_schema SET sql = 'CREATE (' WHERE name = 'PROCESSES'": "malformed database schema",
		// Every row repeats a default that the file holds once.
		"ALTER TABLE NVTX_EVENTS DROP text; INSERT INTO NVTX_EVENTS SELECT a.* FROM NVTX_EVENTS a, StringIds;" +
			"ALTER TABLE NVTX_EVENTS ADD text DEFAULT '" + long + "'": "far more data than its size can hold",
	} {
		assert.Contains(t, refusal(t, export(t, change)), message)
	}
}

// rootPage returns where a table's first page begins in the sample after some changes.
func rootPage(t *testing.T, changes, table string) (file []byte, offset int) {
	path := filepath.Join(t.TempDir(), "trace.sqlite")
	conn := connect(t, path, sample(t, "nsight.sql")+changes)
	query, _, err := conn.Prepare(expand("SELECT rootpage FROM sqlite_schema WHERE name = '" + table + "'"))
	require.NoError(t, err)
	require.True(t, query.Step())
	offset = (query.ColumnInt(0) - 1) * pageBytes
	require.NoError(t, query.Close())
	file, err = os.ReadFile(path)
	require.NoError(t, err)
	return file, offset
}

func TestPagesThatPointToTheWrongPlace(t *testing.T) {
	const interiorPage, lastChildAt, firstCellAt = 5, 8, 12
	file, root := rootPage(t, "INSERT INTO @KERNEL SELECT k.* FROM @KERNEL k, StringIds a, StringIds b", "@KERNEL")
	require.EqualValues(t, interiorPage, file[root])
	firstChild := root + int(binary.BigEndian.Uint16(file[root+firstCellAt:]))

	copy(file[root+lastChildAt:][:4], file[firstChild:])
	assert.Contains(t, refusal(t, string(file)), "out of order")
	binary.BigEndian.PutUint32(file[root+lastChildAt:], uint32(root/pageBytes+1))
	assert.Contains(t, refusal(t, string(file)), "the database is damaged")
}

func TestACutDatabaseIsRefused(t *testing.T) {
	file := export(t, "")
	for size := 16; size < len(file); size += 1 + size/3 {
		assert.Contains(t, refusal(t, file[:size]), "cut short", size)
	}
	zipped := gzipped(file)
	assert.Contains(t, refusal(t, zipped[:len(zipped)/2]), "cut short")
	assert.Contains(t, refusal(t, zipped[:len(zipped)-8]+"12345678"), "damaged")
	assert.Contains(t, refusal(t, file[:pageBytes]+strings.Repeat("\x00", len(file)-pageBytes)), "damaged")

	// What follows a database is not copied without end.
	_, err := load.NewReader(io.MultiReader(strings.NewReader(file), &endless{}))
	assert.NoError(t, err)
}

func FuzzNsight(f *testing.F) { fuzzDatabase(f, export(f, "")) }

// fuzzDatabase changes bytes of a sample, as whole files are too large to be its inputs.
func fuzzDatabase(f *testing.F, sound string) {
	file := []byte(sound)
	var used []int // Most of a page is zeros.
	for at, b := range file {
		if b != 0 {
			used = append(used, at)
		}
	}
	for seed := range uint64(150) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed uint64) {
		random, changed := rand.New(rand.NewPCG(seed, 0)), bytes.Clone(file)
		for range 1 + random.IntN(8) {
			changed[used[random.IntN(len(used))]] = byte(random.Uint32())
		}
		checkFuzzed(t, changed)
	})
}
