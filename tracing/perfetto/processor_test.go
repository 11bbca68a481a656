package perfetto

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/sdktest"
	"github.com/gpuprof/gpuprof/tracing"
)

// processor runs queries in Perfetto's own trace processor. A wrong trace
// often loads without complaint, so only its answers prove anything.
const processor = "tools/perfetto-sql"

// recording is the input of an export.
type recording struct {
	header  tracing.Header
	batches []tracing.Batch
	stats   tracing.Stats
}

func (r recording) export(t testing.TB, l limits) []byte {
	t.Helper()
	var file bytes.Buffer
	w, err := newWriter(&file, r.header, l)
	require.NoError(t, err)
	for i := range r.batches {
		require.NoError(t, w.Write(&r.batches[i]))
	}
	require.NoError(t, w.Close(r.stats))
	return file.Bytes()
}

func (r recording) events() (events []tracing.Event) {
	for _, b := range r.batches {
		events = append(events, b.Events...)
	}
	return events
}

// query loads a trace, fails if the processor met any error in it, and returns
// the sorted rows of each query, with tabs between the columns.
func query(t *testing.T, trace []byte, queries ...string) [][]string {
	t.Helper()
	if testing.Short() {
		t.Skip("the trace was written, and -short leaves out Perfetto's trace processor")
	}
	script := sdktest.SharedPath(t, processor)
	if _, err := exec.LookPath("node"); err != nil {
		sdktest.Skip(t, "Node.js, for Perfetto's trace processor: "+err.Error())
	}
	path := filepath.Join(t.TempDir(), "trace.pftrace")
	require.NoError(t, os.WriteFile(path, trace, 0o600))

	const separator = "=== end of rows"
	const faults = `select name, value from stats where value > 0 and (severity != 'info' or name glob 'flow_*')`
	// To optimise the processor's WebAssembly takes Node longer than any query here.
	args := []string{"--liftoff-only", script, path}
	for _, q := range append(queries, faults) {
		args = append(args, q, "select '"+separator+"'")
	}
	cmd := exec.Command("node", args...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	require.NoError(t, err, "%s", &stderr)

	var results [][]string
	var rows []string
	for line := range strings.Lines(string(out)) {
		line = strings.TrimSuffix(line, "\n")
		if line != separator {
			rows = append(rows, line)
			continue
		}
		slices.Sort(rows)
		results, rows = append(results, rows), nil
	}
	require.Len(t, results, len(queries)+1, "%s", &stderr)
	require.Empty(t, results[len(queries)], "the trace processor's complaints")
	return results[:len(queries)]
}

const (
	selectSlices = `select category, ts, dur from slice where category != 'gpuprof'`
	selectArrows = `select a.category, a.ts, b.category, b.ts, b.dur from flow
		join slice a on a.id = slice_out join slice b on b.id = slice_in`
)

// wantSlices returns the rows that selectSlices must give.
func wantSlices(events []tracing.Event) (rows []string) {
	for _, e := range events {
		rows = append(rows, fmt.Sprintf("%s\t%d\t%d", e.Domain, e.Start, e.End-e.Start))
	}
	slices.Sort(rows)
	return rows
}

// wantArrows returns the rows that selectArrows must give.
func wantArrows(events []tracing.Event) (rows []string) {
	launches := map[launchKey]tracing.Event{}
	for _, e := range events {
		if e.Flags&tracing.Launch != 0 {
			launches[launchKey{e.Process, e.Correlation}] = e
		}
	}
	for _, e := range events {
		call, ok := launches[launchKey{e.Process, e.Correlation}]
		if ok && (e.Domain == tracing.Kernel || e.Domain == tracing.Copy || e.Domain == tracing.Memset) {
			rows = append(rows,
				fmt.Sprintf("%s\t%d\t%s\t%d\t%d", call.Domain, call.Start, e.Domain, e.Start, e.End-e.Start))
		}
	}
	slices.Sort(rows)
	return rows
}
