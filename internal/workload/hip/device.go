//go:build rocm && linux && cgo

package hip

import (
	"fmt"
	"time"
	"unsafe"

	"github.com/gpuprof/gpuprof/internal/capture/loader"
	"github.com/gpuprof/gpuprof/internal/workload/driver"
)

var functions = driver.Functions{
	Bind: "hipSetDevice", Synchronize: "hipDeviceSynchronize", Alloc: "hipMalloc", Free: "hipFree",
	LoadModule: "hipModuleLoadData", FindKernel: "hipModuleGetFunction", UnloadModule: "hipModuleUnload",
	NewStream: "hipStreamCreateWithFlags", CloseStream: "hipStreamDestroy", SynchronizeStream: "hipStreamSynchronize",
	Launch: "hipModuleLaunchKernel", Zero: "hipMemsetAsync",
	BeginCapture: "hipStreamBeginCapture", EndCapture: "hipStreamEndCapture",
	InstantiateGraph: "hipGraphInstantiateWithFlags", DestroyTemplate: "hipGraphDestroy", LaunchGraph: "hipGraphLaunch",
}

// Device is the first GPU. Its kernels are empty, spin and increment: see
// kernels.hip.
type Device struct {
	*driver.Device
	kilohertz int32 // of the clock that spin reads
}

// find loads one of ROCm's libraries, under the first of its names that is there.
func find(names ...string) (*driver.Library, error) {
	search := loader.Search{Names: names, Before: []string{"$ROCM_PATH/lib"}, After: []string{"/opt/rocm/lib"}}
	found, err := search.Find()
	if err != nil {
		return nil, fmt.Errorf("hip: %w", err)
	}
	return &driver.Library{Library: found, Vendor: "hip"}, nil
}

// Open starts HIP, and compiles the kernels.
func Open() (*Device, error) {
	hip, err := find("libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so")
	if err != nil {
		return nil, err
	}
	if err := hip.Call("hipInit", 0); err != nil {
		return nil, err
	}
	d := &Device{Device: driver.NewDevice(hip, &functions)}
	defer d.Bind()()
	const wallClockRate = 10017
	d.Call("hipDeviceGetAttribute", uintptr(unsafe.Pointer(&d.kilohertz)), wallClockRate, d.Target)
	if err := d.Err(); err != nil {
		return nil, err
	}
	if d.Image, err = compile(); err != nil {
		return nil, err
	}
	return d, nil
}

// Ticks is the argument with which the kernel spin runs for a duration.
func (d *Device) Ticks(duration time.Duration) uint64 {
	return uint64(duration.Microseconds()) * uint64(d.kilohertz) / 1000
}

const (
	hostToDevice = 1
	deviceToHost = 2
)

// Upload copies values to the GPU.
func Upload[T uint32 | byte](d *Device, to uint64, values []T) {
	d.Call("hipMemcpy", uintptr(to), uintptr(unsafe.Pointer(&values[0])),
		uintptr(len(values))*unsafe.Sizeof(values[0]), hostToDevice)
}

// Download fills values from the GPU.
func Download[T uint32 | byte](d *Device, values []T, from uint64) {
	d.Call("hipMemcpy", uintptr(unsafe.Pointer(&values[0])), uintptr(from),
		uintptr(len(values))*unsafe.Sizeof(values[0]), deviceToHost)
}
