//go:build cupti && linux && cgo

package collector

import (
	"slices"
	"strings"

	"github.com/gpuprof/gpuprof/backend/cupti"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/library"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/release"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/wire"
	"github.com/gpuprof/gpuprof/backend/cupti/metrics"
	"github.com/gpuprof/gpuprof/internal/stalls"
	"github.com/gpuprof/gpuprof/tracing"
)

func (b builder) keepCubins(keep bool) {
	b.onResource(when(keep, wire.DoCubin),
		cupti.ResourceCallbackModuleLoaded, cupti.ResourceCallbackModuleUnloadStarting)
}

func (b builder) addPCSampling(settings *tracing.PCSampling) error {
	switch {
	case settings == nil:
		return nil
	case b.View.Newer: // the size of an array's element has changed before
		return library.Unsupported(
			"PC sampling: its layout in CUPTI %s is unknown: update gpuprof, or regenerate its tables", b.Name())
	case settings.Method != "":
		return library.Unsupported("PC sampling: the method %s is AMD's: leave it out", settings.Method)
	case !b.tracesKernels():
		return library.Invalid("PC sampling needs the domain kernel among the traced events")
	}
	s := stalls.WithDefaults(*settings)
	element, _ := b.View.Struct("CUpti_PCSamplingPCData")
	b.plan.PCs = wire.PlanPCs{
		HardwareBuffer: uint64(s.HardwareBuffer),
		ScratchBuffer:  uint64(s.ScratchBuffer),
		Period:         uint32(s.Period),
		PerDrain:       uint32(s.PCsPerDrain),
		Serialize:      s.Serialize,
		Stride:         uint32(element.Size),
	}
	if len(s.StallReasons) > 0 {
		names := []string{"smsp__pcsamp_sample_count", "smsp__pcsamp_samples_data_dropped"}
		for _, name := range slices.Compact(slices.Sorted(slices.Values(s.StallReasons))) {
			names = append(names, release.StallPrefix+name, release.StallPrefix+name+release.NotIssuedSuffix)
		}
		copy(b.plan.PCs.Reasons[:wire.PlanReasons-2], strings.Join(names, "\x00"))
	}
	b.keepCubins(true)
	b.onResource(wire.DoPCs, cupti.ResourceCallbackContextDestroyStarting)
	for c, actions := range b.driverCalls() {
		switch {
		case launchesOneKernel(c) || c.Launches == tracing.Graph:
			*actions |= wire.DoPCs | when(s.Serialize, wire.DoDrainPCs)
		case beginsCapture(c):
			*actions |= wire.DoPCs
		}
	}
	return nil
}

// checkPCSampling finds out what can be known before a recording, by the first device.
func checkPCSampling(s *tracing.PCSampling) error {
	if s == nil {
		return nil
	}
	l, err := library.Load()
	if err != nil {
		return err
	}
	if l.CUPTI.Proc("cuptiPmSamplingGetCounterAvailability") != 0 {
		if err := metrics.CheckPermission(); err != nil {
			return err
		}
	}
	if len(s.StallReasons) == 0 {
		return nil
	}
	offered, err := metrics.StallReasons(0)
	if err != nil {
		return err
	}
	if err := stalls.CheckReasons(s.StallReasons, offered); err != nil {
		return library.Invalid("%w", err)
	}
	return nil
}
