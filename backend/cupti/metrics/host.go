package metrics

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/backend/cupti"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/library"
	"github.com/gpuprof/gpuprof/internal/capture"
)

// hostAPI is the half of CUPTI's profiler that knows chips and needs no GPU.
type hostAPI struct{ *library.Library }

// hostLock is held while a hostAPI is in use: CUPTI does not say that threads may share it.
var hostLock sync.Mutex

// withHostAPI runs use, unless the library is too old.
func withHostAPI(l *library.Library, use func(hostAPI) error) error {
	_, described := l.View.Struct("CUpti_Profiler_Host_Initialize_Params")
	if !described || l.CUPTI.Proc("cuptiProfilerHostInitialize") == 0 {
		return library.Unsupported("counters need CUPTI 12.6 or later, and %s is %s: name a newer one in %s",
			l.CUPTI.Path, l.Name(), library.OverrideVariable)
	}
	hostLock.Lock()
	defer hostLock.Unlock()
	return use(hostAPI{l})
}

func (h hostAPI) params(function string) *library.Params {
	return h.Params("CUpti_Profiler_Host_" + function + "_Params")
}

func try(function string, p *library.Params) cupti.Result { return cupti.Result(p.Call(function)) }

func (h hostAPI) call(function string, p *library.Params) error {
	return h.check(function, try(function, p))
}

// check turns a result into an error with a remedy, or nil.
func (h hostAPI) check(function string, result cupti.Result) error {
	class := backend.ErrUnavailable
	remedy := fmt.Sprintf("check that CUPTI %s suits the driver and the device", h.Name())
	switch result {
	case cupti.Success:
		return nil
	case cupti.ErrorInsufficientPrivileges, cupti.ErrorVirtualizedDeviceInsufficientPrivileges:
		class = backend.ErrPermission
		remedy = "run as root (in a container, with CAP_SYS_ADMIN), or load the nvidia module with " +
			"NVreg_RestrictProfilingToAdminUsers=0"
	case cupti.ErrorNotInitialized:
		remedy = fmt.Sprintf("check that the libnvperf_host.so and libnvperf_target.so of CUPTI %s are in %s",
			h.Name(), filepath.Dir(h.CUPTI.Path))
	case cupti.ErrorNotSupported, cupti.ErrorVirtualizedDeviceNotSupported, library.Missing:
		class = backend.ErrUnsupported
	}
	return capture.Errorf(class, "cupti: %s: %v: %s", function, result, remedy)
}

func (h hostAPI) chips() ([]string, error) {
	p := h.params("GetSupportedChips")
	if err := h.call("cuptiProfilerHostGetSupportedChips", p); err != nil {
		return nil, err
	}
	return p.Texts("ppChipNames", "numChips"), nil
}

// chipNamed spells a chip's name as CUPTI does.
func (h hostAPI) chipNamed(name string) (string, error) {
	chips, err := h.chips()
	if err != nil {
		return "", err
	}
	// 12.x also lists old chips, which it then refuses.
	refused := func(chip string) bool {
		return errors.Is(h.withChip(chip, func(hostChip) error { return nil }), backend.ErrUnsupported)
	}
	i := slices.IndexFunc(chips, func(chip string) bool { return strings.EqualFold(chip, name) })
	if i >= 0 && !refused(chips[i]) {
		return chips[i], nil
	}
	chips = slices.DeleteFunc(chips, refused)
	slices.Sort(chips)
	return "", library.Invalid("CUPTI %s knows no chip %q: choose from %s", h.Name(), name, strings.Join(chips, ", "))
}

// chipOf names the chip of a device.
func (h hostAPI) chipOf(ordinal int) (string, error) {
	p := h.Params("CUpti_Profiler_Initialize_Params")
	if err := h.call("cuptiProfilerInitialize", p); err != nil {
		return "", err
	}
	p = h.Params("CUpti_Device_GetChipName_Params").SetNumber("deviceIndex", uint64(ordinal))
	result := try("cuptiDeviceGetChipName", p)
	if err := h.check(fmt.Sprintf("cuptiDeviceGetChipName for device %d", ordinal), result); err != nil {
		return "", err
	}
	return p.Text("pChipName"), nil
}

// hostChip is CUPTI's host object: one chip, as one kind of profiler sees it.
type hostChip struct {
	hostAPI
	name   string
	kind   cupti.ProfilerType
	object uint64
	// lookupErr is set once CUPTI has failed to say whether the chip has a metric. A
	// formula may then lack a term.
	lookupErr *error
}

func (h hostAPI) openChip(name string, kind cupti.ProfilerType) (hostChip, error) {
	p := h.params("Initialize").SetNumber("profilerType", uint64(kind)).SetText("pChipName", name)
	if err := h.check("cuptiProfilerHostInitialize for "+name, try("cuptiProfilerHostInitialize", p)); err != nil {
		return hostChip{}, err
	}
	return hostChip{h, name, kind, p.Number("pHostObject"), new(error)}, nil
}

