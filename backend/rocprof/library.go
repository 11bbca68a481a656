//go:build rocm && linux && cgo

package rocprof

import (
	"fmt"
	"path/filepath"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/internal/loader"
	"github.com/gpuprof/gpuprof/internal/spool"
	"github.com/gpuprof/gpuprof/internal/threadtrace"
)

const (
	overrideVariable = "GPUPROF_ROCPROFILER_LIBRARY"
	hsaName          = "libhsa-runtime64.so.1"
	registerName     = "librocprofiler-register.so.0"
)

// library is the loaded SDK.
type library struct {
	sdk       *loader.Library
	calls     *calls
	ring      *spool.Ring
	version   uint32 // 10000 times the major number, plus 100 times the minor, plus the patch
	agentSize int
	gpus      []gpu

	// Once the SDK is configured, these say with what, or why it failed.
	reserved *plan
	traces   threadtrace.Plan
	broken   error
}

func unavailable(format string, args ...any) error {
	return capture.Errorf(backend.ErrUnavailable, "rocprof: "+format, args...)
}

func search() loader.Search {
	s := loader.Search{
		Override: overrideVariable,
		Names:    []string{"librocprofiler-sdk.so.1", "librocprofiler-sdk.so.0"},
		After:    []string{"/opt/rocm/lib", "$CONDA_PREFIX/lib"},
	}
	// The SDK must be of the same ROCm as the runtimes that the program has.
	for _, name := range []string{registerName, hsaName} {
		if l := loader.Loaded(name); l != nil {
			s.Before = append(s.Before, filepath.Dir(l.Path))
		}
	}
	s.Before = append(s.Before, "$ROCM_PATH/lib", "$ROCM_HOME/lib")
	return s
}

// load configures nothing.
func load() (l *library, r *release, err error) {
	l = new(library)
	if l.sdk, err = search().Find(); err != nil {
		return nil, nil, unavailable("%v: install ROCm's rocprofiler-sdk, or name it in %s", err, overrideVariable)
	}
	l.calls = loadCalls(l.sdk)
	var major, minor, patch uint32
	if l.calls.getVersion(&major, &minor, &patch) != StatusSuccess {
		return nil, nil, unavailable("%s is not rocprofiler-sdk: it does not answer rocprofiler_get_version", l.sdk.Path)
	}
	l.version = major*10000 + minor*100 + patch
	view, err := viewOf(l.version, 0)
	if err != nil {
		return nil, nil, unavailable("%s: %v: name a newer one in %s", l.sdk.Path, err, overrideVariable)
	}
	if err := l.attach(); err != nil {
		return nil, nil, err
	}
	view = l.findGPUs(view)
	return l, describe(view, l.extraOperations(describe(view, nil))), nil
}

func (l *library) name() string {
	return fmt.Sprintf("%d.%d.%d", l.version/10000, l.version/100%100, l.version%100)
}

// extraOperations asks the library for the functions that the tables lack. Its
// lists depend on the HIP and HSA that it was built with.
func (l *library) extraOperations(r *release) (extra []extraOperation) {
	for _, k := range r.kinds {
		for id := 0; id < planOperations && !k.buffered && strings.HasSuffix(k.name, "_api"); id++ {
			var name *byte
			if l.calls.queryCallbackTracingKindOperationName(CallbackTracingKind(k.id), int32(id), &name, nil) != StatusSuccess || name == nil {
				continue
			}
			if text := unix.BytePtrToString(name); id >= len(k.operations) || string(k.operations[id].native.Operation) != text {
				extra = append(extra, extraOperation{k.id, id, text})
			}
		}
	}
	return extra
}

// hsaHasStarted asks without starting it.
func hsaHasStarted() bool {
	hsa := loader.Loaded(hsaName)
	if hsa == nil || hsa.Proc("hsa_system_get_info") == 0 {
		return false
	}
	const versionMajor = 0
	var answer uint64
	return uint32(hsa.Proc("hsa_system_get_info").Call(versionMajor, uintptr(unsafe.Pointer(&answer)))) == 0
}

// connectEarlyLibraries hands the SDK those that announced themselves before it
// was configured: ROCTx, and a linked HIP's compiler interface. It reports false
// if there may be some and it cannot.
func connectEarlyLibraries() bool {
	register := loader.Loaded(registerName)
	if register == nil {
		return true
	}
	invoke := register.Proc("rocprofiler_register_invoke_nonpropagated_registrations")
	return invoke != 0 && uint32(invoke.Call()) == 0
}
