//go:build rocm && linux && cgo

package gputest

import (
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/capture/loader"
	"github.com/gpuprof/gpuprof/internal/workload/driver"
)

// ROCTx is the ROCTx of rocprofiler-sdk. It needs no GPU, and does not start HIP.
type ROCTx struct{ mark, push, pop loader.Proc }

// OpenROCTx loads the library.
func OpenROCTx(t testing.TB) ROCTx {
	t.Helper()
	library, err := loader.Search{
		Names:  []string{"librocprofiler-sdk-roctx.so.1", "librocprofiler-sdk-roctx.so.0"},
		Before: []string{"$ROCM_PATH/lib"}, After: []string{"/opt/rocm/lib"},
	}.Find()
	require.NoError(t, err)
	return ROCTx{library.Proc("roctxMarkA"), library.Proc("roctxRangePushA"), library.Proc("roctxRangePop")}
}

// Mark names an instant.
func (r ROCTx) Mark(name string) { r.mark.Call(uintptr(driver.CString(name))) }

// Push opens a range on the calling thread, to which the goroutine must be tied.
func (r ROCTx) Push(name string) { r.push.Call(uintptr(driver.CString(name))) }

// Pop closes the thread's innermost range.
func (r ROCTx) Pop() { r.pop.Call() }

// HIPTicks returns a function that gives the argument with which the kernel spin runs for a duration.
func HIPTicks(d *driver.Device) func(time.Duration) uint64 {
	const wallClockRate = 10017
	var kilohertz int32
	d.Call("hipDeviceGetAttribute", uintptr(unsafe.Pointer(&kilohertz)), wallClockRate, d.Target)
	return func(duration time.Duration) uint64 { return uint64(duration.Microseconds()) * uint64(kilohertz) / 1000 }
}
