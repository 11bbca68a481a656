package stacks

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/gpuprof/gpuprof/internal/names"
	"github.com/gpuprof/gpuprof/internal/shares"
	"github.com/gpuprof/gpuprof/tracing"
)

// These bound the kernels and labels that have intervals of their own. Each key has its own
// room, so that ids do not crowd out tenants.
const (
	maxTrackedKeys   = 32
	maxTrackedValues = 1000 // of one key, and also kernels
	maxTrackedBytes  = 256  // of a value
	// maxListed is how many of one key's values, or of the kernels, the comments give.
	maxListed = 100
)

// Estimate adds up windows that each stand for a longer span of time. It is not safe
// for concurrent use, but a clone that nothing is added to is.
type Estimate struct {
	// ofBatches has, during Add, the time that is yet to be divided among requests.
	ofBatches map[*tracing.Origin]float64

	sum   *Sum
	spans spans
	// cutOff says that some window gave up on work that was still running.
	cutOff bool

	totals  [lost]series
	kernels seriesByName            // kernel_time
	labels  map[string]seriesByName // gpu_time, by key
}

type seriesByName map[string]*series

func (m seriesByName) add(name string, value float64) {
	if m[name] == nil && len(m) < maxTrackedValues {
		m[name] = new(series)
	}
	if s := m[name]; s != nil {
		s.open += value
	}
}

func (m seriesByName) endWindow(span float64) {
	for _, s := range m {
		s.endWindow(span)
	}
}

func (m seriesByName) clone() seriesByName {
	clone := make(seriesByName, len(m))
	for name, s := range m {
		clone[name] = new(*s)
	}
	return clone
}

// NewEstimate returns an empty Estimate.
func NewEstimate() *Estimate {
	return &Estimate{
		sum: New(), kernels: seriesByName{}, labels: map[string]seriesByName{},
		ofBatches: map[*tracing.Origin]float64{},
	}
}

// BeginWindow comes before the work of each window.
func (e *Estimate) BeginWindow() {
	for i := range e.sum.rows {
		e.sum.rows[i].earlier = e.sum.rows[i].amounts
	}
}

// Add adds work of the current window. Each event counts weight times.
func (e *Estimate) Add(b *tracing.Batch, weight int64) {
	e.sum.add(b, weight)
	for i := range b.Events {
		e.track(&b.Events[i], float64(weight))
	}
	var alike shares.Batches
	byBatch := map[*tracing.Origin]float64{}
	for origin, duration := range e.ofBatches {
		byBatch[alike.First(origin)] += duration
	}
	for origin, duration := range byBatch {
		for _, share := range origin.Shares() {
			e.trackLabels(share.Labels, share.Fraction*duration)
		}
	}
	clear(e.ofBatches)
}

func (e *Estimate) track(event *tracing.Event, weight float64) {
	duration := weight * float64(max(event.End-event.Start, 0))
	switch event.Domain {
	case tracing.Kernel:
		e.totals[kernelTime].open += duration
		e.totals[kernelCount].open += weight
		if len(event.Name) <= maxTextBytes {
			e.kernels.add(event.Name, duration)
		}
	case tracing.Copy:
		e.totals[copyTime].open += duration
		e.totals[copyCount].open += weight
		e.totals[copyBytes].open += weight * float64(event.Bytes)
	case tracing.Memset:
		e.totals[memsetTime].open += duration
		e.totals[memsetCount].open += weight
	default:
		return
	}
	e.totals[gpuTime].open += duration
	if event.Origin.IsBatch() {
		e.ofBatches[event.Origin] += duration
	} else {
		e.trackLabels(event.Origin.OwnLabels(), duration)
	}
}

func (e *Estimate) trackLabels(labels []tracing.Label, duration float64) {
	for _, label := range labels {
		if e.labels[label.Key] == nil && len(e.labels) < maxTrackedKeys {
			e.labels[label.Key] = seriesByName{}
		}
		if values := e.labels[label.Key]; values != nil && label.Value != "" && len(label.Value) <= maxTrackedBytes {
			values.add(label.Value, duration)
		}
	}
}

// EndWindow takes the time that the current window stands for, which is its length times its weight.
// cutOff says that it gave up on work that was still running, so that nothing bounds the estimate.
func (e *Estimate) EndWindow(span time.Duration, cutOff bool) {
	e.cutOff = e.cutOff || cutOff
	e.spans.add(float64(span), e.totals[gpuTime].open == 0)
	for i := range e.totals {
		e.totals[i].endWindow(float64(span))
	}
	e.kernels.endWindow(float64(span))
	for key, values := range e.labels {
		if e.sum.keys.kept[key] {
			values.endWindow(float64(span))
		} else {
			delete(e.labels, key)
		}
	}
}

