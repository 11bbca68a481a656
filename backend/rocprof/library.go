//go:build rocm && linux && cgo

package rocprof

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"
	"unsafe"

	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/internal/capture/loader"
	"github.com/gpuprof/gpuprof/internal/capture/threadtrace"
	"github.com/gpuprof/gpuprof/tracing"
)

const (
	overrideVariable = "GPUPROF_ROCPROFILER_LIBRARY"
	// registerVariable names the SDK that the runtimes load. Without it they look for
	// their own, and abort if there is none.
	registerVariable = "ROCPROFILER_REGISTER_LIBRARY"
	hsaName          = "libhsa-runtime64.so.1"
	registerName     = "librocprofiler-register.so.0"
)

var sdkNames = []string{"librocprofiler-sdk.so.1", "librocprofiler-sdk.so.0"}

// library is the SDK that this process has loaded, or a guest has.
type library struct {
	sdk *loader.Library
	ask func(*query) ([]byte, error)
	try func(*counterSet) (capture.Failure, error) // success has no Call
	// 10000 times the major number, plus 100 times the minor, plus the patch.
	version   uint32
	agentSize int
	gpus      []gpu

	// The rest is only for this process. Once the SDK is configured, it says with what,
	// or why that failed.
	reserved *plan
	traces   threadtrace.Plan
	counters []gpuCounters
	pcs      pcPlan
	broken   error
}

func unavailable(format string, args ...any) error {
	return capture.Errorf(backend.ErrUnavailable, "rocprof: "+format, args...)
}

func search() loader.Search {
	s := loader.Search{
		Override: overrideVariable,
		Names:    sdkNames,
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
	l = &library{ask: askCollector, try: tryCounters}
	if l.sdk, err = search().Find(); err != nil {
		return nil, nil, unavailable("%v: install ROCm's rocprofiler-sdk, or name it in %s", err, overrideVariable)
	}
	var major, minor, patch uint32
	if loadCalls(l.sdk).getVersion(&major, &minor, &patch) != StatusSuccess {
		return nil, nil, unavailable("%s is not rocprofiler-sdk: it does not answer rocprofiler_get_version",
			l.sdk.Path)
	}
	l.version = major*10000 + minor*100 + patch
	r, err = l.survey(uint32(os.Getpid()), l.attach)
	return l, r, err
}

// survey learns what the library has, once its version has passed and attach has run.
func (l *library) survey(process uint32, attach func() error) (*release, error) {
	view, err := viewOf(l.version, 0)
	if err != nil {
		return nil, unavailable("%s: %v: name a newer one in %s", l.sdk.Path, err, overrideVariable)
	}
	if err := attach(); err != nil {
		return nil, err
	}
	if view, err = l.findGPUs(view, process); err != nil {
		return nil, err
	}
	extra, err := l.extraOperations(describe(view, nil))
	return describe(view, extra), err
}

func (l *library) lacks(function string) error {
	return unavailable("%s has no %s: name a complete SDK in %s", l.sdk.Path, function, overrideVariable)
}

func (l *library) name() string {
	return fmt.Sprintf("%d.%d.%d", l.version/10000, l.version/100%100, l.version%100)
}

func (l *library) notices(r *release) []string {
	if !r.view.Newer {
		return nil
	}
	return []string{fmt.Sprintf(
		"rocprofiler-sdk %s is newer than this build's tables, and is read as %s: "+
			"update gpuprof, or regenerate them, to see what it adds.",
		l.name(), r.view.Release.Name)}
}

func (l *library) setup(r *release, process uint32, program string, trace tracing.Filter, h hardware,
	notices []string) setup {
	s := setup{
		Process: tracing.Process{ID: process, Name: filepath.Base(program), Vendor: tracing.ROCm, Version: l.name()},
		Filter:  trace.String(), Version: l.version, AgentSize: l.agentSize, GPUs: l.gpus,
		Operations: r.extra, Services: h.traces.Services,
		Notices:  slices.Concat(notices, h.counters.notices, h.pcs.notices),
		Counters: h.counters.forDecoder(l.counters), StallReasons: h.pcs.reasons,
	}
	s.Choosing = h.counters.settings.choosing
	if len(h.services) > 0 && h.services[0].staysOn != 0 && h.traces.Services[0].SerializeAll {
		s.Notices = append(s.Notices, "SDK "+l.name()+
			" cannot safely stop serialising kernels, so they run one at a time until the process ends.")
	}
	if len(h.counters.gpus) > 0 && h.counters.gpus[0].forCollector.sampled != 0 {
		s.SamplePeriod = time.Duration(h.counters.settings.period)
	}
	return s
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
