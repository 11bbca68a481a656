//go:build cupti && linux && cgo

package cudatest

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

const (
	traceName = "run.gpuprof"
	// timeout bounds every wait, and only a hang reaches it.
	timeout = 80 * time.Second
	success = "exit status 0"
)

// process is a command in a folder and a session of its own. Its streams go to
// files, which descendants can go on writing once it has ended.
type process struct {
	*exec.Cmd
	t       testing.TB
	streams string
	input   *os.File
	ended   chan struct{}
}

// recorded is the command line that records a command.
func recorded(t testing.TB, command []string, flags ...string) []string {
	return slices.Concat([]string{gpuprof(t), "record"}, flags, []string{"--"}, command)
}

// prepare makes a process that the caller may adjust before it starts.
func prepare(t testing.TB, command []string, env ...string) *process {
	t.Helper()
	p := &process{t: t, streams: t.TempDir(), ended: make(chan struct{})}
	p.Cmd = exec.Command(command[0], command[1:]...)
	p.Dir, p.Env = t.TempDir(), slices.Concat(environment(t), env)
	p.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	p.Stdout, p.Stderr = p.create("stdout"), p.create("stderr")
	// StdinPipe's would close when the process ends, and release its descendants.
	stdin, input, err := os.Pipe()
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, stdin.Close()) })
	p.Stdin, p.input = stdin, input
	return p
}

func (p *process) create(name string) *os.File {
	file, err := os.OpenFile(filepath.Join(p.streams, name), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	require.NoError(p.t, err)
	p.t.Cleanup(func() { require.NoError(p.t, file.Close()) })
	return file
}

func (p *process) start() *process {
	p.t.Helper()
	require.NoError(p.t, p.Start())
	go func() {
		defer close(p.ended)
		_ = p.Wait() // ProcessState has the outcome
	}()
	p.t.Cleanup(func() {
		p.release()
		if p.t.Failed() {
			p.explain()
			_ = unix.Kill(-p.Process.Pid, unix.SIGKILL) // there may be nobody left
		}
	})
	return p
}

// explain logs all that is known, since a GPU may not be at hand for another run.
func (p *process) explain() {
	p.t.Logf("%q\n--- stdout\n%s--- stderr\n%s", p.Args, p.stdout(), p.stderr())
	if _, err := os.Stat(p.tracePath()); err == nil {
		ctx, cancel := context.WithTimeout(context.Background(), timeout)
		defer cancel()
		report, err := exec.CommandContext(ctx, gpuprof(p.t), "report", "--format", "json",
			p.tracePath()).CombinedOutput()
		p.t.Logf("--- report (error: %v)\n%.6000s", err, strings.Join(strings.Fields(string(report)), " "))
	}
}

// release ends the standard input, for which the host's step "await" waits.
func (p *process) release() { _ = p.input.Close() } // closing it twice does no harm

// wait returns how the process ended, as os.ProcessState puts it.
func (p *process) wait() string {
	p.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(timeout):
		require.FailNow(p.t, "the process hangs")
	}
	return strings.TrimSuffix(p.ProcessState.String(), " (core dumped)")
}

// finish lets the process end, and requires that it succeeds.
func (p *process) finish() *process {
	p.t.Helper()
	p.release()
	require.Equal(p.t, success, p.wait())
	return p
}

// start starts a command, with env added.
func start(t testing.TB, command []string, env ...string) *process {
	t.Helper()
	return prepare(t, command, env...).start()
}

// record records a command that must succeed.
func record(t testing.TB, command []string, flags ...string) *process {
	t.Helper()
	return start(t, recorded(t, command, flags...)).finish()
}

func (p *process) read(name string) string {
	text, err := os.ReadFile(filepath.Join(p.streams, name))
	require.NoError(p.t, err)
	return string(text)
}

func (p *process) stdout() string    { return p.read("stdout") }
func (p *process) stderr() string    { return p.read("stderr") }
func (p *process) tracePath() string { return filepath.Join(p.Dir, traceName) }

func (p *process) await(what string, done func() bool) {
	p.t.Helper()
	for deadline := time.Now().Add(timeout); !done(); time.Sleep(10 * time.Millisecond) {
		require.True(p.t, time.Now().Before(deadline), "timed out waiting for %s", what)
		require.NotContains(p.t, p.stderr(), "host failed", "while waiting for %s", what)
	}
}

func (p *process) awaitOutput(text string) {
	p.t.Helper()
	p.await(strconv.Quote(text), func() bool { return strings.Contains(p.stdout(), text) })
}

// printed returns the word that follows a label on the standard output.
func (p *process) printed(label string) string {
	p.t.Helper()
	match := regexp.MustCompile(`(?m)^` + label + `\s+(\S+)`).FindStringSubmatch(p.stdout())
	require.NotNil(p.t, match, "the program did not print %q", label)
	return match[1]
}

func (p *process) number(label string) float64 {
	p.t.Helper()
	value, err := strconv.ParseFloat(p.printed(label), 64)
	require.NoError(p.t, err)
	return value
}

func killedBy(signal syscall.Signal) string { return "signal: " + signal.String() }

// now is the time on the clock of traces, and of the host's step "clock".
func now(t testing.TB) time.Duration {
	var clock unix.Timespec
	require.NoError(t, unix.ClockGettime(unix.CLOCK_BOOTTIME, &clock))
	return time.Duration(clock.Nano())
}
