package cupti

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"time"
	"unsafe"

	"github.com/gpuprof/gpuprof/backend/cupti/internal/library"
)

// A MetricValue is a computed metric. Kind says which one other field is set.
type MetricValue struct {
	Kind MetricValueKind
	// Float is a double, or a percentage on a scale of 100.
	Float float64
	// Uint is a uint64, a throughput in bytes a second, or an NVTX extended payload.
	Uint uint64
	Int  int64
	// Level is a utilization from 0 to 10. Only some levels have a name.
	Level MetricValueUtilizationLevel
}

// String returns the number, with its unit if the kind has one.
func (v MetricValue) String() string {
	switch v.Kind {
	case MetricValueKindDouble:
		return fmt.Sprintf("%g", v.Float)
	case MetricValueKindPercent:
		return fmt.Sprintf("%g%%", v.Float)
	case MetricValueKindInt64:
		return fmt.Sprint(v.Int)
	case MetricValueKindThroughput:
		return fmt.Sprintf("%d B/s", v.Uint)
	case MetricValueKindUtilizationLevel:
		return fmt.Sprintf("%d/10", v.Level)
	case MetricValueKindNVTXExtendedPayload:
		return fmt.Sprintf("%#x", v.Uint)
	}
	return fmt.Sprint(v.Uint)
}

// Value computes the metric for a device, from the counts of its
// [MetricID.Events] and the time over which they were taken. For an aggregate,
// each count is that of all the domain's instances: see [EventDomainInfo].
func (id MetricID) Value(device Device, counts map[EventID]uint64, duration time.Duration) (MetricValue, error) {
	if duration < 0 {
		return MetricValue{}, library.Invalid("the duration %v is negative", duration)
	}
	l, handle, err := device.open()
	if err != nil {
		return MetricValue{}, err
	}
	events := toArrays(counts)
	return id.compute("cuptiMetricGetValue", func(value unsafe.Pointer) Result {
		return l.metricGetValue(handle, uint32(id), events.idBytes, events.ids, events.valueBytes, events.values,
			uint64(duration), value)
	})
}

// ValueFromProperties is like [MetricID.Value] but needs no GPU: the caller gives
// the values of the metric's [MetricID.Properties].
func (id MetricID) ValueFromProperties(counts map[EventID]uint64,
	properties map[MetricPropertyID]uint64) (MetricValue, error) {
	l, err := load()
	if err != nil {
		return MetricValue{}, err
	}
	events, p := toArrays(counts), toArrays(properties)
	return id.compute("cuptiMetricGetValue2", func(value unsafe.Pointer) Result {
		return l.metricGetValue2(uint32(id), events.idBytes, events.ids, events.valueBytes, events.values,
			p.idBytes, (*MetricPropertyID)(p.ids), p.valueBytes, p.values, value)
	})
}

func (id MetricID) compute(function string, call func(value unsafe.Pointer) Result) (MetricValue, error) {
	kind, err := readOne[MetricValueKind](id.Attribute, MetricAttrValueKind)
	if err != nil {
		return MetricValue{}, err
	}
	var bits uint64
	if err := check(function, call(unsafe.Pointer(&bits))); err != nil {
		return MetricValue{}, err
	}
	v := MetricValue{Kind: kind}
	switch kind {
	case MetricValueKindDouble, MetricValueKindPercent:
		v.Float = math.Float64frombits(bits)
	case MetricValueKindUint64, MetricValueKindThroughput, MetricValueKindNVTXExtendedPayload:
		v.Uint = bits
	case MetricValueKindInt64:
		v.Int = int64(bits)
	case MetricValueKindUtilizationLevel:
		v.Level = MetricValueUtilizationLevel(bits) // the union's low half
	default:
		return MetricValue{}, library.Unsupported(
			"metric %d has a value of %v, which this build cannot read: update gpuprof", id, kind)
	}
	return v, nil
}

// parallelArrays is a map as the two parallel arrays that CUPTI takes.
type parallelArrays struct {
	ids                 *uint32
	values              *uint64
	idBytes, valueBytes uint64
}

func toArrays[K ~uint32](m map[K]uint64) parallelArrays {
	ids, firstID, idBytes := newArray[uint32](len(m))
	values, firstValue, valueBytes := newArray[uint64](len(m))
	for i, key := range slices.Sorted(maps.Keys(m)) {
		ids[i], values[i] = uint32(key), m[key]
	}
	return parallelArrays{firstID, firstValue, idBytes, valueBytes}
}
