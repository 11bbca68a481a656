package analysis_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/analysis"
)

const ms = int64(time.Millisecond)

// launched returns a launch and its kernel. Times are in milliseconds.
func launched(correlation, stream uint64, at, start, end int64) []tracing.Event {
	launch, kernel := call("cuLaunchKernel", 7, at*ms, at*ms+1000), work("k", start*ms, end*ms)
	launch.Correlation, launch.Flags = correlation, tracing.Launch
	kernel.Correlation, kernel.Stream = correlation, stream
	return []tracing.Event{launch, kernel}
}

func events(lists ...[]tracing.Event) (batch tracing.Batch) {
	for _, list := range lists {
		batch.Events = append(batch.Events, list...)
	}
	return batch
}

func recordedIn(start, end int64) tracing.Batch {
	if end != tracing.Ongoing {
		end *= ms
	}
	return tracing.Batch{Intervals: []tracing.Interval{{Process: 1, Start: start * ms, End: end}}}
}

func TestOnlyRecordedTimeIsIdle(t *testing.T) {
	paused := []tracing.Batch{
		recordedIn(10, tracing.Ongoing), events(launched(1, 0, 10, 10, 14), launched(2, 0, 16, 16, 19)),
		recordedIn(10, 20),
		recordedIn(80, tracing.Ongoing), events(launched(9, 0, 82, 82, 90)),
	}
	initial := tracing.Batch{Intervals: []tracing.Interval{{Process: 1, End: tracing.Ongoing, Initial: true}}}
	// Times are in milliseconds, in a recording of 100.
	type result struct {
		busy, span, recorded, unrecorded int64
		gaps                             []int64
	}
	for name, c := range map[string]struct {
		batches []tracing.Batch
		window  analysis.Window
		want    result
	}{
		"pauses": {batches: paused, want: result{15, 17, 30, 70, []int64{2}}},
		"pauses in a window": {
			paused, analysis.Window{From: 17 * time.Millisecond, To: 85 * time.Millisecond}, result{5, 5, 8, 60, nil},
		},
		"work that lasts through a pause": {
			batches: []tracing.Batch{
				recordedIn(0, 10), recordedIn(20, 100), events(launched(1, 0, 0, 0, 30), launched(2, 0, 35, 35, 40)),
			},
			want: result{35, 40, 90, 10, []int64{5}},
		},
		"a late first launch": {
			batches: []tracing.Batch{events(launched(1, 0, 80, 80, 100))}, want: result{20, 20, 100, 0, nil},
		},
		"work queued ahead": {
			batches: []tracing.Batch{events(launched(1, 0, 5, 80, 100))}, want: result{20, 20, 20, 0, nil},
		},
		"work queued ahead, in a window": {
			[]tracing.Batch{events(launched(1, 0, 5, 80, 100))},
			analysis.Window{From: 50 * time.Millisecond}, result{20, 20, 20, 0, nil},
		},
		"work queued ahead of a later interval": {
			batches: []tracing.Batch{
				recordedIn(0, 10), events(launched(1, 0, 0, 0, 10)),
				recordedIn(50, 100), events(launched(9, 0, 50, 80, 100)),
			},
			want: result{30, 30, 30, 40, nil},
		},
		"work queued ahead on one stream of two": {
			batches: []tracing.Batch{events(launched(1, 1, 0, 0, 2), launched(2, 2, 3, 80, 100))},
			want:    result{22, 22, 22, 0, nil},
		},
		"work that was launched before the start": {
			batches: []tracing.Batch{events(launched(4, 0, 0, 60, 80)[1:], launched(5, 0, 1, 80, 100))},
			want:    result{40, 40, 40, 0, nil},
		},
		"later work that waits": {
			batches: []tracing.Batch{events(launched(1, 0, 0, 0, 2), launched(2, 0, 1, 80, 100))},
			want:    result{22, 100, 100, 0, []int64{78}},
		},
		"nothing can be queued ahead of a process's start": {
			batches: []tracing.Batch{initial, events(launched(1, 0, 5, 80, 100))}, want: result{20, 20, 100, 0, nil},
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := analysis.New(tracing.Header{}, analysis.Options{By: analysis.ByKernel, Window: c.window})
			for i := range c.batches {
				require.NoError(t, b.Write(&c.batches[i]))
			}
			b.Close(tracing.Stats{Duration: 100 * time.Millisecond})
			r := b.Report()
			require.Len(t, r.Devices, 1)
			d := r.Devices[0]
			got := result{d.Busy.Milliseconds(), d.Span.Milliseconds(), d.Recorded.Milliseconds(),
				r.Totals.Unrecorded.Milliseconds(), nil}
			for _, gap := range r.Gaps {
				got.gaps = append(got.gaps, gap.Duration.Milliseconds())
			}
			assert.Equal(t, c.want, got)
			assert.Equal(t, float64(d.Busy)/float64(d.Recorded), d.TraceShare)
		})
	}
}

