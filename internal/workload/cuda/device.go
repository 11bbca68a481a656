//go:build cupti && linux && cgo

package cuda

import (
	_ "embed"
	"fmt"
	"runtime"
	"unsafe"

	"github.com/gpuprof/gpuprof/internal/capture/loader"
	"github.com/gpuprof/gpuprof/internal/workload/driver"
)

// PTX is the source of the kernels.
//
//go:embed kernels.ptx
var PTX string

// Scale is the symbol of the one kernel with a C++ name. The others are empty,
// spin, increment and saxpy: see kernels.ptx.
const Scale = "_ZN4demo5scaleIfEEvjT_PS1_"

// What a Device makes.
type (
	Stream = driver.Stream
	Graph  = driver.Graph
	Module = driver.Module
	Kernel = driver.Kernel
)

var functions = driver.Functions{
	Bind: "cuCtxSetCurrent", Synchronize: "cuCtxSynchronize", Alloc: "cuMemAlloc_v2", Free: "cuMemFree_v2",
	LoadModule: "cuModuleLoadData", FindKernel: "cuModuleGetFunction", UnloadModule: "cuModuleUnload",
	NewStream: "cuStreamCreate", CloseStream: "cuStreamDestroy_v2", SynchronizeStream: "cuStreamSynchronize",
	Launch: "cuLaunchKernel", Zero: "cuMemsetD8Async",
	BeginCapture: "cuStreamBeginCapture_v2", EndCapture: "cuStreamEndCapture",
	InstantiateGraph: "cuGraphInstantiateWithFlags", DestroyTemplate: "cuGraphDestroy", LaunchGraph: "cuGraphLaunch",
}

// Device is a context of the first GPU.
type Device struct {
	*driver.Device
	library *driver.Library
}

func newDevice(library *driver.Library) *Device {
	d := &Device{driver.NewDevice(library, &functions), library}
	d.Image = []byte(PTX + "\x00")
	return d
}

// Open loads the driver and makes the primary context.
func Open() (*Device, error) {
	library, err := loader.Open("libcuda.so.1")
	if err != nil {
		return nil, fmt.Errorf("cuda: %w", err)
	}
	d := newDevice(&driver.Library{Library: library, Vendor: "cuda", NotFound: 500})
	var ordinal int32
	d.Call("cuInit", 0)
	d.Call("cuDeviceGet", uintptr(unsafe.Pointer(&ordinal)), 0)
	d.Call("cuDevicePrimaryCtxRetain", uintptr(unsafe.Pointer(&d.Target)), uintptr(ordinal))
	return d, d.Err()
}

// InNewContext runs work, on a goroutine that is not bound, with a context of its own.
func (d *Device) InNewContext(work func(*Device)) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	other := newDevice(d.library)
	other.Call("cuCtxCreate_v2", uintptr(unsafe.Pointer(&other.Target)), 0, 0)
	if err := other.Err(); err != nil {
		return err
	}
	work(other)
	other.Call("cuCtxDestroy_v2", other.Target)
	return other.Err()
}

// MemoryInUse counts the bytes that all processes hold on the GPU.
func (d *Device) MemoryInUse() uint64 {
	var free, total uint64
	d.Call("cuMemGetInfo_v2", uintptr(unsafe.Pointer(&free)), uintptr(unsafe.Pointer(&total)))
	return total - free
}

// Upload copies values to the GPU.
func Upload[T float32 | uint32 | byte](d *Device, to uint64, values []T) {
	d.Call("cuMemcpyHtoD_v2", uintptr(to), uintptr(unsafe.Pointer(&values[0])),
		uintptr(len(values))*unsafe.Sizeof(values[0]))
	d.Synchronize() // the copy's last step is asynchronous
}

// Download fills values from the GPU.
func Download[T float32 | uint32 | byte](d *Device, values []T, from uint64) {
	d.Call("cuMemcpyDtoH_v2", uintptr(unsafe.Pointer(&values[0])), uintptr(from),
		uintptr(len(values))*unsafe.Sizeof(values[0]))
}
