//go:build rocm && linux && cgo

package hip

import (
	"github.com/gpuprof/gpuprof/internal/capture/loader"
	"github.com/gpuprof/gpuprof/internal/workload/driver"
)

// Markers is the ROCTx of rocprofiler-sdk. It needs no GPU, and does not start
// HIP.
type Markers struct{ mark, push, pop loader.Proc }

// OpenMarkers loads ROCTx.
func OpenMarkers() (Markers, error) {
	roctx, err := find("librocprofiler-sdk-roctx.so.1", "librocprofiler-sdk-roctx.so.0")
	if err != nil {
		return Markers{}, err
	}
	return Markers{roctx.Proc("roctxMarkA"), roctx.Proc("roctxRangePushA"), roctx.Proc("roctxRangePop")}, nil
}

// Mark names an instant.
func (m Markers) Mark(name string) { m.mark.Call(uintptr(driver.CString(name))) }

// Push opens a range on the calling thread, to which the goroutine must be tied.
func (m Markers) Push(name string) { m.push.Call(uintptr(driver.CString(name))) }

// Pop closes the thread's innermost range.
func (m Markers) Pop() { m.pop.Call() }
