//go:build cupti && linux && cgo

package clients

import (
	"context"
	"fmt"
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
)

const (
	// timeLimit bounds every process, and only a hang uses it up.
	timeLimit = 150 * time.Second
	// timeToEnd is what a process gets between SIGTERM and SIGKILL.
	timeToEnd = 5 * time.Second
	traceName = "run.gpuprof"
)

// process is a command that has ended.
type process struct {
	// folder was its working folder. It holds the files stdout and stderr.
	folder         string
	stdout, stderr string
	succeeded      bool
	took           time.Duration
}

func withTimeLimit(t testing.TB) (context.Context, context.CancelFunc) {
	return context.WithTimeout(t.Context(), timeLimit)
}

// run runs a command, with env added, in a folder of the given name. If the command
// fails so does the test, but it goes on. Any goroutine may call run.
func run(t testing.TB, name string, command []string, env ...string) process {
	t.Helper()
	var p process
	if keep := os.Getenv(keepVariable); keep != "" {
		p.folder = filepath.Join(keep, t.Name(), name)
	} else {
		p.folder = filepath.Join(t.TempDir(), name)
	}
	// With caches of its own, a process compiles its kernels itself.
	caches := t.TempDir()
	env = slices.Concat(os.Environ(), []string{
		"CUPY_CACHE_DIR=" + filepath.Join(caches, "cupy"),
		"TORCHINDUCTOR_CACHE_DIR=" + filepath.Join(caches, "inductor"),
		"TRITON_CACHE_DIR=" + filepath.Join(sharedFolder, "triton"),
		"PYTHONUNBUFFERED=1",
		"PYTHONFAULTHANDLER=1",
		"OMP_NUM_THREADS=1", // many programs run at once
	}, env)

	ctx, cancel := withTimeLimit(t)
	defer cancel()
	began := time.Now()
	err := execute(ctx, p.folder, command, env)
	p.took, p.succeeded = time.Since(began), err == nil
	p.stdout, p.stderr = p.read("stdout"), p.read("stderr")
	if err != nil {
		t.Errorf("%s: %v\n%q\n%s", name, err, command, p.output())
	}
	return p
}

// execute sends the command's output to files, so that no descendant can hold it up by keeping a pipe open.
func execute(ctx context.Context, folder string, command, env []string) error {
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	var streams []*os.File
	for _, name := range []string{"stdout", "stderr"} {
		file, err := os.Create(filepath.Join(folder, name))
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }() // only the command writes to it
		streams = append(streams, file)
	}
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Dir, cmd.Env = folder, env
	cmd.Stdout, cmd.Stderr = streams[0], streams[1]
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	// SIGTERM lets gpuprof finish its trace, and torchrun end its workers.
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = timeToEnd

	err := cmd.Run()
	if err != nil && ctx.Err() != nil && cmd.Process != nil {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // the whole group may have ended already
		return fmt.Errorf("stopped at its time limit: %w", err)
	}
	return err
}

func (p process) read(name string) string {
	text, err := os.ReadFile(filepath.Join(p.folder, name))
	if err != nil {
		return err.Error()
	}
	return string(text)
}

func (p process) output() string {
	return fmt.Sprintf("--- stdout\n%s--- stderr\n%s", shorten(p.stdout), shorten(p.stderr))
}

// shorten keeps both ends of a long text: Go names the cause of a crash first, and Python last.
func shorten(text string) string {
	const kept = 1200
	if len(text) <= 2*kept {
		return text
	}
	return text[:kept] + "\n[...]\n" + text[len(text)-kept:]
}

// printed returns the rest of the first line of output that starts with a label, or nothing.
func (p process) printed(label string) string {
	for line := range strings.Lines(p.stdout) {
		if rest, found := strings.CutPrefix(line, label+" "); found {
			return strings.TrimSpace(rest)
		}
	}
	return ""
}

// recording is a command that ran under gpuprof record.
type recording struct {
	process
	trace
}

// record runs a command under gpuprof record with the given flags.
func record(t testing.TB, name string, command []string, flags ...string) recording {
	t.Helper()
	return readRecording(t, name, run(t, name, recorded(t, command, flags...)))
}

// recorded is the command line that records a command.
func recorded(t testing.TB, command []string, flags ...string) []string {
	t.Helper()
	gpuprof := needBuilt(t, commandVariable)
	return slices.Concat([]string{gpuprof, "record", "--force", "-o", traceName}, flags, []string{"--"}, command)
}

// readRecording reads a process's trace. If the test fails, it logs what the trace holds.
func readRecording(t testing.TB, name string, p process) recording {
	t.Helper()
	tr, err := readTrace(filepath.Join(p.folder, traceName))
	assert.NoError(t, err, "%s: read the trace", name)
	t.Logf("%s: %d kernels in %.1f s; lost %+v", name, len(tr.kernels()), p.took.Seconds(), tr.Lost)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("%s:\n%s", name, tr.summary())
		}
		if t.Failed() && p.succeeded {
			t.Logf("%s:\n%s", name, p.output())
		}
	})
	return recording{p, tr}
}

// recordAndCompare records a command, and checks that it prints the same result as it does unrecorded.
func recordAndCompare(t testing.TB, command []string, env ...string) recording {
	t.Helper()
	withGpuprof := recorded(t, command)
	var alone process
	var group sync.WaitGroup
	group.Go(func() { alone = run(t, "unrecorded", command, env...) })
	p := run(t, "recorded", withGpuprof, env...)
	group.Wait()

	assert.NotEmpty(t, alone.printed("result"), "the unrecorded program's result")
	assert.Equal(t, alone.printed("result"), p.printed("result"), "recording changed the result")
	return readRecording(t, "recorded", p)
}