func TestOnlyAnIdentityMakesTwoDevicesOne(t *testing.T) {
	for name, c := range map[string]struct {
		host   string
		device tracing.Device
		gpus   int
	}{
		"a UUID":                  {"", tracing.Device{UUID: "GPU-12"}, 1},
		"a placeholder":           {"a", tracing.Device{UUID: "GPU-XX"}, 2},
		"an address on a host":    {"a", tracing.Device{PCIAddress: "0000:3b:00.0"}, 1},
		"an address with no host": {"", tracing.Device{PCIAddress: "0000:3b:00.0"}, 2},
		"an ordinal":              {"a", tracing.Device{}, 2},
	} {
		other := c.device
		other.Process = 1
		b := analysis.NewBuilder(analysis.ByDevice, c.host)
		add(t, b, tracing.Batch{
			Processes: []tracing.Process{{ID: 0, PID: 1}, {ID: 1}}, Devices: []tracing.Device{c.device, other},
			Events: []tracing.Event{work("k", 0, 5), {Domain: tracing.Kernel, Flags: tracing.HasDevice, End: 5}},
		}, tracing.Stats{})
		assert.Len(t, b.Report().Devices, c.gpus, name)
		assert.Len(t, b.Report().Rows, c.gpus, name)
	}
}

func TestWindowsOfAProcessShareARow(t *testing.T) {
	for secondStart, rows := range map[int64]int{5: 2, 20: 1} {
		second := work("k", secondStart, 30)
		second.Process = 2
		b := analysis.NewBuilder(analysis.ByProcess, "a")
		add(t, b, tracing.Batch{
			Processes: []tracing.Process{{ID: 1}, {ID: 2, PID: 1}},
			Intervals: []tracing.Interval{{Process: 1, End: 10}, {Process: 2, Start: secondStart, End: 30}},
			Events:    []tracing.Event{work("k", 0, 10), second},
		}, tracing.Stats{})
		r := b.Report()
		require.Len(t, r.Rows, rows)
		assert.EqualValues(t, 2/rows, r.Rows[0].Count)
	}
}

func TestProcessesThatNothingDescribesCountTowardsTheLimit(t *testing.T) {
	recording := analysis.NewBuilder(analysis.ByKernel, "")
	var err error
	for id := uint32(0); err == nil && id <= tracing.MaxProcesses; id++ {
		err = recording.Write(&tracing.Batch{Events: []tracing.Event{{Domain: tracing.Runtime, Process: id}}})
	}
	assert.ErrorContains(t, err, "more processes than the limit")

	recording, err = analysis.NewBuilder(analysis.ByKernel, ""), nil
	for id := uint32(0); err == nil && id <= tracing.MaxWorkingDevices; id++ {
		kernel := tracing.Event{Domain: tracing.Kernel, Flags: tracing.HasDevice, Device: id}
		err = recording.Write(&tracing.Batch{Events: []tracing.Event{kernel}})
	}
	assert.ErrorContains(t, err, "more devices with events than the limit")
}

func TestLargerCopiesAreNotSlowerOnes(t *testing.T) {
	copies := func(count int, each int64, bytes uint64) *analysis.Builder {
		var batch tracing.Batch
		for range count {
			batch.Events = append(batch.Events,
				tracing.Event{Domain: tracing.Copy, Operation: tracing.HostToDevice, End: each, Bytes: bytes})
		}
		b := analysis.NewDiffBuilder(tracing.Header{}, analysis.Window{}, "")
		add(t, b, batch, tracing.Stats{})
		return b
	}
	assert.NoError(t, analysis.Compare(copies(10, 100, 1), copies(1, 500, 10)).Gate(5))
	assert.ErrorContains(t, analysis.Compare(copies(10, 100, 1), copies(1, 500, 1)).Gate(5),
		"grew by 400.00% per launch")
}
