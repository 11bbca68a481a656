//go:build (cupti || rocm) && linux && cgo

package driver

import (
	"runtime"
	"sync/atomic"
	"unsafe"

	"github.com/gpuprof/gpuprof/internal/capture/loader"
)

// Device is one GPU. It keeps the first error of any call, as CUDA itself does
// for a kernel's, so that a run of calls needs one check. It is safe for
// concurrent use, by goroutines that have called Bind.
type Device struct {
	Library *Library
	// Target is what Bind makes current: CUDA's context, or HIP's ordinal.
	Target uintptr
	// Image is the kernels that LoadModule loads. HIP reads it for as long as a
	// module is loaded.
	Image []byte

	launch loader.Proc
	err    atomic.Pointer[error]
}

// NewDevice calls nothing yet: the caller sets Target and Image.
func NewDevice(library *Library) *Device {
	return &Device{Library: library, launch: library.Proc(library.own("cuLaunchKernel"))}
}

// Call calls a function of the library, and keeps its error for Err.
//
//go:uintptrescapes
func (d *Device) Call(name string, args ...uintptr) { d.keep(d.Library.Call(name, args...)) }

func (d *Device) keep(err error) {
	if err != nil {
		first := err // so that only a failure allocates
		d.err.CompareAndSwap(nil, &first)
	}
}

// Err returns the first error since the last call of Err.
func (d *Device) Err() error {
	if err := d.err.Swap(nil); err != nil {
		return *err
	}
	return nil
}

// Bind ties the goroutine to its thread and the thread to the device, until the
// returned function is called.
func (d *Device) Bind() (unbind func()) {
	runtime.LockOSThread()
	d.Call("cuCtxSetCurrent", d.Target)
	return runtime.UnlockOSThread
}

// Synchronize waits for all work.
func (d *Device) Synchronize() { d.Call("cuCtxSynchronize") }

// Alloc returns the address of new memory on the GPU.
func (d *Device) Alloc(bytes int) (address uint64) {
	d.Call("cuMemAlloc_v2", uintptr(unsafe.Pointer(&address)), uintptr(bytes))
	return address
}

// Free releases what Alloc returned. HIP first waits for all work.
func (d *Device) Free(address uint64) { d.Call("cuMemFree_v2", uintptr(address)) }

// Module is loaded kernels.
type Module struct {
	device *Device
	handle uintptr
}

// LoadModule loads the kernels of Image.
func (d *Device) LoadModule() *Module { return d.LoadImage(d.Image) }

// LoadImage loads other kernels.
func (d *Device) LoadImage(image []byte) *Module {
	m := &Module{device: d}
	d.Call("cuModuleLoadData", uintptr(unsafe.Pointer(&m.handle)), uintptr(unsafe.Pointer(unsafe.SliceData(image))))
	return m
}

// Kernel is a kernel's handle.
type Kernel uintptr

// Kernel looks a kernel up by its symbol.
func (m *Module) Kernel(name string) (k Kernel) {
	m.device.Call("cuModuleGetFunction", uintptr(unsafe.Pointer(&k)), m.handle, uintptr(CString(name)))
	return k
}

// Unload frees the module and its kernels.
func (m *Module) Unload() { m.device.Call("cuModuleUnload", m.handle) }

// Upload copies values to the GPU.
func Upload[T float32 | uint32 | byte](d *Device, to uint64, values []T) {
	d.Call("cuMemcpyHtoD_v2", uintptr(to), uintptr(unsafe.Pointer(&values[0])),
		uintptr(len(values))*unsafe.Sizeof(values[0]))
	d.Synchronize() // CUDA's last step of the copy is asynchronous
}

// Download fills values from the GPU.
func Download[T float32 | uint32 | byte](d *Device, values []T, from uint64) {
	d.Call("cuMemcpyDtoH_v2", uintptr(unsafe.Pointer(&values[0])), uintptr(from),
		uintptr(len(values))*unsafe.Sizeof(values[0]))
}
