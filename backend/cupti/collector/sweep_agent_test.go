//go:build cupti && linux && cgo

package collector_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/capture/loader"
	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/test/conformance"
)

// sweptProgram records in two windows, of which C's exit ends the second.
func sweptProgram(t *testing.T) {
	q, driver := openGPU(t).newQueue(), gputest.Companion(t)
	replay := captureInRange(q)
	for _, call := range []string{"cuProfilerStart", "cuProfilerStop", "cuProfilerStart"} {
		driver.Proc(call).Call()
		replay()
		q.Synchronize()
	}
	fmt.Println("computed", q.Count(), q.Err())
	libc, err := loader.Open("libc.so.6")
	require.NoError(t, err)
	libc.Proc("exit").Call(0)
}

func TestEveryCallOfTheAgentFails(t *testing.T) {
	if os.Getenv("DOUBLE_FAIL") != "" {
		sweptProgram(t)
	}
	if testing.Short() {
		t.Skip("skipped: builds the agent, and is not short")
	}
	t.Parallel()
	if !gputest.InChild(t, gputest.DoubleEnv(t, gputest.CUPTI132)...) {
		return
	}
	gpuprof := gputest.Command(t, "cupti")
	// execute runs this test again, as the program, after the given words.
	execute := func(t *testing.T, i injection, words ...string) string {
		words = append(words, os.Args[0], "-test.run=^TestEveryCallOfTheAgentFails$")
		cmd := exec.CommandContext(t.Context(), words[0], words[1:]...)
		cmd.Env = append(os.Environ(), fmt.Sprint("DOUBLE_FAIL=", i))
		output, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", output)
		require.Contains(t, string(output), "computed 6 <nil>\n")
		return string(output)
	}
	run := func(t *testing.T, i injection) (outcome, callCounts) {
		path := filepath.Join(t.TempDir(), "swept.gpuprof")
		output := execute(t, i, gpuprof, "record", "-q", "-o", path, "--trace", "kernel,marker", "--profiler-api", "--")
		file, err := os.ReadFile(path)
		require.NoError(t, err)
		trace := tracetest.Read(t, bytes.NewReader(file))
		return outcomeOf(&trace, trace.Stats, nil), parseCallCounts(output)
	}

	none := injection{function: "none"}
	clean, made := run(t, none)
	require.Contains(t, clean.got, conformance.CountKernel)
	for function := range parseCallCounts(execute(t, none)).calls {
		delete(made.calls, function) // the program's own
	}
	t.Log(made.calls)
	var runs sync.WaitGroup // they mostly sleep
	for some := range slices.Chunk(made.injections(false), 4) {
		runs.Go(func() {
			for _, i := range some {
				t.Run(i.function, func(t *testing.T) {
					o, _ := run(t, i)
					o.requireHonest(t, clean, i)
				})
			}
		})
	}
	runs.Wait()
}
