package perfetto

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gpuprof/gpuprof/tracing"
)

func sample(device uint32, start, end int64, values ...tracing.CounterValue) tracing.Event {
	return tracing.Event{
		Domain: tracing.Sample, Operation: tracing.ReadCounters, Start: start, End: end,
		Process: 7, Device: device, Flags: tracing.HasDevice, Counters: values,
	}
}

func TestCountersAreArgumentsAndTracks(t *testing.T) {
	values := func(bytes, share float64) []tracing.CounterValue {
		return []tracing.CounterValue{
			{Name: "dram__bytes.sum", Value: bytes}, {Name: "occupancy", Value: share, Rate: true},
		}
	}
	first, second := kernel(100, 200, 0), kernel(300, 400, 0)
	first.Flags, first.Counters = first.Flags|tracing.Distorted, values(1<<40+1, 62.5)
	second.Flags, second.Counters = first.Flags, values(0, 50)
	r := oneBatch(first, second, kernel(500, 600, 0),
		sample(0, 1000, 2000, values(3, 10)...), sample(0, 2010, 4010, values(4, 20.5)...), // jitter
		sample(0, 8000, 9000, values(5, math.NaN())...), // after a gap
		sample(1, 1000, 1000, values(6, 30)...))         // an instant has nothing per second
	got := query(t, r.export(t, defaultLimits),
		`select ts, key, value_type, display_value from slice join args using (arg_set_id)
		where key glob 'debug.counters*' or key = 'debug.distorted'`,
		`select t.name, c.ts, c.value from counter c join counter_track t on t.id = c.track_id`,
		`select t.name, p.name from counter_track t join track p on p.id = t.parent_id`,
		`select category, dur from slice`)
	assert.Equal(t, []string{
		"100\tdebug.counters.dram__bytes_sum\tint\t1099511627777",
		"100\tdebug.counters.occupancy\treal\t62.5", "100\tdebug.distorted\tbool\ttrue",
		"300\tdebug.counters.dram__bytes_sum\tint\t0",
		"300\tdebug.counters.occupancy\treal\t50.0", "300\tdebug.distorted\tbool\ttrue",
	}, got[0])
	const bytes = "GPU 0 dram__bytes.sum per second\t"
	assert.Equal(t, []string{
		bytes + "1000\t3000000", bytes + "2010\t2000000", bytes + "4010\t0", bytes + "8000\t5000000", bytes + "9000\t0",
		"GPU 0 occupancy\t1000\t10", "GPU 0 occupancy\t2010\t20.5", "GPU 0 occupancy\t4010\t0",
		"GPU 1 occupancy\t1000\t0", "GPU 1 occupancy\t1000\t30",
	}, got[1])
	assert.Equal(t, []string{bytes + "GPU 0: NVIDIA H100", "GPU 0 occupancy\tGPU 0: NVIDIA H100",
		"GPU 1 occupancy\tGPU 1"}, got[2])
	assert.Equal(t, []string{"gpuprof\t9000", "kernel\t100", "kernel\t100", "kernel\t100"}, got[3])
}

func TestCountersOutlastTheTables(t *testing.T) {
	var events []tracing.Event
	for i := range int64(100) {
		k := kernel(10*i+1, 10*i+2, 0)
		k.Counters = []tracing.CounterValue{{Name: fmt.Sprint("c", i), Value: float64(i + 1), Rate: true}}
		events = append(events, k, sample(0, k.Start, k.End, k.Counters...))
	}
	got := query(t, oneBatch(events...).export(t, tight),
		`select count(*) from slice join args using (arg_set_id)
		where key = 'debug.counters.c' || (ts / 10) and real_value = ts / 10 + 1`,
		`select count(*), sum(value) from counter`)
	assert.Equal(t, [][]string{{"100"}, {"200\t5050"}}, got)
}