// Clone returns an independent Estimate with the same windows.
func (e *Estimate) Clone() *Estimate {
	clone := *e
	clone.sum, clone.kernels, clone.labels = e.sum.Clone(), e.kernels.clone(), map[string]seriesByName{}
	for key, values := range e.labels {
		clone.labels[key] = values.clone()
	}
	return &clone
}

// GPUTime estimates, in nanoseconds, the time of the work that was launched in the elapsed time.
func (e *Estimate) GPUTime(c Coverage) Interval {
	return e.interval(&e.totals[gpuTime], gpuTime, c)
}

// GPUTimeOf is GPUTime for the work that has a label.
func (e *Estimate) GPUTimeOf(label tracing.Label, c Coverage) Interval {
	return e.interval(cmp.Or(e.labels[label.Key][label.Value], new(series)), gpuTime, c)
}

// interval estimates a series, whose values are of the given sample type.
func (e *Estimate) interval(s *series, sampleType int, c Coverage) Interval {
	var unseen float64
	if sampleType == kernelTime || sampleType == gpuTime {
		unseen = e.spans.unseenKernels() * s.sum / max(e.totals[sampleType].sum, 1)
	}
	i := s.interval(e.spans, c, unseen)
	if e.cutOff {
		i.High = math.Inf(1)
	}
	return i
}

// Notices gives the interval of each sample type that has work, and says which labels were dropped.
func (e *Estimate) Notices(c Coverage) (notices []tracing.Notice) {
	for i := range e.totals {
		if s := &e.totals[i]; s.sum > 0 || i == kernelTime {
			text := describe(i, "", e.interval(s, i, c))
			notices = append(notices, tracing.Notice{Code: tracing.NoticeEstimated, Text: text})
		}
	}
	return append(notices, e.sum.keys.notices()...)
}

// details gives the intervals of labels and kernels. pprof shows a comment that begins with # only for -comments.
func (e *Estimate) details(c Coverage) (comments []string) {
	list := func(m seriesByName, sampleType int, what func(name string) string) {
		largestFirst := slices.SortedFunc(maps.Keys(m), func(a, b string) int {
			return cmp.Or(cmp.Compare(m[b].sum, m[a].sum), cmp.Compare(a, b))
		})
		for _, name := range largestFirst[:min(len(m), maxListed)] {
			subject := " of " + names.Escape(names.Cut(what(name), 2*maxTrackedBytes))
			comments = append(comments, "# "+describe(sampleType, subject, e.interval(m[name], sampleType, c)))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(e.labels)) {
		list(e.labels[key], gpuTime, func(value string) string { return key + "=" + value })
	}
	list(e.kernels, kernelTime, names.Demangle)
	return comments
}

func describe(sampleType int, subject string, i Interval) string {
	name, unit := sampleTypes[sampleType][0], sampleTypes[sampleType][1]
	return fmt.Sprintf("Estimated %s%s: %s, 95%% interval %s to %s.",
		name, subject, formatAmount(i.Estimate, unit), formatAmount(i.Low, unit), formatAmount(i.High, unit))
}

func formatAmount(value float64, unit string) string {
	if math.IsInf(value, 1) {
		return "unknown"
	}
	if unit != "nanoseconds" {
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	d, step := time.Duration(min(value, math.MaxInt64/2)), time.Nanosecond
	for step < time.Second && d/step >= 10_000 { // keeps four digits
		step *= 10
	}
	return d.Round(step).String()
}

// Encode writes the estimates as a gzipped pprof profile. The caller puts Notices among those of stats.
func (e *Estimate) Encode(w io.Writer, h tracing.Header, stats tracing.Stats, c Coverage) error {
	sum, factors := e.sum.Clone(), e.spans.factors(c)
	scale := func(all, earlier int64) int64 {
		return int64(math.Round(factors.apply(float64(all), float64(earlier))))
	}
	for i := range sum.rows {
		r := &sum.rows[i]
		r.count = scale(r.count, r.earlier.count)
		r.time = scale(r.time, r.earlier.time)
		r.bytes = scale(r.bytes, r.earlier.bytes)
	}
	stats.Duration = c.Elapsed
	p := sum.build(stats.Lost)
	p.Comments = append(p.Comments, e.details(c)...)
	addRoot(p, estimateRoot)
	return finish(w, p, h, stats, seeLost)
}
