//go:build rocm && linux && cgo

package doctor

import (
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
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
