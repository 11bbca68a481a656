//go:build rocm && linux && cgo

package library

import (
	"os"
	"strings"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/gpuprof/gpuprof/internal/capture/loader"
	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/tracing"
)

// hipAddresses returns the PCI address of each of HIP's devices.
func hipAddresses(t *testing.T) (addresses []string) {
	hip, err := loader.Search{Names: []string{"libamdhip64.so.7", "libamdhip64.so.6"}}.Find()
	require.NoError(t, err)
	var count int32
	hip.Proc("hipGetDeviceCount").Call(uintptr(unsafe.Pointer(&count))) // it fails if there is none
	for ordinal := range uintptr(count) {
		text := make([]byte, 32)
		require.Zero(t, uint32(hip.Proc("hipDeviceGetPCIBusId").Call(uintptr(unsafe.Pointer(&text[0])), 32, ordinal)))
		addresses = append(addresses, unix.ByteSliceToString(text))
	}
	return addresses
}

func TestOrdinalsAreThoseOfTheRealHIP(t *testing.T) {
	for _, c := range []struct {
		variables string
		count     int
	}{
		{"HIP_VISIBLE_DEVICES=0,1", 2},
		{"HIP_VISIBLE_DEVICES=1", 1},
		{"HIP_VISIBLE_DEVICES=1,1,0", 2},
		{"HIP_VISIBLE_DEVICES=1,7,0 CUDA_VISIBLE_DEVICES=0", 1},
		{"CUDA_VISIBLE_DEVICES=GPU-a1b2c3d4e5f601,0", 2},
		{"CUDA_VISIBLE_DEVICES=-1", 0},
		{"ROCR_VISIBLE_DEVICES=GPU-A1B2C3D4E5F60100,0", 2},
		{"ROCR_VISIBLE_DEVICES=1,1,0", 1},
		{"ROCR_VISIBLE_DEVICES=1,0 HIP_VISIBLE_DEVICES=1", 1},
		{"GPU_DEVICE_ORDINAL=1", 2},
	} {
		t.Run(c.variables, func(t *testing.T) {
			for variable := range strings.FieldsSeq(c.variables) {
				name, value, _ := strings.Cut(variable, "=")
				t.Setenv(name, value)
			}
			gputest.EachHIP(t, func(t *testing.T) {
				var ours []string
				for i, g := range visibleToHIP([]GPU{
					{Device: tracing.Device{UUID: "GPU-a1b2c3d4e5f60000", PCIAddress: "0000:05:00.0"}},
					{Device: tracing.Device{UUID: "GPU-a1b2c3d4e5f60100", PCIAddress: "0000:06:00.0"}},
				}, os.Getenv) {
					assert.EqualValues(t, i, g.Ordinal)
					ours = append(ours, g.PCIAddress)
				}
				assert.Len(t, ours, c.count)
				assert.Equal(t, hipAddresses(t), ours)
			})
		})
	}
}
