//go:build cupti && linux && cgo

package cuda

import (
	_ "embed"
	"fmt"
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

// Open loads the driver, and makes the first GPU's primary context.
func Open() (*driver.Device, error) {
	library, err := loader.Open("libcuda.so.1")
	if err != nil {
		return nil, fmt.Errorf("cuda: %w", err)
	}
	d := driver.NewDevice(&driver.Library{Library: library, Vendor: "cuda", NotFound: 500})
	d.Image = []byte(PTX + "\x00")
	var ordinal int32
	d.Call("cuInit", 0)
	d.Call("cuDeviceGet", uintptr(unsafe.Pointer(&ordinal)), 0)
	d.Call("cuDevicePrimaryCtxRetain", uintptr(unsafe.Pointer(&d.Target)), uintptr(ordinal))
	return d, d.Err()
}
