//go:build rocm && linux && cgo

package library

import (
	"fmt"
	"os"
	"path/filepath"
	"unsafe"

	"github.com/gpuprof/gpuprof/backend/internal/base"
	"github.com/gpuprof/gpuprof/backend/rocprof"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/release"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/wire"
	"github.com/gpuprof/gpuprof/internal/capture/loader"
	"github.com/gpuprof/gpuprof/tracing"
)

const (
	// OverrideVariable names the SDK's file, in place of a search for it.
	OverrideVariable = "GPUPROF_ROCPROFILER_LIBRARY"
	// RegisterVariable names the SDK that the runtimes load. Without it they look for
	// their own, and abort if there is none.
	RegisterVariable = "ROCPROFILER_REGISTER_LIBRARY"
	hsaName          = "libhsa-runtime64.so.1"
	registerName     = "librocprofiler-register.so.0"
)

// SDKNames are the names of the SDK's file, the newest first.
var SDKNames = []string{"librocprofiler-sdk.so.1", "librocprofiler-sdk.so.0"}

// Library is an SDK that this process has loaded, or a recorded one has.
type Library struct {
	SDK *loader.Library
	// Ask sends a query to the collector of that process.
	Ask func(wire.Query) ([]byte, error)
	// Getenv reads that process's environment, until Survey has returned.
	Getenv func(name string) string
	// Version is 10000 times the major number, plus 100 times the minor, plus the patch.
	Version uint32

	// Survey sets the rest.
	Release   *release.Release
	AgentSize int
	GPUs      []GPU
}

// GPU is an agent that HIP can see.
type GPU struct {
	Agent uint64
	tracing.Device
	Dies, Megahertz uint32
}

func find() (*loader.Library, error) {
	s := loader.Search{
		Override: OverrideVariable,
		Names:    SDKNames,
		After:    []string{"/opt/rocm/lib", "$CONDA_PREFIX/lib"},
	}
	// The SDK must be of the same ROCm as the runtimes that the program has.
	for _, name := range []string{registerName, hsaName} {
		if l := loader.Loaded(name); l != nil {
			s.Before = append(s.Before, filepath.Dir(l.Path))
		}
	}
	s.Before = append(s.Before, "$ROCM_PATH/lib", "$ROCM_HOME/lib")
	sdk, err := s.Find()
	if err != nil {
		return nil, Unavailable("%v: install ROCm's rocprofiler-sdk, or name it in %s", err, OverrideVariable)
	}
	return sdk, nil
}

// Load loads the SDK into this process, and configures nothing. Survey comes next.
func Load() (*Library, error) {
	sdk, err := find()
	if err != nil {
		return nil, err
	}
	var major, minor, patch uint32
	status := rocprof.StatusErrorNotImplemented
	if get := sdk.Proc("rocprofiler_get_version"); get != 0 {
		status = rocprof.Status(get.Call(
			uintptr(unsafe.Pointer(&major)), uintptr(unsafe.Pointer(&minor)), uintptr(unsafe.Pointer(&patch))))
	}
	if status != rocprof.StatusSuccess {
		return nil, Unavailable("%s is not rocprofiler-sdk: it does not answer rocprofiler_get_version", sdk.Path)
	}
	return &Library{SDK: sdk, Getenv: os.Getenv, Version: major*10000 + minor*100 + patch}, nil
}

// Survey checks the version, calls attach to connect the collector to the SDK, and then asks what the SDK has.
func (l *Library) Survey(process uint32, attach func() error) error {
	view, err := release.ViewOf(l.Version, 0)
	if err != nil {
		return Unavailable("%s: %v: name a newer one in %s", l.SDK.Path, err, OverrideVariable)
	}
	if err := attach(); err != nil {
		return err
	}
	if view, err = l.findGPUs(view, process); err != nil {
		return err
	}
	extra, err := l.extraOperations(release.Describe(view, nil))
	l.Release = release.Describe(view, extra)
	return err
}

// Lacks is the error for a function that the collector needs, and the SDK does not have.
func (l *Library) Lacks(function string) error {
	return Unavailable("%s has no %s: name a complete SDK in %s", l.SDK.Path, function, OverrideVariable)
}

// Name is the version, such as "1.0.0".
func (l *Library) Name() string {
	return fmt.Sprintf("%d.%d.%d", l.Version/10000, l.Version/100%100, l.Version%100)
}

// Notices are for every recording with this SDK.
func (l *Library) Notices() []tracing.Notice {
	return base.ReleaseNotices("rocprofiler-sdk "+l.Name(), l.Release.View)
}

// HSAHasStarted reports whether HSA's runtime is running. It does not start it.
func HSAHasStarted() bool {
	hsa := loader.Loaded(hsaName)
	if hsa == nil || hsa.Proc("hsa_system_get_info") == 0 {
		return false
	}
	const versionMajor = 0
	var answer uint64
	return uint32(hsa.Proc("hsa_system_get_info").Call(versionMajor, uintptr(unsafe.Pointer(&answer)))) == 0
}

// ConnectEarlyLibraries hands the SDK the libraries that announced themselves before it
// was configured: ROCTx, and a linked HIP's compiler interface. It reports false
// if there may be some and it cannot.
func ConnectEarlyLibraries() bool {
	register := loader.Loaded(registerName)
	if register == nil {
		return true
	}
	invoke := register.Proc("rocprofiler_register_invoke_nonpropagated_registrations")
	return invoke != 0 && uint32(invoke.Call()) == 0
}
