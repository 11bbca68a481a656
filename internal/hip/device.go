//go:build rocm && linux && cgo

package hip

import (
	"runtime"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/gpuprof/gpuprof/internal/loader"
)

// Device is one GPU. It keeps the first error of any call, so that a run of
// calls needs one check. It is safe for concurrent use, by goroutines that have
// called Bind.
type Device struct {
	hip          *library
	launchKernel loader.Proc
	ordinal      uintptr
	kilohertz    int32 // of the clock that spin reads
	// HIP reads a module's code for as long as the module is loaded.
	code []byte
	err  atomic.Pointer[error]
}

// Open starts HIP, and compiles the kernels for the first GPU.
func Open() (*Device, error) { return OpenOrdinal(0) }

// OpenOrdinal is Open for any GPU.
func OpenOrdinal(ordinal int) (*Device, error) {
	hip, err := find("libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so")
	if err != nil {
		return nil, err
	}
	if err := hip.call("hipInit", 0); err != nil {
		return nil, err
	}
	d := &Device{hip: hip, launchKernel: hip.Proc("hipModuleLaunchKernel"), ordinal: uintptr(ordinal)}
	defer d.Bind()()
	const wallClockRate = 10017
	var kilohertz int32
	d.call("hipDeviceGetAttribute", uintptr(unsafe.Pointer(&kilohertz)), wallClockRate, d.ordinal)
	if err := d.Err(); err != nil {
		return nil, err
	}
	d.kilohertz = kilohertz
	if d.code, err = compile(); err != nil {
		return nil, err
	}
	return d, nil
}

//go:uintptrescapes
func (d *Device) call(name string, args ...uintptr) { d.keep(d.hip.call(name, args...)) }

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
	d.call("hipSetDevice", d.ordinal)
	return runtime.UnlockOSThread
}

// Ticks is the argument with which the kernel spin runs for a duration.
func (d *Device) Ticks(duration time.Duration) uint64 {
	return uint64(duration.Microseconds()) * uint64(d.kilohertz) / 1000
}

// Synchronize waits for all work.
func (d *Device) Synchronize() { d.call("hipDeviceSynchronize") }

// Alloc returns the address of new memory on the GPU.
func (d *Device) Alloc(bytes int) (address uint64) {
	d.call("hipMalloc", uintptr(unsafe.Pointer(&address)), uintptr(bytes))
	return address
}

// Free waits for all work, and releases what Alloc returned.
func (d *Device) Free(address uint64) { d.call("hipFree", uintptr(address)) }

const (
	hostToDevice = 1
	deviceToHost = 2
)

// Upload copies values to the GPU.
func Upload[T uint32 | byte](d *Device, to uint64, values []T) {
	d.call("hipMemcpy", uintptr(to), uintptr(unsafe.Pointer(&values[0])), uintptr(len(values))*unsafe.Sizeof(values[0]), hostToDevice)
}

// Download fills values from the GPU.
func Download[T uint32 | byte](d *Device, values []T, from uint64) {
	d.call("hipMemcpy", uintptr(unsafe.Pointer(&values[0])), uintptr(from), uintptr(len(values))*unsafe.Sizeof(values[0]), deviceToHost)
}

// Module is the loaded kernels: empty, spin and increment. See kernels.hip.
type Module struct {
	device *Device
	handle uintptr
}

// LoadModule loads the kernels.
func (d *Device) LoadModule() *Module {
	var handle uintptr
	d.call("hipModuleLoadData", uintptr(unsafe.Pointer(&handle)), uintptr(unsafe.Pointer(unsafe.SliceData(d.code))))
	return &Module{d, handle}
}

// Kernel is a kernel's handle.
type Kernel uintptr

// Kernel looks a kernel up by its name.
func (m *Module) Kernel(name string) (k Kernel) {
	m.device.call("hipModuleGetFunction", uintptr(unsafe.Pointer(&k)), m.handle, uintptr(cString(name)))
	return k
}

// Unload frees the module and its kernels.
func (m *Module) Unload() { m.device.call("hipModuleUnload", m.handle) }
