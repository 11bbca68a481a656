//go:build rocm && linux && cgo

package hip

import (
	"cmp"
	"fmt"

	"github.com/gpuprof/gpuprof/internal/capture/loader"
	"github.com/gpuprof/gpuprof/internal/workload/driver"
)

// names has HIP's names for the functions that package driver calls.
var names = map[string]string{
	"cuCtxSetCurrent":             "hipSetDevice",
	"cuCtxSynchronize":            "hipDeviceSynchronize",
	"cuGraphDestroy":              "hipGraphDestroy",
	"cuGraphInstantiateWithFlags": "hipGraphInstantiateWithFlags",
	"cuGraphLaunch":               "hipGraphLaunch",
	"cuLaunchKernel":              "hipModuleLaunchKernel",
	"cuMemAlloc_v2":               "hipMalloc",
	"cuMemFree_v2":                "hipFree",
	"cuMemcpyDtoH_v2":             "hipMemcpyDtoH",
	"cuMemcpyHtoD_v2":             "hipMemcpyHtoD",
	"cuMemsetD8Async":             "hipMemsetAsync",
	"cuModuleGetFunction":         "hipModuleGetFunction",
	"cuModuleLoadData":            "hipModuleLoadData",
	"cuModuleUnload":              "hipModuleUnload",
	"cuStreamBeginCapture_v2":     "hipStreamBeginCapture",
	"cuStreamCreate":              "hipStreamCreateWithFlags",
	"cuStreamDestroy_v2":          "hipStreamDestroy",
	"cuStreamEndCapture":          "hipStreamEndCapture",
	"cuStreamSynchronize":         "hipStreamSynchronize",
}

// find loads one of ROCm's libraries, under the first of its files' names that is there.
func find(files ...string) (*driver.Library, error) {
	search := loader.Search{Names: files, Before: []string{"$ROCM_PATH/lib"}, After: []string{"/opt/rocm/lib"}}
	found, err := search.Find()
	if err != nil {
		return nil, fmt.Errorf("hip: %w", err)
	}
	return &driver.Library{Library: found, Vendor: "hip", Names: names}, nil
}

// Open starts HIP on the first GPU, and compiles its kernels: empty, spin and increment. See kernels.hip.
func Open() (*driver.Device, error) {
	hip, err := find("libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so")
	if err != nil {
		return nil, err
	}
	if err := hip.Call("hipInit", 0); err != nil {
		return nil, err
	}
	d := driver.NewDevice(hip)
	defer d.Bind()()
	d.Image, err = compile()
	return d, cmp.Or(d.Err(), err)
}
