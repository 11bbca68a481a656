//go:build cupti && linux && cgo

package cupti

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/internal/capture"
)

// hostAPI is the half of CUPTI's profiler that knows chips and needs no GPU.
type hostAPI struct {
	*library
	release *release
}

// hostLock is held while a hostAPI is in use: CUPTI does not say that threads may share it.
var hostLock sync.Mutex

// withHostAPI runs use, unless the library is too old.
func (l *library) withHostAPI(r *release, use func(hostAPI) error) error {
	if _, described := r.view.Struct("CUpti_Profiler_Host_Initialize_Params"); !described ||
		l.calls.cuptiProfilerHostInitialize == 0 {
		return capture.Errorf(backend.ErrUnsupported,
			"cupti: counters need CUPTI 12.6 or later, and %s is %s: name a newer one in %s",
			l.cupti.Path, r.name(), overrideVariable)
	}
	hostLock.Lock()
	defer hostLock.Unlock()
	return use(hostAPI{l, r})
}

func (h hostAPI) params(function string) *paramBlock {
	return newParamBlock(h.release.view, "CUpti_Profiler_Host_"+function+"_Params")
}

func (h hostAPI) check(function string, result Result) error {
	class, remedy := backend.ErrUnavailable, fmt.Sprintf("check that CUPTI %s suits the driver and the device",
		h.release.name())
	switch result {
	case Success:
		return nil
	case ErrorInsufficientPrivileges, ErrorVirtualizedDeviceInsufficientPrivileges:
		class = backend.ErrPermission
		remedy = "run as root (in a container, with CAP_SYS_ADMIN), or load the nvidia module with " +
			"NVreg_RestrictProfilingToAdminUsers=0"
	case ErrorNotInitialized:
		remedy = fmt.Sprintf("check that the libnvperf_host.so and libnvperf_target.so of CUPTI %s are in %s",
			h.release.name(), filepath.Dir(h.cupti.Path))
	case ErrorNotSupported, ErrorVirtualizedDeviceNotSupported, resultMissing:
		class = backend.ErrUnsupported
	}
	return capture.Errorf(class, "cupti: %s: %v: %s", function, result, remedy)
}

func (h hostAPI) chips() ([]string, error) {
	p := h.params("GetSupportedChips")
	if err := h.check("cuptiProfilerHostGetSupportedChips", p.pass(h.calls.profilerHostGetSupportedChips)); err != nil {
		return nil, err
	}
	return p.texts("ppChipNames", "numChips"), nil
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
	if i := slices.IndexFunc(chips, func(chip string) bool { return strings.EqualFold(chip, name) }); i >= 0 &&
		!refused(chips[i]) {
		return chips[i], nil
	}
	chips = slices.DeleteFunc(chips, refused)
	slices.Sort(chips)
	return "", capture.Errorf(backend.ErrInvalidConfig,
		"cupti: CUPTI %s knows no chip %q: choose from %s", h.release.name(), name, strings.Join(chips, ", "))
}

// chipOf names the chip of a device.
func (h hostAPI) chipOf(ordinal int) (string, error) {
	p := newParamBlock(h.release.view, "CUpti_Profiler_Initialize_Params")
	if err := h.check("cuptiProfilerInitialize", p.pass(h.calls.profilerInitialize)); err != nil {
		return "", err
	}
	p = newParamBlock(h.release.view, "CUpti_Device_GetChipName_Params").setNumber("deviceIndex", uint64(ordinal))
	if err := h.check(fmt.Sprintf("cuptiDeviceGetChipName for device %d", ordinal),
		p.pass(h.calls.deviceGetChipName)); err != nil {
		return "", err
	}
	return p.text("pChipName"), nil
}

// hostChip is CUPTI's host object: one chip, as one kind of profiler sees it.
type hostChip struct {
	hostAPI
	name   string
	kind   ProfilerType
	object uint64
	// doubt is set once CUPTI has failed to say whether the chip has a metric. A
	// formula may then lack a term.
	doubt *error
}

