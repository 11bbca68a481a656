//go:build rocm && linux && cgo

package doctor

import (
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/power"
	"github.com/gpuprof/gpuprof/tracing"
)

func TestAMDDriver(t *testing.T) {
	version := &fstest.MapFile{Data: []byte("6.12.12\n")}
	assert.Contains(t, amdDriver(fstest.MapFS{}).Remedy, "install")
	assert.Contains(t, amdDriver(fstest.MapFS{"sys/module/amdgpu/version": version}).Remedy, "container")
	assert.Equal(t, found(OK, "amdgpu"), amdDriver(fstest.MapFS{"dev/kfd": {}}))
	assert.Equal(t, found(OK, "amdgpu 6.12.12"),
		amdDriver(fstest.MapFS{"dev/kfd": {}, "sys/module/amdgpu/version": version}))
}

func TestAMDPermission(t *testing.T) {
	device := filepath.Join(t.TempDir(), "kfd")
	assert.Equal(t, Unknown, amdPermission(device).Status)
	require.NoError(t, os.WriteFile(device, nil, 0o600))
	assert.Equal(t, OK, amdPermission(device).Status)

	refused := amdPermission(filepath.Dir(device)) // not even root can write to a folder
	assert.Equal(t, Failed, refused.Status)
	assert.Contains(t, refused.Remedy, "render")
}

func TestAMDPower(t *testing.T) {
	original := power.PCIDevices
	t.Cleanup(func() { power.PCIDevices = original })
	power.PCIDevices = fstest.MapFS{
		"saving/power_dpm_force_performance_level": {Data: []byte("auto\n")},
		"stable/power_dpm_force_performance_level": {Data: []byte("profile_standard\n")},
	}
	instinct := tracing.Device{Architecture: "gfx942", PCIAddress: "saving"}
	stable := tracing.Device{Ordinal: 1, Architecture: "gfx1100", PCIAddress: "stable"}
	saving := tracing.Device{Ordinal: 2, Architecture: "gfx1201", PCIAddress: "saving"}
	unread := tracing.Device{Ordinal: 3, Architecture: "gfx1151", PCIAddress: "absent"}
	assert.Equal(t, found(OK, "0: gfx942 counts at any level\n1: profile_standard"),
		amdPower([]tracing.Device{instinct, stable}))
	assert.Equal(t, Unknown, amdPower([]tracing.Device{stable, unread}).Status)

	f := amdPower([]tracing.Device{saving, unread})
	assert.Equal(t, Warning, f.Status)
	assert.Contains(t, f.Detail, "2: auto, at which many counters read zero")
	assert.Contains(t, f.Remedy, "--perf-level stable_std")
}
