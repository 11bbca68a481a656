//go:build cupti && linux && cgo

package trials

import (
	"embed"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/test/conformance"
	"github.com/gpuprof/gpuprof/tracing"
)

// The default is 7 because Nsight Compute 2025.3's nsys crashes the Go worker in a graph launch of the eighth round.
var roundsFlag = flag.Int("rounds", 7, "rounds for each iteration, which starts the programs afresh")

// A comparison of two close figures needs many rounds, and so few turns in each.
var (
	workloadsFlag = flag.String("workloads", "", "run only the PyTorch workloads that match this `regexp`")
	withoutFlag   = flag.String("without", "^$", "leave out the programs with a set-up that matches this `regexp`")
)

// others are the further set-ups that the flag -also gives, such as another build of gpuprof.
var others = map[string][]string{}

func init() {
	flag.Func("also", "`NAME=COMMAND` of another profiler, to put before the workers' commands", func(s string) error {
		name, command, _ := strings.Cut(s, "=")
		others[name] = strings.Fields(command)
		return nil
	})
}

//go:embed testdata/worker.py testdata/worker.cu
var workerSources embed.FS

// workerFile returns the path of a copy of a worker's source.
func workerFile(t testing.TB, name string) string {
	folder := t.TempDir()
	require.NoError(t, os.CopyFS(folder, workerSources))
	return filepath.Join(folder, "testdata", name)
}

func self(t testing.TB) []string {
	path, err := os.Executable()
	require.NoError(t, err)
	return []string{path}
}

// singleSetup is a worker that runs only one set-up.
func singleSetup(command []string, setup, mode string, env ...string) program {
	return program{command, env, map[string]string{setup: mode}}
}

// externalProfilers are the set-ups that need no change to the program, and the one with no profiler.
func externalProfilers(t testing.TB, command []string) []program {
	programs := append(nsight(t, command),
		singleSetup(command, alone, ""),
		singleSetup(slices.Concat(recorder(t, "run.gpuprof"), command), "gpuprof record", ""),
		singleSetup(slices.Concat(recorder(t, "run.gpuprof", "--stacks=none"), command),
			"gpuprof record, no stacks", ""),
		singleSetup(slices.Concat(server(t), command), "gpuprof serve, before a request", ""))
	for name, profiler := range others {
		programs = append(programs, singleSetup(slices.Concat(profiler, command), name, ""))
	}
	return programs
}

// nsight returns the set-up of Nsight Systems, or none if that is not installed.
func nsight(t testing.TB, command []string) []program {
	nsys, err := filepath.Glob("/opt/nvidia/nsight-compute/*/host/target-linux-*/nsys")
	require.NoError(t, err)
	if path, err := exec.LookPath("nsys"); err == nil {
		nsys = []string{path}
	}
	if len(nsys) == 0 {
		t.Log("Nsight Systems is left out: there is no nsys")
		return nil
	}
	flags := strings.Fields("profile --trace=cuda --cuda-graph-trace=node --sample=none --cpuctxsw=none -o run")
	return []program{singleSetup(slices.Concat(nsys[:1], flags, command), "Nsight Systems", "")}
}

// inProcessProfilers is the Go worker, which switches between its set-ups itself.
func inProcessProfilers(t testing.TB) program {
	return program{command: self(t), setups: map[string]string{
		floor: "floor", "gpuprof library": "library", "CUPTI attached and idle": "idle", "After Stop": "stopped",
	}}
}

// allAtOnce is for workers whose workloads are so short that they share a turn.
var allAtOnce = []string{""}

func compare(b *testing.B, workloads []string, programs ...program) {
	without := regexp.MustCompile(*withoutFlag)
	programs = slices.DeleteFunc(programs, func(p program) bool {
		return slices.ContainsFunc(slices.Collect(maps.Keys(p.setups)), without.MatchString)
	})
	var rounds []round
	for b.Loop() {
		rounds = append(rounds, runRounds(b, programs, workloads, *roundsFlag)...)
		fmt.Print(tabulate(rounds)) // each time, so that a run that is cut short still has figures
	}
	b.ReportMetric(0, "ns/op")
}

// BenchmarkGo compares the profilers that a Go program can have.
func BenchmarkGo(b *testing.B) {
	gputest.NeedGPU(b)
	compare(b, allAtOnce, append(externalProfilers(b, self(b)), inProcessProfilers(b))...)
}

// BenchmarkCUDA compares those that a C++ program can have.
func BenchmarkCUDA(b *testing.B) {
	gputest.NeedGPU(b)
	worker := []string{filepath.Join(b.TempDir(), "worker")}
	nvcc := exec.Command("nvcc", "-O2", "-std=c++20", "-arch=native", "-o", worker[0], workerFile(b, "worker.cu"))
	output, err := nvcc.CombinedOutput()
	require.NoError(b, err, "%s", output)
	cupti := "TRIALS_CUPTI=" + openProfiler().Info().Library
	compare(b, allAtOnce, append(externalProfilers(b, worker), singleSetup(worker, floor, "floor", cupti))...)
}

