//go:build cupti && linux && cgo

package trials

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/gpuprof/gpuprof/internal/capture/spool"
	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/tracefile"
)

// kernelSummary counts a trace's kernels, and has the time at which the last one ended.
type kernelSummary struct {
	tracing.Stats
	kernels, untimed int
	lastEnd          int64
}

func summariseKernels(path string) (s kernelSummary, err error) {
	file, err := os.Open(path)
	if err != nil {
		return s, err
	}
	defer file.Close() //nolint:errcheck // only read
	reader, err := tracefile.NewReader(file)
	if err != nil {
		return s, err
	}
	for {
		batch, err := reader.Next()
		if err != nil {
			s.Stats = reader.Stats()
			if errors.Is(err, io.EOF) || errors.Is(err, tracefile.ErrIncomplete) {
				err = nil
			}
			return s, err
		}
		for i := range batch.Events {
			if e := &batch.Events[i]; e.Domain == tracing.Kernel {
				s.kernels++
				s.lastEnd = max(s.lastEnd, e.End)
				if e.Start == 0 || e.End <= e.Start {
					s.untimed++
				}
			}
		}
	}
}

func residentMiB(t testing.TB) float64 {
	text, err := os.ReadFile("/proc/self/statm")
	require.NoError(t, err)
	var size, resident float64
	_, err = fmt.Sscan(string(text), &size, &resident)
	require.NoError(t, err)
	return resident * float64(os.Getpagesize()) / (1 << 20)
}

// BenchmarkSoakGraphs records 30 million kernels at once, with copies and memsets among them, and logs the
// memory on the way. The GPU's is that of all processes, so nothing else may use it.
func BenchmarkSoakGraphs(b *testing.B) {
	const nodes, replays, stages = 1000, 3000, 10
	g := mustOpenGPU(b)
	const half, transfers = 4096, 5
	memory := g.Alloc(2 * half)
	graph := g.stream.Capture(func() {
		for range transfers {
			g.launch(g.stream, nodes/transfers)
			g.stream.Zero(memory, half)
			g.Call("cuMemcpyDtoDAsync_v2", uintptr(memory+half), uintptr(memory), half, g.stream.Handle())
		}
	})
	for b.Loop() {
		file, err := os.Create(filepath.Join(b.TempDir(), "soak.gpuprof"))
		require.NoError(b, err)
		var host, device []float64
		underLibrary(file, "", func() {
			for range stages {
				g.replay(graph, replays)
				host, device = append(host, residentMiB(b)), append(device,
					float64(gputest.MemoryInUse(g.Device))/(1<<20))
			}
		})
		require.NoError(b, file.Close())
		b.Logf("MiB after every %d kernels: host %.1f, GPU %.1f", nodes*replays, host, device)
		s, err := summariseKernels(file.Name())
		require.NoError(b, err)
		// The driver may run a graph's copy within the GPU as a kernel.
		assert.Equal(b, (nodes+transfers)*replays*stages, s.kernels+int(s.Domains[tracing.Copy].Events))
		assert.EqualValues(b, transfers*replays*stages, s.Domains[tracing.Memset].Events)
		assert.Zero(b, s.untimed)
		assert.True(b, s.Lost.Complete(), "%+v", s.Stats)
		b.ReportMetric(host[stages-1]/host[0], "host-last/first")
		b.ReportMetric(device[stages-1]/device[0], "gpu-last/first")
	}
	b.ReportMetric(0, "ns/op")
}

// paces keep the GPU at work in different ways, for some milliseconds a call.
var paces = []func(*gpu) func(){
	func(g *gpu) func() {
		return func() {
			g.launch(g.stream, 1)
			time.Sleep(time.Millisecond)
		}
	},
	func(g *gpu) func() { return func() { g.launch(g.stream, 1000) } },
	func(g *gpu) func() {
		graph := g.capture(100)
		return func() { g.replay(graph, 10) }
	},
	func(g *gpu) func() {
		return func() { g.stream.Launch(g.spin, 1, 1, uint64(100*time.Microsecond)) }
	},
}

