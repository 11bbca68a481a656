package gpuprom

import (
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/gpuprof/gpuprof/profiler"
)

// metrics describes what a Collector gives.
type metrics struct {
	busy, kernelTime, kernels, copyTime, copyBytes, copies, blocked *prometheus.Desc
	memory, memoryIncomplete, lost, incomplete, updated             *prometheus.Desc

	all []*prometheus.Desc
}

func newMetrics(labels []string) (m metrics) {
	add := func(name, help string, labels ...string) *prometheus.Desc {
		d := prometheus.NewDesc("gpuprof_"+name, help, labels, nil)
		m.all = append(m.all, d)
		return d
	}
	ofKernels := append([]string{"device", "kind"}, labels...)
	m.busy = add("busy_seconds_total", "Time in which a kernel, copy or memset of this process ran.", "device")
	m.kernelTime = add("kernel_seconds_total", "Summed durations of kernels, which may overlap.", ofKernels...)
	m.kernels = add("kernels_total", "Kernels that ran.", ofKernels...)
	m.copyTime = add("copy_seconds_total", "Summed durations of copies.", "device", "direction")
	m.copyBytes = add("copy_bytes_total", "Bytes that were copied.", "device", "direction")
	m.copies = add("copies_total", "Copies that ran.", "device", "direction")
	m.blocked = add("blocked_seconds_total", "Time that threads waited for a GPU, summed over threads.", "call")
	m.memory = add("memory_in_use_bytes", "Memory that was allocated since Open and not freed.", "device", "kind")
	m.memoryIncomplete = add("memory_incomplete", "1 if records of allocations or frees may have been lost.")
	m.lost = add("lost_events_total", "Events that the other counters lack.", "cause")
	m.incomplete = add("incomplete", "1 if the counters may lack more events than were counted as lost.")
	m.updated = add("last_update_timestamp_seconds", "The metrics count the work that finished before this time.")
	return m
}

// Describe is part of prometheus.Collector.
func (c *Collector) Describe(to chan<- *prometheus.Desc) {
	for _, d := range c.metrics.all {
		to <- d
	}
}

// Collect is part of prometheus.Collector.
func (c *Collector) Collect(to chan<- prometheus.Metric) {
	// They are sent with no lock held, so that a slow scrape loses no events.
	var s samples
	c.readTotals(&s)
	c.readMemory(&s)
	for _, metric := range s {
		to <- metric
	}
}

type samples []prometheus.Metric

func (s *samples) add(d *prometheus.Desc, kind prometheus.ValueType, value float64, labels []string) {
	metric, err := prometheus.NewConstMetric(d, kind, value, labels...)
	if err != nil {
		metric = prometheus.NewInvalidMetric(d, err)
	}
	*s = append(*s, metric)
}

func (s *samples) counter(d *prometheus.Desc, value float64, labels ...string) {
	s.add(d, prometheus.CounterValue, value, labels)
}

func (s *samples) gauge(d *prometheus.Desc, value float64, labels ...string) {
	s.add(d, prometheus.GaugeValue, value, labels)
}

func (s *samples) flag(d *prometheus.Desc, set bool) {
	if set {
		s.gauge(d, 1)
	} else {
		s.gauge(d, 0)
	}
}

const second = float64(time.Second)

func (c *Collector) readTotals(s *samples) {
	settled := time.Now().Add(-c.recording.Lag())
	c.mu.Lock()
	defer c.mu.Unlock()
	m, t := &c.metrics, &c.totals
	for device, busy := range t.busy {
		s.counter(m.busy, float64(busy.total)/second, t.devices.label(device))
	}
	for key, sum := range t.kernels {
		labels := append([]string{t.devices.label(key.device), string(key.kind)}, t.labels.values[key.labels]...)
		s.counter(m.kernelTime, sum.time/second, labels...)
		s.counter(m.kernels, sum.count, labels...)
	}
	for key, sum := range t.copies {
		labels := []string{t.devices.label(key.device), string(key.direction)}
		s.counter(m.copyTime, sum.time/second, labels...)
		s.counter(m.copyBytes, sum.bytes, labels...)
		s.counter(m.copies, sum.count, labels...)
	}
	for call, time := range t.blocked {
		s.counter(m.blocked, float64(time)/second, string(call))
	}
	s.counter(m.lost, float64(t.lost.Dropped), "dropped")
	s.counter(m.lost, float64(t.lost.Untimed), "untimed")
	s.flag(m.incomplete, t.lost.Unknown)
	s.gauge(m.updated, float64(min(t.updated.UnixMilli(), settled.UnixMilli()))/1000)
}

func (c *Collector) readMemory(s *samples) {
	heap, err := c.profiler.HeapStats()
	if errors.Is(err, profiler.ErrLocked) {
		return
	}
	s.flag(c.metrics.memoryIncomplete, err != nil || !heap.Lost.Complete())
	c.mu.Lock()
	defer c.mu.Unlock()
	devices := &c.totals.devices
	type place struct{ device, kind string }
	bytes := map[place]int64{}
	for _, use := range heap.InUse {
		at := place{"host", use.Kind}
		switch {
		case use.Device < 0:
		case devices.byUUID && use.UUID != "": // the heap's recording may know a process before this one does
			at.device = use.UUID
		default:
			at.device = devices.label(devices.number(use.Process, uint32(use.Device)))
		}
		bytes[at] += use.Bytes
	}
	for at, sum := range bytes {
		s.gauge(c.metrics.memory, float64(sum), at.device, at.kind)
	}
}
