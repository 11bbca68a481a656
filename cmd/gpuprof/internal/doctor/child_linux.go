package doctor

import (
	"os/exec"
	"syscall"
)

// isolate makes cancelling cmd kill what it has started too.
func isolate(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}

func keepFromChildren(descriptor int) { syscall.CloseOnExec(descriptor) }
