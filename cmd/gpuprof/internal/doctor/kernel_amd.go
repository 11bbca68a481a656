//go:build rocm && linux && cgo

package doctor

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
)

func amdDriver(root fs.FS) Finding {
	_, deviceErr := fs.Stat(root, "dev/kfd")
	_, moduleErr := fs.Stat(root, "sys/module/amdgpu")
	switch {
	case deviceErr != nil && moduleErr != nil:
		return found(Failed, "amdgpu is not loaded, and there is no /dev/kfd").
			withRemedy("if there is an AMD GPU, install its driver")
	case deviceErr != nil:
		return found(Failed, "amdgpu is loaded, but there is no /dev/kfd").
			withRemedy("give the container /dev/kfd and /dev/dri")
	}
	// The module that comes with Linux has no version of its own.
	if version, err := fs.ReadFile(root, "sys/module/amdgpu/version"); err == nil {
		return found(OK, "amdgpu %s", bytes.TrimSpace(version))
	}
	return found(OK, "amdgpu")
}

// amdPermission opens the device, since a container's rules can refuse what its mode allows.
func amdPermission(device string) Finding {
	file, err := os.OpenFile(device, os.O_RDWR, 0)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return found(Unknown, "there is no %s", device)
	case err != nil:
		return found(Failed, "%v", err).
			withRemedy("join the group that owns it, usually render, and log in again; give a container the device " +
				"and that group")
	}
	_ = file.Close() // nothing was written
	return found(OK, "this user can read and write %s", device)
}