// launchUntilKilled records itself, if it is given a file. It prints its process id before its first launch.
func launchUntilKilled(pace, path string) error {
	g, err := openGPU()
	if err != nil {
		return err
	}
	step := paces[pace[0]-'0'](g)
	if path != "" {
		file, err := os.Create(path)
		must(err)
		_, err = openProfiler().Start(profiler.Config{Output: file})
		must(err)
	}
	fmt.Println(os.Getpid())
	for err == nil {
		step()
		err = g.Err()
	}
	return err
}

// What a SIGKILL is sent to.
const (
	recordsItself = iota
	underRecord
	withRecord
)

var targets = []string{
	recordsItself: "a program that records itself",
	underRecord:   "a program under record",
	withRecord:    "record and its program",
}

// killOnce kills the target at a random moment, and returns how long before that the trace ends.
func killOnce(target, pace int, command, env []string, folder string) (time.Duration, error) {
	path := filepath.Join(folder, "run.gpuprof")
	ownTrace := ""
	if target == recordsItself {
		ownTrace = path
	}
	args := slices.Concat(command[1:], []string{fmt.Sprint(pace), ownTrace})
	cmd := exec.Command(command[0], args...)
	var stderr strings.Builder
	cmd.Dir, cmd.Env, cmd.Stderr, cmd.SysProcAttr = folder, env, &stderr, &syscall.SysProcAttr{Setsid: true}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return 0, err
	}
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	var pid int
	if _, err := fmt.Fscan(bufio.NewReader(stdout), &pid); err != nil {
		return 0, errors.Join(cmd.Wait(), errors.New(stderr.String()))
	}
	began := spool.Now()
	time.Sleep(rand.N(2500 * time.Millisecond))
	killed := spool.Now()
	if target == withRecord {
		err = unix.Kill(cmd.Process.Pid, unix.SIGKILL)
	}
	_ = unix.Kill(pid, unix.SIGKILL) // it may have gone with its parent
	_ = cmd.Wait()                   // it was killed
	s, readErr := summariseKernels(path)
	if err := errors.Join(err, readErr); err != nil {
		return 0, fmt.Errorf("after %v: %w", time.Duration(killed-began), err)
	}
	if s.Lost.Complete() {
		return 0, fmt.Errorf("the trace claims to be complete: %+v", s.Stats)
	}
	return time.Duration(killed - max(began, s.lastEnd)), nil
}

// BenchmarkSoakKills sends one SIGKILL for each iteration, at a random moment, and
// reports the most time that a trace lost. Eight programs share the GPU.
func BenchmarkSoakKills(b *testing.B) {
	env, recorded := environment(b, "target"), slices.Concat(recorder(b, "run.gpuprof"), self(b))
	commands := [][]string{recordsItself: self(b), underRecord: recorded, withRecord: recorded}
	var group sync.WaitGroup
	var mu sync.Mutex
	lost, slots := map[string][]float64{}, make(chan struct{}, 8)
	for i := 0; b.Loop(); i++ {
		target, pace, folder := i%len(targets), i%len(paces), b.TempDir()
		slots <- struct{}{}
		group.Go(func() {
			defer func() { <-slots }()
			gap, err := killOnce(target, pace, commands[target], env, folder)
			mu.Lock()
			defer mu.Unlock()
			if assert.NoError(b, err, "%s, pace %d", targets[target], pace) {
				assert.Less(b, gap, time.Second, "%s, pace %d", targets[target], pace)
				lost[targets[target]] = append(lost[targets[target]], gap.Seconds()*1000)
			}
		})
	}
	group.Wait()
	for target, ms := range lost {
		b.Logf("%s, killed %d times: the median loss was %.0f ms, and the greatest %.0f", target, len(ms),
			quantile(ms, 0.5), slices.Max(ms))
	}
	b.ReportMetric(0, "ns/op")
}
