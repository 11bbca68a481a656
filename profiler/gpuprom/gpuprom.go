// Package gpuprom gives Prometheus a process's use of its GPUs.
//
//	collector, err := gpuprom.Start(p, gpuprom.Options{Labels: []string{"tenant"}})
//	...
//	prometheus.MustRegister(collector)
//
// The metrics are these. Counters begin at Start, and are usually about a tenth of a second old.
//
//	gpuprof_busy_seconds_total{device}               time in which any kernel, copy or memset ran
//	gpuprof_kernel_seconds_total{device,kind,...}    the durations of kernels, by Options.Labels too
//	gpuprof_kernels_total{device,kind,...}
//	gpuprof_copy_seconds_total{device,direction}
//	gpuprof_copy_bytes_total{device,direction}
//	gpuprof_copies_total{device,direction}
//	gpuprof_blocked_seconds_total{call}              as in the block profile; on AMD, with Options.Block at Open
//	gpuprof_memory_in_use_bytes{device,kind}         with Options.Heap at Open
//	gpuprof_memory_incomplete                        1 if those may be wrong, because records were lost
//	gpuprof_lost_events_total{cause}                 what the counters lack: dropped or untimed
//	gpuprof_incomplete                               1 if they may lack more than that
//	gpuprof_last_update_timestamp_seconds            stands still behind a long or hung kernel, a failure or Stop
package gpuprom

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"sync"

	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/internal/waits"
	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/tracing"
)

// Options says how the kernels are told apart.
type Options struct {
	// Labels are the keys of the pprof labels that the metrics of kernels have. The work of a
	// batch is divided among its requests, as in a profile. Values are cut to 128 bytes.
	Labels []string
	// MaxLabelSets bounds the combinations of those labels' values. In later ones, every value
	// is "(other)". Zero means 200.
	MaxLabelSets int
}

const defaultMaxLabelSets = 200

// labelName matches the names that every release of Prometheus takes, and that it does not keep for itself.
var labelName = regexp.MustCompile(`^_?[a-zA-Z][a-zA-Z0-9_]*$`)

func (o Options) check() error {
	invalid := func(format string, args ...any) error {
		return capture.Errorf(profiler.ErrInvalidConfig, "gpuprom: "+format, args...)
	}
	if o.MaxLabelSets < 0 {
		return invalid("MaxLabelSets is %d: it cannot be negative", o.MaxLabelSets)
	}
	for i, key := range o.Labels {
		switch {
		case !labelName.MatchString(key):
			return invalid("the label %q is no name for Prometheus: use letters, digits and underscores", key)
		case key == "device" || key == "kind":
			return invalid("the label %q is one that the metrics have already: give it another key", key)
		case slices.Contains(o.Labels[:i], key):
			return invalid("the label %q is given twice", key)
		}
	}
	return nil
}

// Collector is a prometheus.Collector. It is safe for concurrent use, and a scrape never waits for the GPU.
type Collector struct {
	profiler  *profiler.Profiler
	recording *profiler.Recording
	metrics   metrics

	mu     sync.Mutex
	totals totals
}

// Start begins a recording that feeds the metrics. It takes no stacks, and runs beside any
// other recording on the terms of Profiler.Start.
func Start(p *profiler.Profiler, o Options) (*Collector, error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	o.Labels, o.MaxLabelSets = slices.Clone(o.Labels), cmp.Or(o.MaxLabelSets, defaultMaxLabelSets)
	c := &Collector{profiler: p, metrics: newMetrics(o.Labels), totals: newTotals(o)}
	// A profiler with no vendor is that of gpuprof serve, whose processes number the GPUs in different ways.
	c.totals.devices.byUUID = p.Info().Vendor == ""
	start := func(others tracing.Filter) (err error) {
		work := others.With(tracing.Kernel).With(tracing.Copy).With(tracing.Memset)
		c.recording, err = p.Start(profiler.Config{Trace: work, OnBatch: c.add})
		return err
	}
	err := start(waits.Filter(p.Info().Vendor))
	if errors.Is(err, profiler.ErrLocked) {
		c.totals.blocked = nil // the calls were not reserved
		err = start(tracing.Filter{})
	}
	if err != nil {
		return nil, err
	}
	return c, nil
}

func (c *Collector) add(b *tracing.Batch) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.totals.add(b)
}

// Stop is as profiler.Recording.Stop. The counters then keep their last values.
func (c *Collector) Stop() (profiler.Stats, error) {
	stats, err := c.recording.Stop()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.totals.lost = stats.Lost
	return stats, err
}
