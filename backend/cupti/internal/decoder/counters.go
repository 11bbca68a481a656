package decoder

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/gpuprof/gpuprof/backend/cupti/internal/release"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/wire"
	"github.com/gpuprof/gpuprof/internal/counters"
	"github.com/gpuprof/gpuprof/tracing"
)

// Counting says what a recording's counters are. Its Period is zero for those of kernels.
type Counting struct {
	counters.Set
	Period time.Duration
	// begun says that the collector has tried to count a kernel, or has taken a sample.
	begun bool
}

// Kernels are counted one at a time, and report within a tick or so.
const maxCounted = 1 << 14

// countedLaunch joins a kernel's record and its values, which come in either order.
type countedLaunch struct {
	start, duration int64
	over            bool // the values have come, or never will
	values          []tracing.CounterValue
	kernel          *tracing.Event
}

func readValues(p []byte) []float64 {
	native := make([]float64, len(p)/8)
	for i := range native {
		native[i] = math.Float64frombits(le.Uint64(p[8*i:]))
	}
	return native
}

func (d *Decoder) loseCounters(n uint64) {
	d.Lose("", n, 0)
	d.Notice(tracing.NoticeDropped,
		"Some counter values were lost, and each kernel or sample that lacks them counts as a dropped event.")
}

func (d *Decoder) reading(p []byte, b *tracing.Batch) {
	if d.counting == nil {
		return
	}
	d.counting.begun = true
	r, values := wire.Split[wire.Reading](p)
	id := d.ids.widen(r.ID)
	l := d.counted[id]
	switch state := r.State; {
	case state == wire.ReadingBegun && len(d.counted) < maxCounted:
		d.counted[id] = &countedLaunch{start: int64(r.Start)}
		return
	case state == wire.ReadingAmidCapture:
		d.Notice(tracing.NoticeDetailLost,
			"Kernels that were launched while a graph was being captured have no counters: "+
				"replay would have broken the capture.")
	case state == wire.ReadingNoKernel:
		delete(d.counted, id)
		return
	case state == wire.ReadingBegun || state == wire.ReadingLost:
		d.loseCounters(1)
	case l != nil:
		native := readValues(values)
		l.values = d.counting.Values(native)
		i := slices.Index(d.counting.Native, release.PassDuration)
		if i >= 0 && i < len(native) && native[i] < float64(24*time.Hour) {
			l.duration = int64(max(native[i], 0))
		}
	}
	if l != nil {
		l.over = true
		if l.kernel != nil {
			d.addCounted(id, l, b)
		}
	}
}

// holdForCounters takes the newest event, a counted kernel, out of the batch until its values have come.
func (d *Decoder) holdForCounters(id int64, l *countedLaunch, b *tracing.Batch) {
	last := len(b.Events) - 1
	l.kernel, b.Events = new(b.Events[last]), b.Events[:last]
	if l.over {
		d.addCounted(id, l, b)
	}
}

func (d *Decoder) addCounted(id int64, l *countedLaunch, b *tracing.Batch) {
	delete(d.counted, id)
	e := *l.kernel
	e.Counters, e.Flags = l.values, e.Flags|tracing.Distorted
	if l.duration > 0 {
		e.End = e.Start + l.duration
	}
	b.Events = append(b.Events, e)
}

func (d *Decoder) finishCounted(b *tracing.Batch) {
	for _, id := range slices.Sorted(maps.Keys(d.counted)) {
		if l := d.counted[id]; l.kernel != nil {
			d.loseCounters(1)
			d.addCounted(id, l, b)
		}
	}
	switch c := d.counting; {
	case c == nil || c.begun || d.launches.reported == 0 || !d.Stats().Lost.Complete():
	case c.Period == 0:
		d.Notice(tracing.NoticeNotRecorded,
			"No kernel was chosen for counters: the pattern must match part of a kernel's symbol or "+
				"demangled name.")
	default:
		d.Notice(tracing.NoticeNotRecorded,
			"No counters were sampled: the recording ended within one period of the first launch.")
	}
}

func (d *Decoder) sample(p []byte, b *tracing.Batch) {
	r, values := wire.Split[wire.Reading](p)
	start, end := int64(r.Start), int64(r.End)
	switch {
	case d.counting == nil || !d.Opened:
	case end < start || end > d.Now+int64(time.Hour): // it is on another clock
		d.Lose(tracing.Sample, 0, 1)
	case start <= d.Closed:
		d.counting.begun = true
		device, period := r.ID, max(int64(d.counting.Period), 1)
		if last := d.sampled[device%uint32(len(d.sampled))]; last > 0 && start-last > period/2 {
			d.Lose(tracing.Sample, uint64((start-last+period/2)/period), 0)
			d.Notice(tracing.NoticeDropped,
				"Counter samples were dropped because they were not read in time: sample less often.")
		}
		d.sampled[device%uint32(len(d.sampled))] = end
		e := d.Add(b, topic{Domain: tracing.Sample, Operation: tracing.ReadCounters}, start, end)
		e.Device, e.Flags, e.Counters = device, tracing.HasDevice, d.counting.Values(readValues(values))
	}
}
