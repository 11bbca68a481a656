//go:build !linux

package doctor

import "os/exec"

// Only Linux has backends, so no check runs elsewhere.

func isolate(*exec.Cmd)    {}
func keepFromChildren(int) {}
