//go:build rocm && linux && cgo

package doctor

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/gpuprof/gpuprof/internal/power"
	"github.com/gpuprof/gpuprof/tracing"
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

// amdPower gives at worst a warning, since only counters depend on the power level.
func amdPower(devices []tracing.Device) Finding {
	f := Finding{Status: OK}
	var lines []string
	for _, d := range devices {
		if !power.NeedsStable(d.Architecture) {
			lines = append(lines, fmt.Sprintf("%d: %s counts at any level", d.Ordinal, d.Architecture))
			continue
		}
		level, stable, err := power.Level(d)
		switch {
		case err != nil:
			level = fmt.Sprintf("counters need stable_std, and the level cannot be read: %v", err)
			if f.Status == OK {
				f.Status = Unknown
			}
		case !stable:
			level += ", at which many counters read zero, so gpuprof refuses to count"
			f.Status, f.Remedy = Warning, "to count, "+power.Remedy
		}
		lines = append(lines, fmt.Sprintf("%d: %s", d.Ordinal, level))
	}
	f.Detail = strings.Join(lines, "\n")
	return f
}
