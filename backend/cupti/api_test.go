//go:build cupti && linux && cgo

package cupti_test

import (
	"errors"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/backend/cupti"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/tables"
	"github.com/gpuprof/gpuprof/internal/capture/loader"
	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
)

// The catalogue of the double's old device.
const (
	oldGPU cupti.Device = 0

	smDomain, memoryDomain cupti.EventDomainID = 100, 200

	blocksEvent, warpsEvent, threadsEvent, sectorsEvent, overflowingEvent cupti.EventID = 1, 2, 3, 11, 12

	warpsPerBlock, bytesMetric, throughputMetric cupti.MetricID = 1000, 1001, 1003

	forceInt = 0x7fffffff // the sentinel of every enum
)

func succeeds[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		require.NoError(t, err)
		return value
	}
}

func failureOf(_ any, err error) error { return err }

// oldDouble controls the double's Event and Metric API: see legacy.c.
type oldDouble struct{ gputest.Double }

func withOldDouble(t *testing.T, test func(*testing.T, oldDouble)) {
	if gputest.InChild(t, append(gputest.DoubleEnv(t, gputest.CUPTI129), "DOUBLE_LEGACY=1")...) {
		test(t, oldDouble{gputest.Double{Library: succeeds(loader.Open("libcuda.so.1"))(t)}})
	}
}

func (d oldDouble) misreport(function string, by int) {
	d.Proc("double_misreport").Call(uintptr(unsafe.Pointer(unsafe.StringData(function+"\x00"))), uintptr(by))
}

func (d oldDouble) calls() uint32  { return uint32(d.Proc("double_legacy_calls").Call()) }
func (d oldDouble) groups() uint32 { return uint32(d.Proc("double_groups").Call()) }

func assertRefusal(t *testing.T, err error, result cupti.Result, class error) {
	t.Helper()
	refusal, ok := errors.AsType[*cupti.CallError](err)
	require.True(t, ok, "%v", err)
	assert.Equal(t, result, refusal.Result)
	assert.ErrorIs(t, err, class)
	assert.ErrorContains(t, err, refusal.Function+": "+result.String()+": ")
}

func TestLegacyCatalogue(t *testing.T) {
	withOldDouble(t, func(t *testing.T, _ oldDouble) {
		// This comes first, when CUPTI has not yet reached the driver.
		assert.Equal(t, cupti.EventProfilingScopeBoth, succeeds(sectorsEvent.Scope())(t))

		assert.Equal(t, cupti.DeviceAttrDeviceClassGeForce, succeeds(oldGPU.Class())(t))
		assert.Equal(t, uint32(4), succeeds(oldGPU.Attribute(cupti.DeviceAttrInstructionPerCycle))(t))
		assert.Equal(t, uint64(1<<32+3), succeeds(oldGPU.Attribute(cupti.DeviceAttrGlobalMemoryBandwidth))(t))
		for _, attribute := range cupti.DeviceAttributeValues() {
			assert.NoError(t, failureOf(oldGPU.Attribute(attribute)))
		}

		assert.Equal(t, []cupti.EventDomainID{smDomain, memoryDomain}, succeeds(oldGPU.EventDomains())(t))
		assert.Equal(t, cupti.EventDomainInfo{
			Name: "domain_a", Instances: 2, TotalInstances: 4, CollectionMethod: cupti.EventCollectionMethodSM,
		},
			succeeds(oldGPU.EventDomainInfo(smDomain))(t))
		assert.Equal(t, []cupti.EventID{sectorsEvent, overflowingEvent}, succeeds(memoryDomain.Events())(t))
		assert.Equal(t, sectorsEvent, succeeds(oldGPU.EventByName("sectors"))(t))
		assert.Equal(t, cupti.EventInfo{
			Name: "sectors", ShortDescription: "Sectors", LongDescription: "Reads of 32 bytes.",
			Category: cupti.EventCategoryMemory,
		},
			succeeds(sectorsEvent.Info())(t))

		assert.Len(t, succeeds(oldGPU.Metrics())(t), 7)
		assert.Equal(t, cupti.MetricInfo{
			Name: "read_throughput", ShortDescription: "Read throughput", LongDescription: "Bytes read each second.",
			Category: cupti.MetricCategoryMemory, ValueKind: cupti.MetricValueKindThroughput,
			EvaluationMode: cupti.MetricEvaluationModeAggregate,
		}, succeeds(throughputMetric.Info())(t))
		assert.Equal(t, []cupti.EventID{warpsEvent, blocksEvent}, succeeds(warpsPerBlock.Events())(t))
		assert.Equal(t, []cupti.MetricPropertyID{cupti.MetricPropertyKernelGPUTime},
			succeeds(throughputMetric.Properties())(t))
		assert.Empty(t, succeeds(warpsPerBlock.Properties())(t))

		assertRefusal(t, failureOf(oldGPU.EventByName("none")), cupti.ErrorInvalidEventName, backend.ErrInvalidConfig)
		assertRefusal(t, failureOf(oldGPU.MetricByName("")), cupti.ErrorInvalidMetricName, backend.ErrInvalidConfig)
		assertRefusal(t, failureOf(cupti.EventDomainID(7).Events()), cupti.ErrorInvalidEventDomainID,
			backend.ErrInvalidConfig)
		assert.ErrorIs(t, failureOf(cupti.Device(1).Metrics()), backend.ErrUnavailable)
	})
}

