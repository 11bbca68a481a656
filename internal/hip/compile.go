//go:build rocm && linux && cgo

package hip

import (
	"bytes"
	_ "embed"
	"fmt"
	"unsafe"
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
	err = rtc.call("hiprtcCreateProgram", uintptr(unsafe.Pointer(&program)), uintptr(cString(kernels)), uintptr(cString("kernels.hip")), 0, 0, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rtc.call("hiprtcDestroyProgram", uintptr(unsafe.Pointer(&program))) }()

	if err := rtc.call("hiprtcCompileProgram", program, 0, 0); err != nil {
		return nil, fmt.Errorf("%w: %s", err, compilerLog(rtc, program))
	}
	if err := rtc.call("hiprtcGetCodeSize", program, uintptr(unsafe.Pointer(&size))); err != nil {
		return nil, err
	}
	code := make([]byte, size)
	return code, rtc.call("hiprtcGetCode", program, uintptr(unsafe.Pointer(unsafe.SliceData(code))))
}

func compilerLog(rtc *library, program uintptr) []byte {
	var size uintptr
	if rtc.call("hiprtcGetProgramLogSize", program, uintptr(unsafe.Pointer(&size))) != nil {
		return nil
	}
	log := make([]byte, size+1)
	if rtc.call("hiprtcGetProgramLog", program, uintptr(unsafe.Pointer(&log[0]))) != nil {
		return nil
	}
	return bytes.TrimRight(log, "\x00")
}
