package profiler

import (
	"cmp"
	"time"

	"github.com/gpuprof/gpuprof/internal/capture/session"
)

// DutyCycle says how little of the time an estimate records.
type DutyCycle struct {
	// Budget is the greatest share of the time that goes to the windows, their starting
	// and stopping included, and so the most that they can slow the program. It is
	// above 0 and at most 1. Zero means 0.01. No more than a third is used.
	Budget float64
	// Window is how long each recording lasts at least. Zero means 100 ms. While the GPU
	// takes longer than that to finish a window's work, windows grow to match, up to 5 s.
	Window time.Duration
}

// estimateStopTimeout is long because a window that gave up on long kernels would leave out the costliest work.
const estimateStopTimeout = 30 * time.Second

// StartEstimate is StartAggregate for profiling that is always on. It records short
// windows at random intervals, and WriteTo scales their totals up to the whole time, in
// a profile that is marked as an estimate. The estimates are unbiased, and the profile's
// comments give their 95% intervals. The counts in the Stats of Stop are not scaled.
//
// Each window waits for the work that it saw launched, so here a StopTimeout of zero
// means 30 seconds. WriteTo waits for no window but the first.
//
// A window that falls within a recording that must be the only one is left out.
func (p *Profiler) StartEstimate(c Config, d DutyCycle) (*Aggregate, error) {
	c.StopTimeout = cmp.Or(c.StopTimeout, estimateStopTimeout)
	o, err := p.checkAggregate(c)
	switch {
	case err != nil:
		return nil, err
	case !(d.Budget >= 0 && d.Budget <= 1):
		return nil, invalid("Budget is %v: it is a share of the time, such as 0.01", d.Budget)
	case d.Window < 0:
		return nil, invalid("Window is %v: it cannot be negative", d.Window)
	}
	window := min(cmp.Or(d.Window, 100*time.Millisecond), forever)
	r, err := session.StartEstimate(p.hub, o, cmp.Or(d.Budget, 0.01), window)
	if err != nil {
		return nil, err
	}
	return &Aggregate{r}, nil
}
