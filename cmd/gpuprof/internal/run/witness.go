//go:build (cupti || rocm) && linux && cgo

package run

import (
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"
)

const (
	// Its name is not gpuprof's, so that pkill does not look like a signal to the group.
	witnessName = "(signal witness)"
	// The C library and Go keep the real-time signals below this for themselves.
	firstRealTime = syscall.Signal(35)
	// The witness reports the barrier after every signal that came before it.
	barrier = syscall.Signal(64)
	// spread is how long a sender may take to go through a job's processes.
	spread = 20 * time.Millisecond
)

// witness is a second process in the group, which reports the signals that it gets.
// Nothing else tells a signal for gpuprof alone, which the command needs passed on,
// from one for the whole group, which it has had already. Nil is a witness of nothing.
type witness struct {
	cmd     *exec.Cmd
	reports *os.File
	heard   [barrier + 1]bool
}

func init() {
	if len(os.Args) == 1 && os.Args[0] == witnessName {
		testify()
	}
}

// testify runs until its standard input ends, as it does when gpuprof dies.
func testify() {
	signals := make(chan os.Signal, 64)
	signal.Notify(signals, append(forwarded(), barrier)...)
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(0)
	}()
	for s := os.Signal(barrier); ; s = <-signals {
		_, _ = os.Stdout.Write([]byte{byte(s.(syscall.Signal))}) // it fails only if gpuprof has gone
	}
}

func startWitness() *witness {
	reports, out, err := os.Pipe()
	if err != nil {
		return nil
	}
	w := &witness{cmd: &exec.Cmd{Path: "/proc/self/exe", Args: []string{witnessName}, Stdout: out}, reports: reports}
	if _, err = w.cmd.StdinPipe(); err == nil {
		err = w.cmd.Start()
	}
	if _ = out.Close(); err != nil {
		return nil
	}
	w.readToBarrier()
	return w
}

func (w *witness) readToBarrier() {
	_ = w.reports.SetReadDeadline(time.Now().Add(time.Second)) // a pipe has deadlines
	for report := make([]byte, 1); syscall.Signal(report[0]) != barrier; {
		if _, err := w.reports.Read(report); err != nil {
			return
		}
		w.heard[min(syscall.Signal(report[0]), barrier)] = true
	}
}

// got reports whether the witness too has had a signal that gpuprof just had.
func (w *witness) got(s syscall.Signal) bool {
	if w == nil {
		return false
	}
	if !w.heard[s] {
		time.Sleep(spread)
		if w.cmd.Process.Signal(barrier) == nil {
			w.readToBarrier()
		}
	}
	got := w.heard[s]
	w.heard[s] = false
	return got
}

func (w *witness) is(pid int) bool { return w != nil && w.cmd.Process.Pid == pid }

func (w *witness) stop() {
	if w != nil {
		_, _ = w.cmd.Process.Kill(), w.cmd.Wait()
	}
}
