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
	var program uintptr
	err = rtc.Call("hiprtcCreateProgram", uintptr(unsafe.Pointer(&program)), uintptr(driver.CString(kernels)),
		uintptr(driver.CString("kernels.hip")), 0, 0, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rtc.Call("hiprtcDestroyProgram", uintptr(unsafe.Pointer(&program))) }()

	if err := rtc.Call("hiprtcCompileProgram", program, 0, 0); err != nil {
		log, _ := fetch(rtc, "hiprtcGetProgramLog", program) // the error is enough without it
		return nil, fmt.Errorf("%w: %s", err, bytes.TrimRight(log, "\x00"))
	}
	return fetch(rtc, "hiprtcGetCode", program)
}

// fetch calls a function that copies out a part of a program, after the one that tells that part's size.
func fetch(rtc *driver.Library, function string, program uintptr) ([]byte, error) {
	var size uintptr
	if err := rtc.Call(function+"Size", program, uintptr(unsafe.Pointer(&size))); err != nil {
		return nil, err
	}
	data := make([]byte, size+1) // the log's NUL may follow
	return data[:size], rtc.Call(function, program, uintptr(unsafe.Pointer(&data[0])))
}
