//go:build rocm && linux && cgo

package collector

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/backend/rocprof"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/library"
	"github.com/gpuprof/gpuprof/backend/rocprof/metrics"
	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/internal/counters"
	"github.com/gpuprof/gpuprof/tracing"
)

// These two are those of collector.h.
type counterSet struct {
	agent, _       uint64
	count, sampled uint32
	ids            [counters.MaxNames]uint64
	averaged       [counters.MaxNames]bool
}

type counting struct {
	period             uint64
	launches           uint32
	choosing, restarts bool
}

// gpuCounters is a list of counters as one GPU collects it.
type gpuCounters struct {
	counters.Set
	forCollector counterSet
	notice       string
}

// counterPlan is what a request's counters need. Without any it is zero.
type counterPlan struct {
	gpus     []gpuCounters
	settings counting
	notices  []string
}

// fit asks the SDK whether one GPU can count the names at once.
func (l *planner) fit(g library.GPU, names []string, sampled bool) (gpuCounters, error) {
	catalogue, err := l.Catalogue(g)
	if err != nil {
		return gpuCounters{}, err
	}
	try := func(names []string) (c gpuCounters, f capture.Failure, err error) {
		var device *metrics.Device
		if sampled {
			device, c.forCollector.sampled = &metrics.Device{ComputeUnits: g.Processors, Dies: g.Dies}, 1
		}
		if c.Set, c.notice, err = catalogue.Resolve(names, device); err != nil {
			return c, f, library.InvalidCounters("%w", err)
		} else if len(c.Native) > counters.MaxNames {
			return c, f, library.InvalidCounters("the list needs %d of AMD's: a recording takes up to %d",
				len(c.Native), counters.MaxNames)
		}
		c.forCollector.agent, c.forCollector.count = g.Agent, uint32(len(c.Native))
		for i, name := range c.Native {
			c.forCollector.ids[i], c.forCollector.averaged[i] = catalogue.ID(name), catalogue.Rate(name)
		}
		f, err = l.tryCounters(&c.forCollector)
		return c, f, err
	}
	c, f, err := try(names)
	if err != nil || f.Call == "" {
		return c, err
	} else if rocprof.Status(f.Result) != rocprof.StatusErrorExceedsHWLimit {
		return c, library.SDKError(f.Call, rocprof.Status(f.Result))
	}

	var remedies []string
	if i := slices.Index(names, tracing.FLOPs); i >= 0 {
		parts := metrics.FLOPParts()
		remedies = append(remedies,
			"in place of flops name the widths that your kernels use, of "+strings.Join(parts, ", "))
		names = slices.Concat(names[:i], parts, names[i+1:])
	}
	if split := counters.Split(names, func(names []string) bool {
		_, f, err := try(names)
		return err == nil && f.Call == ""
	}); split != "" {
		remedies = append(remedies, split)
	}
	return c, library.InvalidCounters("device %d (%s) cannot count these at once, and AMD does not replay kernels (%s: %v): %s",
		g.Ordinal, g.Architecture, f.Call, rocprof.Status(f.Result), strings.Join(remedies, ", or "))
}

// planCounters passes over a GPU for which the SDK has no counters, if it has some for another.
func (l *planner) planCounters(trace tracing.Selection, k tracing.KernelCounters,
	s tracing.CounterSampling) (p counterPlan, err error) {
	names, sampled := slices.Concat(k.Names, s.Names), len(s.Names) > 0
	if len(names) == 0 || len(l.GPUs) == 0 {
		return p, nil
	}
	if kernels, _ := work(trace); !kernels && !sampled {
		return p, library.InvalidCounters("their values are part of kernels' events, and the filter selects none: " +
			"add kernel to it")
	}
	var uncounted error
	for _, g := range l.GPUs {
		c, err := l.fit(g, names, sampled)
		if errors.Is(err, backend.ErrUnsupported) {
			uncounted = err
			p.notices = append(p.notices, fmt.Sprintf("Device %d (%s) is not counted: the SDK has no counters for it.",
				g.Ordinal, g.Architecture))
			continue
		} else if err != nil {
			return p, err
		}
		p.gpus = append(p.gpus, c)
		p.settings.restarts = p.settings.restarts || sampled && slices.Contains(c.forCollector.averaged[:], true)
		if c.notice != "" && !slices.Contains(p.notices, c.notice) {
			p.notices = append(p.notices, c.notice)
		}
	}
	if len(p.gpus) == 0 {
		return p, uncounted
	}
	if err := l.CheckAccess(sampled); err != nil {
		return p, err
	}
	p.settings.period, p.settings.launches, p.settings.choosing = uint64(counters.Period(s)),
		uint32(min(k.Launches, math.MaxUint32)), k.Kernel != ""
	if !sampled && (p.settings.choosing || k.Launches > 0) {
		p.notices = append(p.notices,
			"While it counts, the SDK runs one kernel at a time on each GPU, also of those that are not counted.")
	} else if sampled && !mayMonitor() {
		p.notices = append(p.notices,
			"Without CAP_PERFMON the SDK cannot lock a GPU for profiling, "+
				"so sampled counters may miss some of its work.")
	}
	return p, nil
}

func mayMonitor() bool {
	var sets [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
	return err == nil && (sets[0].Effective&(1<<unix.CAP_SYS_ADMIN) != 0 ||
		sets[1].Effective&(1<<(unix.CAP_PERFMON-32)) != 0)
}

// within reports whether the sets that were reserved have all that p needs.
func (p *counterPlan) within(reserved []gpuCounters) bool {
	return slices.EqualFunc(p.gpus, reserved, func(wanted, have gpuCounters) bool {
		return wanted.forCollector.sampled == have.forCollector.sampled &&
			!slices.ContainsFunc(wanted.Native, func(name string) bool { return !slices.Contains(have.Native, name) })
	})
}

func (p *counterPlan) forCollector() (sets []counterSet) {
	for _, g := range p.gpus {
		sets = append(sets, g.forCollector)
	}
	return sets
}

// forDecoder has p's formulas, over the values that the collector was configured to read.
func (p *counterPlan) forDecoder(configured []gpuCounters) map[uint64]counters.Set {
	sets := map[uint64]counters.Set{}
	for i, g := range p.gpus {
		sets[g.forCollector.agent] = counters.Set{Native: configured[i].Native, Formulas: g.Formulas}
	}
	return sets
}