func (h hostAPI) openChip(name string, kind ProfilerType) (hostChip, error) {
	p := h.params("Initialize").setNumber("profilerType", uint64(kind)).setText("pChipName", name)
	if err := h.check("cuptiProfilerHostInitialize for "+name, p.pass(h.calls.profilerHostInitialize)); err != nil {
		return hostChip{}, err
	}
	return hostChip{h, name, kind, p.number("pHostObject"), new(error)}, nil
}

func (c hostChip) params(function string) *paramBlock {
	return c.hostAPI.params(function).setNumber("pHostObject", c.object)
}

// close ignores a failure, which only leaks the object.
func (c hostChip) close() { c.params("Deinitialize").pass(c.calls.profilerHostDeinitialize) }

func (c hostChip) baseMetrics(t MetricType) ([]string, error) {
	p := c.params("GetBaseMetrics").setNumber("metricType", uint64(t))
	if err := c.check("cuptiProfilerHostGetBaseMetrics", p.pass(c.calls.profilerHostGetBaseMetrics)); err != nil {
		return nil, err
	}
	return p.texts("ppMetricNames", "numMetrics"), nil
}

// isMetric reports whether name is a base metric of that type with one of its
// suffixes. Asking for its properties would not tell: 13.x ignores the suffix there.
func (c hostChip) isMetric(name string, t MetricType) bool {
	p := c.params("GetSubMetrics").setNumber("metricType", uint64(t)).setText("pMetricName", name)
	result := p.pass(c.calls.profilerHostGetSubMetrics)
	if result != Success && result != ErrorInvalidMetricName && result != ErrorInvalidParameter {
		*c.doubt = c.check("cuptiProfilerHostGetSubMetrics for "+name, result)
	}
	return result == Success &&
		slices.ContainsFunc(p.texts("ppSubMetrics", "numOfSubmetrics"), func(suffix string) bool {
			return strings.HasSuffix(name, suffix)
		})
}

// properties needs a name with its suffix on 12.x.
func (c hostChip) properties(name string) (unit, block, description string, err error) {
	// The next member, the collection scope, takes 13.1 a hundred times as long as the rest.
	p := c.params("GetMetricProperties").endAt("metricType").setText("pMetricName", name)
	if result := p.pass(c.calls.profilerHostGetMetricProperties); result != Success {
		return "", "", "", c.check("cuptiProfilerHostGetMetricProperties for "+name, result)
	}
	return p.text("pDimUnit"), p.text("pHwUnit"), p.text("pDescription"), nil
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
	judge := func(function string, result Result) error {
		err := c.check(function, result)
		if err == nil || errors.Is(err, backend.ErrPermission) || result == ErrorOutOfMemory {
			return err
		}
		return capture.Errorf(backend.ErrInvalidConfig, "%s: %v", function, result)
	}
	p := c.params("ConfigAddMetrics").setTexts("ppMetricNames", "numMetrics", metrics)
	if err := judge("cuptiProfilerHostConfigAddMetrics", p.pass(c.calls.profilerHostConfigAddMetrics)); err != nil {
		return 0, err
	}
	p = c.params("GetConfigImageSize")
	if err := judge("cuptiProfilerHostGetConfigImageSize", p.pass(c.calls.profilerHostGetConfigImageSize)); err != nil {
		return 0, err
	}
	size := p.number("configImageSize")
	image := make([]byte, size)
	p = c.params("GetConfigImage").setNumber("configImageSize", size).setBytes("pConfigImage", image)
	if err := c.check("cuptiProfilerHostGetConfigImage", p.pass(c.calls.profilerHostGetConfigImage)); err != nil {
		return 0, err
	}
	p = c.hostAPI.params("GetNumOfPasses").setNumber("configImageSize", size).setBytes("pConfigImage", image)
	if err := c.check("cuptiProfilerHostGetNumOfPasses", p.pass(c.calls.profilerHostGetNumOfPasses)); err != nil {
		return 0, err
	}
	// CUPTI says zero for metrics that are constants of the chip, but the kernel still runs.
	return max(1, int(p.number("numOfPasses"))), nil
}
