//go:build cupti && linux && cgo

package doctor

import (
	"fmt"
	"os"
	"unsafe"

	"github.com/gpuprof/gpuprof/internal/capture/loader"
	"github.com/gpuprof/gpuprof/internal/workload/cuda"
)

func init() {
	const otherCUPTI = "name another CUPTI, of the driver's major version, in GPUPROF_CUPTI_LIBRARY"
	s := cudaSection
	s.sdk.BuiltIn = true
	s.workload = func() error { return workload(cuda.Open) }
	s.checks = []check{{
		name: "driver", doing: "starting the NVIDIA driver", run: checkNVIDIADriver,
		remedy: "check nvidia-smi and the kernel's log, and reinstall the driver if that fails too",
	}, {
		// CUPTI 13.2 overflows its stack in a process that has no driver.
		name: "library", needs: "driver", doing: "loading CUPTI", remedy: otherCUPTI,
		run: s.withProfiler(s.checkLibrary),
	}, {
		name: "devices", needs: "library", doing: "listing the GPUs",
		remedy: "check nvidia-smi and CUDA_VISIBLE_DEVICES",
		run:    s.withDevices(checkDevices),
	}}
	s.checks = append(s.checks, recordingChecks(s, otherCUPTI)...)
	s.checks = append(s.checks, check{
		name: "permissions", doing: "reading the driver's parameters", remedy: "check that /proc is mounted",
		run: func() Finding { return nvidiaPermission(os.DirFS("/")) },
	})
}

func checkNVIDIADriver() Finding {
	driver, err := loader.Open("libcuda.so.1")
	if err != nil {
		return found(Failed, "%v", err).
			withRemedy("if there is an NVIDIA GPU, install its driver, or give the container the GPU")
	}
	initialise, getVersion := driver.Proc("cuInit"), driver.Proc("cuDriverGetVersion")
	if initialise == 0 || getVersion == 0 {
		return found(Failed, "%s lacks cuInit or cuDriverGetVersion", driver.Path).
			withRemedy("take it off the dynamic loader's path: it is not the driver")
	}
	if code := uint32(initialise.Call(0)); code != 0 {
		return initFailure(driver, code)
	}
	var version int32 // 1000 times the major number, plus 10 times the minor
	getVersion.Call(uintptr(unsafe.Pointer(&version)))
	f := found(OK, "CUDA %d.%d in %s", version/1000, version%1000/10, driver.Path)
	if module := nvidiaModule(os.DirFS("/")); module != "" {
		f.Detail += ", kernel module " + module
	}
	return f
}

func initFailure(driver *loader.Library, code uint32) Finding {
	const stubLibrary, noDevice, driverMismatch = 34, 100, 803
	var name uintptr
	if getName := driver.Proc("cuGetErrorName"); getName != 0 {
		getName.Call(uintptr(code), uintptr(unsafe.Pointer(&name)))
	}
	text := fmt.Sprintf("CUDA error %d", code)
	if name != 0 {
		text = loader.String(name)
	}
	return found(Failed, "cuInit in %s: %s", driver.Path, text).withRemedy(map[uint32]string{
		stubLibrary:    "take the toolkit's stubs folder off the dynamic loader's path",
		noDevice:       "check nvidia-smi and CUDA_VISIBLE_DEVICES",
		driverMismatch: "use the libcuda of the kernel module's release; after an upgrade, reboot",
	}[code])
}
