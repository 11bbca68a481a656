package decoder

import (
	"slices"
	"time"

	"github.com/gpuprof/gpuprof/backend/cupti/internal/release"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/wire"
	"github.com/gpuprof/gpuprof/backend/internal/decoding"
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

func (d *Decoder) loseCounters(n uint64) {
	d.Lose("", n, 0)
	d.Notice(tracing.NoticeDropped,
		"Some counter values were lost, and each kernel or sample that lacks them counts as a dropped event.")
}

// countedKernel takes what stands for a counted kernel's activity record. The event waits for its reading.
func (d *Decoder) countedKernel(p []byte, b *tracing.Batch) {
	if d.counting == nil {
		return
	}
	d.addCountedWithoutValues(b)
	k, symbol := wire.Split[wire.CountedKernel](p)
	id := d.ids.widen(k.ID)
	if from, known := d.launches.end(id); known && from.outside {
		return
	}
	d.launches.reported++
	start := int64(k.Start)
	d.counted = &tracing.Event{
		Domain: tracing.Kernel, Operation: tracing.Execute, Start: start, End: max(start, int64(k.End)),
		Name: d.pushed.texts.Intern(symbol), Flags: tracing.HasDevice | tracing.Distorted,
		Process: d.Process, Device: k.Device, Context: uint64(k.Context), Stream: uint64(k.Stream),
		Grid: k.Grid, Block: k.Block, SharedMemory: k.Shared, Registers: k.Registers,
		Correlation: uint64(id), Origin: d.OriginOf(uint64(id)),
	}
}

func (d *Decoder) reading(p []byte, b *tracing.Batch) {
	if d.counting == nil {
		return
	}
	d.counting.begun = true
	r, values := wire.Split[wire.Reading](p)
	isOfKernel := d.counted != nil && d.counted.Correlation == uint64(d.ids.widen(r.ID))
	switch {
	case r.State == wire.ReadingAmidCapture:
		d.Notice(tracing.NoticeDetailLost,
			"Kernels that were launched while a graph was being captured have no counters: "+
				"replay would have broken the capture.")
	case r.State == wire.ReadingWhole && isOfKernel:
		d.addCounted(decoding.Floats(values), b)
	case isOfKernel:
		d.addCountedWithoutValues(b)
	case r.State == wire.ReadingLost:
		d.loseCounters(1)
	}
}

// addCounted gives the counted kernel its values, and the duration of one pass.
func (d *Decoder) addCounted(native []float64, b *tracing.Batch) {
	e := d.counted
	e.Counters = d.counting.Values(native)
	i := slices.Index(d.counting.Native, release.PassDuration)
	if i >= 0 && i < len(native) && native[i] > 0 && native[i] < float64(24*time.Hour) {
		e.End = e.Start + int64(native[i])
	}
	b.Events, d.counted = append(b.Events, *e), nil
}

// addCountedWithoutValues does nothing if no kernel waits for its reading.
func (d *Decoder) addCountedWithoutValues(b *tracing.Batch) {
	if d.counted != nil {
		d.loseCounters(1)
		b.Events, d.counted = append(b.Events, *d.counted), nil
	}
}

func (d *Decoder) finishCounted(b *tracing.Batch) {
	d.addCountedWithoutValues(b)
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
		e.Device, e.Flags, e.Counters = device, tracing.HasDevice, d.counting.Values(decoding.Floats(values))
	}
}