// BenchmarkPyTorch compares those that a Python program can have.
func BenchmarkPyTorch(b *testing.B) {
	gputest.NeedGPU(b)
	python := []string{"python3", workerFile(b, "worker.py")}
	programs := append(externalProfilers(b, python),
		singleSetup(python, floor, "floor"),
		singleSetup(python, "torch.profiler", "torch"),
		singleSetup(python, "torch.profiler with stacks", "torch with stacks"),
		singleSetup(python, "Proton", "proton"))
	workloads := []string{"PyTorch launch", "PyTorch graph node", "Llama step", "One item()", "Transformer step"}
	chosen := regexp.MustCompile(*workloadsFlag)
	workloads = slices.DeleteFunc(workloads, func(name string) bool { return !chosen.MatchString(name) })
	compare(b, workloads, programs...)
}

// BenchmarkBelowTheFloor measures CUPTI 13.2's cheaper modes: short records and whole graphs.
func BenchmarkBelowTheFloor(b *testing.B) {
	gputest.NeedGPU(b)
	library := gputest.Env132(b)
	shortRecords := slices.Concat(library, []string{gputest.ShortVariable + "=1"})
	programs := append(nsight(b, self(b)),
		singleSetup(self(b), alone, ""),
		program{self(b), library, map[string]string{floor: "floor", "gpuprof library": "library"}},
		singleSetup(self(b), "gpuprof, whole graphs", "whole graphs", library...),
		singleSetup(self(b), "gpuprof, short records", "library", shortRecords...))
	compare(b, allAtOnce, programs...)
}

func mustOpenGPU(t testing.TB) *gpu {
	gputest.NeedGPU(t)
	t.Setenv("TRIALS_FLOOR", gputest.Build(t, "floor", "libfloor.so", "-ldl"))
	g, err := openGPU()
	require.NoError(t, err)
	t.Cleanup(func() {
		g.stream.Close()
		require.NoError(t, g.Err())
	})
	return g
}

// BenchmarkStop reports the time that Stop takes after a million launches, and the
// trace's size.
func BenchmarkStop(b *testing.B) {
	for name, threads := range map[string]int{"1 thread": 1, "8 threads": 8} {
		b.Run(name, func(b *testing.B) {
			g := mustOpenGPU(b)
			var stops, sizes []float64
			for b.Loop() {
				var size int
				var worked time.Time
				stats := underLibrary(counting(&size), "", func() {
					g.timeLaunches(threads, 1_000_000)
					worked = time.Now()
				})
				stops = append(stops, time.Since(worked).Seconds()*1000)
				sizes = append(sizes, float64(size)/float64(stats.Domains[tracing.Kernel].Events))
			}
			b.ReportMetric(slices.Max(stops), "longest-stop-ms")
			b.ReportMetric(slices.Max(sizes), "B/launch")
			b.ReportMetric(0, "ns/op")
		})
	}
}

func counting(size *int) io.Writer {
	return conformance.WriterFunc(func(p []byte) (int, error) {
		*size += len(p)
		return len(p), nil
	})
}

func TestEverySetUpGetsItsTurns(t *testing.T) {
	if testing.Short() {
		t.Skip("skipped: not short")
	}
	programs := []program{singleSetup(self(t), alone, ""), singleSetup(self(t), floor, "floor")}
	rounds := runRounds(t, programs, allAtOnce, 2)
	table := tabulate(rounds)
	assert.Equal(t, 3, strings.Count(table, "| "+floor+" | 2 |"), table)
}

func TestTimesAreComparedWithinARound(t *testing.T) {
	table := tabulate([]round{
		{alone: {"work": 100}, floor: {"work": 200}, "ours": {"work": 220}, "Proton": {"work": 340}},
		{alone: {"work": 1000}, floor: {"work": 1000}, "ours": {"work": 1200}, "Proton": {"work": 1900}},
		{alone: {"work": 10}, floor: {"work": 20}, "ours": {"work": 60}, "Proton": {"work": 20}},
		{alone: {"work": 10}, floor: {"work": 20}, "ours": nil},
	})
	const row = "| ours | 3 | 220 | 120 (120 to 200) | 2.200 (2.200 to 6.000) | 1.200 (1.200 to 3.000) | 0.50 |"
	assert.Contains(t, table, row)
}

func TestAPeerThatAddsNothingGivesNoRatio(t *testing.T) {
	table := tabulate([]round{
		{alone: {"work": 100}, floor: {"work": 100}, "ours": {"work": 120}, "Proton": {"work": 90}},
	})
	assert.Contains(t, table, "| 1.200 (1.200 to 1.200) |  |\n")
}
