//go:build cupti && linux && cgo

package gputest

import (
	"runtime"
	"unsafe"

	"github.com/gpuprof/gpuprof/internal/workload/driver"
)

// InNewContext runs work, on a goroutine that is not bound, with a CUDA context of its own.
func InNewContext(d *driver.Device, work func(*driver.Device)) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	other := driver.NewDevice(d.Library)
	other.Image = d.Image
	other.Call("cuCtxCreate_v2", uintptr(unsafe.Pointer(&other.Target)), 0, 0)
	if err := other.Err(); err != nil {
		return err
	}
	work(other)
	other.Call("cuCtxDestroy_v2", other.Target)
	return other.Err()
}

// MemoryInUse counts the bytes that all processes hold on an NVIDIA GPU.
func MemoryInUse(d *driver.Device) uint64 {
	var free, total uint64
	d.Call("cuMemGetInfo_v2", uintptr(unsafe.Pointer(&free)), uintptr(unsafe.Pointer(&total)))
	return total - free
}