func TestLegacyValuesOfEveryKind(t *testing.T) {
	withOldDouble(t, func(t *testing.T, _ oldDouble) {
		counts := map[cupti.EventID]uint64{blocksEvent: 4, warpsEvent: 10, threadsEvent: 160, sectorsEvent: 5}
		var kinds []cupti.MetricValueKind
		for _, c := range []struct {
			name, text string
			want       cupti.MetricValue
		}{
			{"warps_per_block", "2.5", cupti.MetricValue{Kind: cupti.MetricValueKindDouble, Float: 2.5}},
			{"read_bytes", "160", cupti.MetricValue{Kind: cupti.MetricValueKindUint64, Uint: 160}},
			{"lane_use", "50%", cupti.MetricValue{Kind: cupti.MetricValueKindPercent, Float: 50}},
			{"read_throughput", "160000 B/s", cupti.MetricValue{Kind: cupti.MetricValueKindThroughput, Uint: 160000}},
			{"lane_balance", "-160", cupti.MetricValue{Kind: cupti.MetricValueKindInt64, Int: -160}},
			{"lane_level", "5/10", cupti.MetricValue{Kind: cupti.MetricValueKindUtilizationLevel,
				Level: cupti.MetricValueUtilizationMid}},
			{"payload", "0x8000000000000004",
				cupti.MetricValue{Kind: cupti.MetricValueKindNVTXExtendedPayload, Uint: 1<<63 | 4}},
		} {
			metric := succeeds(oldGPU.MetricByName(c.name))(t)
			assert.Equal(t, c.want, succeeds(metric.Value(oldGPU, counts, time.Millisecond))(t))
			assert.Equal(t, c.want, succeeds(metric.ValueFromProperties(counts,
				map[cupti.MetricPropertyID]uint64{cupti.MetricPropertyKernelGPUTime: 1e6}))(t))
			assert.Equal(t, c.text, c.want.String())
			kinds = append(kinds, c.want.Kind)
		}
		assert.Equal(t, cupti.MetricValueKindValues(), kinds)

		assertRefusal(t, failureOf(bytesMetric.Value(oldGPU, nil, 0)), cupti.ErrorParameterSizeNotSufficient,
			backend.ErrInvalidConfig)
		assertRefusal(t, failureOf(throughputMetric.ValueFromProperties(counts, nil)),
			cupti.ErrorParameterSizeNotSufficient, backend.ErrInvalidConfig)
		counts[sectorsEvent] = cupti.EventOverflow
		assertRefusal(t, failureOf(bytesMetric.Value(oldGPU, counts, 0)), cupti.ErrorInvalidEventValue,
			backend.ErrInvalidConfig)
	})
}