func (c hostChip) params(function string) *library.Params {
	return c.hostAPI.params(function).SetNumber("pHostObject", c.object)
}

// close ignores a failure, which only leaks the object.
func (c hostChip) close() { try("cuptiProfilerHostDeinitialize", c.params("Deinitialize")) }

func (c hostChip) baseMetrics(t cupti.MetricType) ([]string, error) {
	p := c.params("GetBaseMetrics").SetNumber("metricType", uint64(t))
	if err := c.call("cuptiProfilerHostGetBaseMetrics", p); err != nil {
		return nil, err
	}
	return p.Texts("ppMetricNames", "numMetrics"), nil
}

// isMetric reports whether name is a base metric of that type with one of its
// suffixes. Asking for its properties would not tell: 13.x ignores the suffix there.
func (c hostChip) isMetric(name string, t cupti.MetricType) bool {
	p := c.params("GetSubMetrics").SetNumber("metricType", uint64(t)).SetText("pMetricName", name)
	result := try("cuptiProfilerHostGetSubMetrics", p)
	if result != cupti.Success && result != cupti.ErrorInvalidMetricName && result != cupti.ErrorInvalidParameter {
		*c.lookupErr = c.check("cuptiProfilerHostGetSubMetrics for "+name, result)
	}
	endsName := func(suffix string) bool { return strings.HasSuffix(name, suffix) }
	return result == cupti.Success && slices.ContainsFunc(p.Texts("ppSubMetrics", "numOfSubmetrics"), endsName)
}

// properties needs a name with its suffix on 12.x.
func (c hostChip) properties(name string) (unit, block, description string, err error) {
	// The struct ends before the collection scope, for which 13.1 takes a hundred times as long as for the rest.
	p := c.params("GetMetricProperties").EndAt("metricType").SetText("pMetricName", name)
	if result := try("cuptiProfilerHostGetMetricProperties", p); result != cupti.Success {
		return "", "", "", c.check("cuptiProfilerHostGetMetricProperties for "+name, result)
	}
	return p.Text("pDimUnit"), p.Text("pHwUnit"), p.Text("pDescription"), nil
}

// passes builds the configuration for metrics. If CUPTI will not take them, the
// error is backend.ErrInvalidConfig.
func (c hostChip) passes(metrics []string) (int, error) {
	// An object keeps the metrics that it was given, so each list needs its own.
	c, err := c.openChip(c.name, c.kind)
	if err != nil {
		return 0, err
	}
	defer c.close()
	configure := func(function string, p *library.Params) error {
		result := try(function, p)
		err := c.check(function, result)
		if err == nil || errors.Is(err, backend.ErrPermission) || result == cupti.ErrorOutOfMemory {
			return err
		}
		return capture.Errorf(backend.ErrInvalidConfig, "%s: %v", function, result)
	}
	p := c.params("ConfigAddMetrics").SetTexts("ppMetricNames", "numMetrics", metrics)
	if err := configure("cuptiProfilerHostConfigAddMetrics", p); err != nil {
		return 0, err
	}
	p = c.params("GetConfigImageSize")
	if err := configure("cuptiProfilerHostGetConfigImageSize", p); err != nil {
		return 0, err
	}
	size := p.Number("configImageSize")
	image := make([]byte, size)
	p = c.params("GetConfigImage").SetNumber("configImageSize", size).SetBytes("pConfigImage", image)
	if err := c.call("cuptiProfilerHostGetConfigImage", p); err != nil {
		return 0, err
	}
	p = c.hostAPI.params("GetNumOfPasses").SetNumber("configImageSize", size).SetBytes("pConfigImage", image)
	if err := c.call("cuptiProfilerHostGetNumOfPasses", p); err != nil {
		return 0, err
	}
	// CUPTI says zero for metrics that are constants of the chip, but the kernel still runs.
	return max(1, int(p.Number("numOfPasses"))), nil
}

// checkPermission asks which counters the device has free: that needs no context,
// but does need the hardware.
func (h hostAPI) checkPermission() error {
	const function = "cuptiPmSamplingGetCounterAvailability"
	p := h.Params("CUpti_PmSampling_GetCounterAvailability_Params")
	result := try(function, p)
	if size := p.Number("counterAvailabilityImageSize"); result == cupti.Success && size > 0 {
		result = try(function, p.SetBytes("pCounterAvailabilityImage", make([]byte, size)))
	}
	if result == cupti.ErrorInsufficientPrivileges || result == cupti.ErrorVirtualizedDeviceInsufficientPrivileges {
		return h.check(function, result)
	}
	return nil // a device that cannot sample can still count kernels
}
