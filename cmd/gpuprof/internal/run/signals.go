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

// gpuprof must pass on a signal that was sent to it alone, but not one that was sent to the whole
// process group, which the command has had already. A signal does not say which it was. So a second
// process in the group, the monitor, reports the signals that reach it.

const (
	// The monitor's name is not gpuprof's, so that "pkill gpuprof" does not look like a signal to the group.
	monitorName = "(signal monitor)"
	// The C library and Go keep the real-time signals below this for themselves.
	firstRealTime = syscall.Signal(35)
	// gpuprof sends the barrier to the monitor, which reports it after every signal that came before.
	barrier = syscall.Signal(64)
	// deliveryTime is how long a sender may take to signal a job's processes one by one.
	deliveryTime = 20 * time.Millisecond
)

// signalMonitor is gpuprof's end of the monitor. It is nil if the monitor could not start, and every
// signal then counts as sent to gpuprof alone.
type signalMonitor struct {
	cmd      *exec.Cmd
	reports  *os.File // has one byte for each signal
	reported [barrier + 1]bool
}

func init() {
	if len(os.Args) == 1 && os.Args[0] == monitorName {
		runMonitor()
	}
}

// runMonitor is the monitor's main function. It exits when its standard input ends, as that does
// when gpuprof dies.
func runMonitor() {
	signals := make(chan os.Signal, 64)
	signal.Notify(signals, append(forwarded(), barrier)...)
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(0)
	}()
	report := func(s syscall.Signal) {
		_, _ = os.Stdout.Write([]byte{byte(s)}) // it fails only if gpuprof has gone
	}
	report(barrier) // to say that it is ready
	for s := range signals {
		report(s.(syscall.Signal))
	}
}

func startMonitor() *signalMonitor {
	reports, out, err := os.Pipe()
	if err != nil {
		return nil
	}
	cmd := &exec.Cmd{Path: "/proc/self/exe", Args: []string{monitorName}, Stdout: out}
	_, err = cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	_ = out.Close() // the monitor has its own copy
	if err != nil {
		return nil
	}
	m := &signalMonitor{cmd: cmd, reports: reports}
	m.readToBarrier()
	return m
}

func (m *signalMonitor) readToBarrier() {
	_ = m.reports.SetReadDeadline(time.Now().Add(time.Second)) // a pipe has deadlines
	for report := make([]byte, 1); syscall.Signal(report[0]) != barrier; {
		if _, err := m.reports.Read(report); err != nil {
			return
		}
		m.reported[min(syscall.Signal(report[0]), barrier)] = true
	}
}

// sentToGroup reports whether a signal that gpuprof has just had reached the monitor too.
func (m *signalMonitor) sentToGroup(s syscall.Signal) bool {
	if m == nil {
		return false
	}
	if !m.reported[s] {
		time.Sleep(deliveryTime)
		if err := m.cmd.Process.Signal(barrier); err == nil {
			m.readToBarrier()
		}
	}
	reported := m.reported[s]
	m.reported[s] = false
	return reported
}

func (m *signalMonitor) is(pid int) bool { return m != nil && m.cmd.Process.Pid == pid }

func (m *signalMonitor) stop() {
	if m != nil {
		_ = m.cmd.Process.Kill() // it may have ended already
		_ = m.cmd.Wait()         // which reports that it was killed
	}
}
