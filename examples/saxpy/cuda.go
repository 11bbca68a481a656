//go:build cupti && linux && cgo

package main

// This file is the little that the example needs of the CUDA driver. It loads the driver at run time,
// so building needs no toolkit. Nothing in it knows of gpuprof: use any binding of CUDA in its place.

// #cgo LDFLAGS: -ldl
// #include <dlfcn.h>
// #include <stdint.h>
// int call_driver(void *function, const uintptr_t *arguments);
import "C"

import (
	_ "embed"
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"unsafe"
)

//go:embed kernels.ptx
var ptx string

// scaleSymbol is the C++ symbol of the kernel demo::scale<float>.
const scaleSymbol = "_ZN4demo5scaleIfEEvjT_PS1_"

// device is the first GPU. It keeps the first error of any call, so a run of calls needs only one check.
type device struct {
	driver  unsafe.Pointer
	context uintptr
	module  uintptr
	failure atomic.Pointer[error]
}

// The driver's handles.
type (
	kernel uintptr
	stream uintptr
	graph  uintptr
)

// openDevice starts the driver, and has it compile kernels.ptx.
func openDevice() (*device, error) {
	d := &device{driver: C.dlopen(cString("libcuda.so.1"), C.RTLD_NOW)}
	if d.driver == nil {
		return nil, errors.New("cuda: cannot load the driver, libcuda.so.1")
	}
	var ordinal int32
	d.call("cuInit", 0)
	d.call("cuDeviceGet", uintptr(unsafe.Pointer(&ordinal)), 0)
	d.call("cuDevicePrimaryCtxRetain", uintptr(unsafe.Pointer(&d.context)), uintptr(ordinal))
	unbind := d.bind()
	defer unbind()
	d.call("cuModuleLoadData", uintptr(unsafe.Pointer(&d.module)), uintptr(unsafe.Pointer(cString(ptx))))
	return d, d.takeError()
}

// call calls a function of the driver. The directive keeps what the arguments point to in place meanwhile.
//
//go:uintptrescapes
func (d *device) call(name string, args ...uintptr) {
	var arguments [11]C.uintptr_t
	for i, arg := range args {
		arguments[i] = C.uintptr_t(arg)
	}
	result := C.int(500) // CUDA_ERROR_NOT_FOUND
	if function := C.dlsym(d.driver, cString(name)); function != nil {
		result = C.call_driver(function, &arguments[0])
	}
	if result != 0 {
		err := fmt.Errorf("cuda: %s: error %d", name, result)
		d.failure.CompareAndSwap(nil, &err)
	}
}

func cString(text string) *C.char { return (*C.char)(unsafe.Pointer(unsafe.StringData(text + "\x00"))) }

// takeError returns the first error since it was last called.
func (d *device) takeError() error {
	if err := d.failure.Swap(nil); err != nil {
		return *err
	}
	return nil
}

// bind ties the goroutine to its thread, and the thread to the GPU. The methods below need that.
func (d *device) bind() (unbind func()) {
	runtime.LockOSThread()
	d.call("cuCtxSetCurrent", d.context)
	return runtime.UnlockOSThread
}

func (d *device) kernel(symbol string) (k kernel) {
	d.call("cuModuleGetFunction", uintptr(unsafe.Pointer(&k)), d.module, uintptr(unsafe.Pointer(cString(symbol))))
	return k
}

func (d *device) alloc(bytes int) (address uint64) {
	d.call("cuMemAlloc_v2", uintptr(unsafe.Pointer(&address)), uintptr(bytes))
	return address
}

func (d *device) upload(to uint64, values []float32) {
	d.call("cuMemcpyHtoD_v2", uintptr(to), uintptr(unsafe.Pointer(&values[0])), uintptr(4*len(values)))
	d.call("cuCtxSynchronize") // the copy's last step is asynchronous
}

func (d *device) download(values []float32, from uint64) {
	d.call("cuMemcpyDtoH_v2", uintptr(unsafe.Pointer(&values[0])), uintptr(from), uintptr(4*len(values)))
}

func (d *device) newStream() (s stream) {
	const nonBlocking = 1
	d.call("cuStreamCreate", uintptr(unsafe.Pointer(&s)), nonBlocking)
	return s
}

func (d *device) zero(s stream, address uint64, bytes int) {
	d.call("cuMemsetD8Async", uintptr(address), 0, uintptr(bytes), uintptr(s))
}

// launch queues a kernel with up to four arguments. One of fewer than 64 bits goes in the low ones.
func (d *device) launch(s stream, k kernel, blocks, threads int, args ...uint64) {
	var values [4]uint64
	copy(values[:len(args)], args)
	// The driver takes a pointer to each value, so the values must not move.
	var pinner runtime.Pinner
	pinner.Pin(&values)
	defer pinner.Unpin()
	pointers := [4]*uint64{&values[0], &values[1], &values[2], &values[3]}
	d.call("cuLaunchKernel", uintptr(k), uintptr(blocks), 1, 1, uintptr(threads), 1, 1, 0, uintptr(s),
		uintptr(unsafe.Pointer(&pointers)), 0)
}

// capture makes a graph of the work that queue puts on the stream, and does not run it.
func (d *device) capture(s stream, queue func()) (g graph) {
	const threadLocal = 1
	var template uintptr
	d.call("cuStreamBeginCapture_v2", uintptr(s), threadLocal)
	queue()
	d.call("cuStreamEndCapture", uintptr(s), uintptr(unsafe.Pointer(&template)))
	d.call("cuGraphInstantiateWithFlags", uintptr(unsafe.Pointer(&g)), template, 0)
	d.call("cuGraphDestroy", template)
	return g
}

func (d *device) replay(s stream, g graph) { d.call("cuGraphLaunch", uintptr(g), uintptr(s)) }

func (d *device) synchronize(s stream) { d.call("cuStreamSynchronize", uintptr(s)) }
