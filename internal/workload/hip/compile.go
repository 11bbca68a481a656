//go:build rocm && linux && cgo

package hip

import (
	"bytes"
	_ "embed"
	"fmt"
	"unsafe"

	"github.com/gpuprof/gpuprof/internal/workload/driver"
)

//go:embed kernels.hip
var kernels string

// compile returns the kernels' code object for the calling thread's device.
func compile() ([]byte, error) {
	rtc, err := find("libhiprtc.so.7", "libhiprtc.so.6", "libhiprtc.so")
	if err != nil {
		return nil, err
	}
	var program, size uintptr
	err = rtc.Call("hiprtcCreateProgram", uintptr(unsafe.Pointer(&program)), uintptr(driver.CString(kernels)),
		uintptr(driver.CString("kernels.hip")), 0, 0, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rtc.Call("hiprtcDestroyProgram", uintptr(unsafe.Pointer(&program))) }()

	if err := rtc.Call("hiprtcCompileProgram", program, 0, 0); err != nil {
		return nil, fmt.Errorf("%w: %s", err, compilerLog(rtc, program))
	}
	if err := rtc.Call("hiprtcGetCodeSize", program, uintptr(unsafe.Pointer(&size))); err != nil {
		return nil, err
	}
	code := make([]byte, size)
	return code, rtc.Call("hiprtcGetCode", program, uintptr(unsafe.Pointer(unsafe.SliceData(code))))
}

func compilerLog(rtc *driver.Library, program uintptr) []byte {
	var size uintptr
	if rtc.Call("hiprtcGetProgramLogSize", program, uintptr(unsafe.Pointer(&size))) != nil {
		return nil
	}
	log := make([]byte, size+1)
	if rtc.Call("hiprtcGetProgramLog", program, uintptr(unsafe.Pointer(&log[0]))) != nil {
		return nil
	}
	return bytes.TrimRight(log, "\x00")
}