func TestLegacyStringsAndSizes(t *testing.T) {
	withOldDouble(t, func(t *testing.T, double oldDouble) {
		for _, length := range []int{5, 1023, 1024, 5000} {
			double.Proc("double_unterminated").Call(uintptr(length))
			assert.Equal(t, strings.Repeat("x", length), succeeds(smDomain.Name())(t))
		}
		double.Proc("double_unterminated").Call(1 << 30)
		assert.ErrorContains(t, failureOf(smDomain.Name()), "a string with no end")
		double.Proc("double_unterminated").Call(0)

		double.misreport("cuptiEventDomainGetAttribute", 100)
		assert.Equal(t, "domain_a", succeeds(smDomain.Name())(t), "cut at its NUL")

		context, _ := bindOldGPU(t)
		group := newGroupOf(t, context, blocksEvent, warpsEvent)
		require.NoError(t, group.Enable())
		for _, c := range []struct {
			function string
			by       []int
			call     func() error
		}{
			{"cuptiEventDomainGetAttribute", []int{2000, -100}, func() error { return failureOf(smDomain.Name()) }},
			{"cuptiDeviceGetAttribute", []int{4, -2}, func() error { return failureOf(oldGPU.Class()) }},
			{"cuptiGetNumMetrics", []int{1 << 30}, func() error { return failureOf(cupti.Metrics()) }},
			{"cuptiEnumMetrics", []int{4, -1}, func() error { return failureOf(cupti.Metrics()) }},
			{"cuptiEventGroupGetAttribute", []int{4},
				func() error { return failureOf(group.Attribute(cupti.EventGroupAttrEvents)) }},
			{"cuptiEventGroupReadEvent", []int{8, -1, -8}, func() error { return failureOf(group.Read(blocksEvent)) }},
			{"cuptiEventGroupReadAllEvents", []int{8, -8, -16}, func() error { return failureOf(group.ReadAll()) }},
			{"cuptiEventGroupSetsCreate", []int{1 << 30},
				func() error { return failureOf(context.NewEventGroupSets(sectorsEvent)) }},
		} {
			for _, by := range c.by {
				double.misreport(c.function, by)
				err := c.call()
				assert.ErrorIs(t, err, backend.ErrUnavailable, "%s by %d", c.function, by)
				assert.ErrorContains(t, err, c.function+" reported ")
			}
		}
		assert.EqualValues(t, 1, double.groups(), "the refused sets are freed")
	})
}

func TestLegacyRefusesBeforeAnyCall(t *testing.T) {
	withOldDouble(t, func(t *testing.T, double oldDouble) {
		context, _ := bindOldGPU(t)
		group := newGroupOf(t, context)
		before := double.calls()
		for i, err := range []error{
			failureOf(oldGPU.EventByName("warps\x00more")),
			failureOf(oldGPU.MetricByName("payload\x00")),
			failureOf(oldGPU.Attribute(forceInt)),
			failureOf(oldGPU.Attribute(0)),
			failureOf(oldGPU.EventDomainAttribute(smDomain, forceInt)),
			failureOf(smDomain.Attribute(forceInt)),
			failureOf(warpsEvent.Attribute(forceInt)),
			failureOf(bytesMetric.Attribute(forceInt)),
			failureOf(bytesMetric.Value(oldGPU, nil, -1)),
			failureOf(group.Attribute(forceInt)),
			group.SetAttribute(forceInt, uint32(1)),
			group.SetAttribute(cupti.EventGroupAttrNumEvents, uint32(1)),
			group.SetAttribute(cupti.EventGroupAttrInstanceCount, uint32(1)),
			group.SetAttribute(cupti.EventGroupAttrEventDomainID, smDomain),
			group.SetAttribute(cupti.EventGroupAttrEvents, []cupti.EventID{warpsEvent}),
			group.SetAttribute(cupti.EventGroupAttrProfileAllDomainInstances, "yes"),
			group.SetAttribute(cupti.EventGroupAttrUserData, nil),
			group.SetAttribute(cupti.EventGroupAttrProfilingScope, cupti.EventProfilingScope(forceInt)),
			context.SetCollectionMode(forceInt),
			failureOf(context.NewEventGroupSets()),
			failureOf(cupti.Context(0).NewEventGroup()),
			failureOf(cupti.Device(-1).Metrics()),
			failureOf(cupti.SubscribeKernelReplay(nil)),
		} {
			assert.ErrorIs(t, err, backend.ErrInvalidConfig, "call %d", i)
		}
		assert.Equal(t, before, double.calls())
	})
}

func TestLegacyOnACurrentDevice(t *testing.T) {
	gputest.WithDouble(t, gputest.CUPTI129, func(t *testing.T, _ gputest.Double) {
		assert.Len(t, succeeds(cupti.EventDomains())(t), 2)
		assert.ErrorContains(t, failureOf(cupti.CurrentContext()), "no CUDA context")
		context, _ := bindOldGPU(t)
		for _, err := range []error{
			failureOf(oldGPU.EventDomains()), failureOf(warpsEvent.Scope()), failureOf(context.NewEventGroup()),
		} {
			assertRefusal(t, err, cupti.ErrorLegacyProfilerNotSupported, backend.ErrUnsupported)
		}
	})
}

func TestLegacyConstantsMatchTheTables(t *testing.T) {
	for name, want := range map[string]uint64{
		"CUPTI_EVENT_OVERFLOW": cupti.EventOverflow, "CUPTI_EVENT_INVALID": cupti.EventInvalid,
	} {
		got, _ := tables.ABI.Latest().Constant(name)
		assert.Equal(t, want, uint64(got), name)
	}
}
