//go:build cupti && linux && cgo

package cupti_test

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/backend/cupti"
	"github.com/gpuprof/gpuprof/internal/workload/cuda"
)

// bindOldGPU makes the device's context current. Each launch has nine blocks of two
// warps, of which the two profiled instances get three and two.
func bindOldGPU(t *testing.T) (context cupti.Context, launch func()) {
	device := succeeds(cuda.Open())(t)
	t.Cleanup(device.Bind())
	kernel, stream := device.LoadModule().Kernel("empty"), device.NewStream()
	t.Cleanup(stream.Close)
	return succeeds(cupti.CurrentContext())(t), func() {
		stream.Launch(kernel, 9, 64)
		stream.Synchronize()
		require.NoError(t, device.Err())
	}
}

func newGroupOf(t *testing.T, context cupti.Context, events ...cupti.EventID) *cupti.EventGroup {
	group := succeeds(context.NewEventGroup())(t)
	t.Cleanup(func() { assert.NoError(t, group.Close()) })
	for _, event := range events {
		require.NoError(t, group.Add(event))
	}
	return group
}

func TestLegacyGroup(t *testing.T) {
	withOldDouble(t, func(t *testing.T, double oldDouble) {
		context, launch := bindOldGPU(t)
		group := newGroupOf(t, context, threadsEvent, blocksEvent)
		assertRefusal(t, group.Add(warpsEvent), cupti.ErrorMaxLimitReached, backend.ErrInvalidConfig)
		assertRefusal(t, group.Add(sectorsEvent), cupti.ErrorNotCompatible, backend.ErrInvalidConfig)
		require.NoError(t, group.Remove(threadsEvent))
		require.NoError(t, group.Add(warpsEvent))
		assertRefusal(t, failureOf(group.ReadAll()), cupti.ErrorInvalidOperation, backend.ErrInvalidConfig)

		require.NoError(t, group.Enable())
		launch()
		launch()
		assert.Equal(t, []uint64{6}, succeeds(group.Read(warpsEvent))(t), "the last kernel, on one instance")
		assert.Equal(t, []uint64{0}, succeeds(group.Read(warpsEvent))(t))
		require.NoError(t, group.Disable())

		attributes := map[cupti.EventGroupAttribute]any{
			cupti.EventGroupAttrProfileAllDomainInstances: int32(1),
			cupti.EventGroupAttrUserData:                  uintptr(1<<40 + 1),
			cupti.EventGroupAttrProfilingScope:            cupti.EventProfilingScopeDevice,
		}
		for attribute, value := range attributes {
			require.NoError(t, group.SetAttribute(attribute, value))
		}
		attributes[cupti.EventGroupAttrEventDomainID] = smDomain
		attributes[cupti.EventGroupAttrEvents] = []cupti.EventID{blocksEvent, warpsEvent}
		attributes[cupti.EventGroupAttrNumEvents], attributes[cupti.EventGroupAttrInstanceCount] = uint32(2), uint32(2)
		for _, attribute := range cupti.EventGroupAttributeValues() {
			assert.Equal(t, attributes[attribute], succeeds(group.Attribute(attribute))(t), "%v", attribute)
		}

		require.NoError(t, context.SetCollectionMode(cupti.EventCollectionModeContinuous))
		require.NoError(t, group.Enable())
		launch()
		require.NoError(t, group.Reset())
		launch()
		launch()
		assert.Equal(t, map[cupti.EventID][]uint64{blocksEvent: {6, 4}, warpsEvent: {12, 8}},
			succeeds(group.ReadAll())(t))
		launch()
		assert.Equal(t, []uint64{3, 2}, succeeds(group.Read(blocksEvent))(t))

		require.NoError(t, group.Disable())
		require.NoError(t, group.RemoveAll())
		assert.Equal(t, []cupti.EventID{}, succeeds(group.Attribute(cupti.EventGroupAttrEvents))(t))
		assertRefusal(t, group.Enable(), cupti.ErrorNotReady, backend.ErrInvalidConfig)

		require.NoError(t, group.Add(overflowingEvent))
		for result, class := range map[cupti.Result]error{
			cupti.ErrorInsufficientPrivileges: backend.ErrPermission, cupti.ErrorHardwareBusy: backend.ErrBusy,
		} {
			double.Fail("cuptiEventGroupEnable", uint32(result))
			assertRefusal(t, group.Enable(), result, class)
		}
		double.Fail("", 0)
		require.NoError(t, group.Enable())
		assert.Equal(t, []uint64{cupti.EventOverflow}, succeeds(group.Read(overflowingEvent))(t))
	})
}

func TestLegacySets(t *testing.T) {
	withOldDouble(t, func(t *testing.T, double oldDouble) {
		context, launch := bindOldGPU(t)
		collect := func(all *cupti.EventGroupSets) (passes []map[cupti.EventID]uint64) {
			for _, set := range succeeds(all.Sets())(t) {
				require.NoError(t, set.Enable())
				launch()
				pass := map[cupti.EventID]uint64{}
				for _, group := range succeeds(set.Groups())(t) {
					for event, counts := range succeeds(group.ReadAll())(t) {
						pass[event] = counts[0]
					}
				}
				require.NoError(t, set.Disable())
				passes = append(passes, pass)
			}
			require.NoError(t, all.Close())
			return passes
		}
		assert.Equal(t, []map[cupti.EventID]uint64{
			{blocksEvent: 3, warpsEvent: 6, sectorsEvent: 72}, {threadsEvent: 192},
		},
			collect(succeeds(context.NewEventGroupSets(blocksEvent, warpsEvent, threadsEvent, sectorsEvent))(t)))

		passes := collect(succeeds(context.NewMetricGroupSets(warpsPerBlock, bytesMetric))(t))
		require.Len(t, passes, 1)
		assert.Equal(t, "2", succeeds(warpsPerBlock.Value(oldGPU, passes[0], 0))(t).String())

		assert.Equal(t, []map[cupti.EventID]uint64{{blocksEvent: 3, warpsEvent: 6}},
			collect(succeeds(context.RequiredGroupSets(warpsPerBlock))(t)))
		assert.Empty(t, collect(succeeds(context.RequiredGroupSets(bytesMetric))(t)))
		assertRefusal(t, failureOf(context.NewMetricGroupSets(7)), cupti.ErrorInvalidMetricID, backend.ErrInvalidConfig)
		assert.Zero(t, double.groups())
	})
}

func TestLegacyClose(t *testing.T) {
	withOldDouble(t, func(t *testing.T, double oldDouble) {
		context, _ := bindOldGPU(t)
		group := newGroupOf(t, context, sectorsEvent)
		all := succeeds(context.NewEventGroupSets(blocksEvent, warpsEvent, threadsEvent))(t)
		sets := succeeds(all.Sets())(t)
		member, abandoned := succeeds(sets[0].Groups())(t)[0], succeeds(sets[1].Groups())(t)[0]
		require.NoError(t, group.Enable())
		require.NoError(t, sets[0].Enable())

		require.NoError(t, abandoned.Close())
		double.Fail("cuptiEventGroupDisable", uint32(cupti.ErrorHardware))
		assertRefusal(t, group.Close(), cupti.ErrorHardware, backend.ErrUnavailable)
		assertRefusal(t, all.Close(), cupti.ErrorHardware, backend.ErrUnavailable)
		double.Fail("", 0)
		assert.EqualValues(t, 3, double.groups())

		// The double aborts if it is handed a group that it has freed.
		var running sync.WaitGroup
		for _, g := range []*cupti.EventGroup{group, member, group, member} {
			running.Go(func() {
				for g.Reset() == nil {
					assert.NoError(t, group.Close())
					assert.NoError(t, all.Close())
				}
			})
		}
		running.Wait()
		assert.Zero(t, double.groups())

		before := double.calls()
		failures := []error{
			failureOf(all.Sets()), failureOf(sets[0].Groups()), sets[0].Enable(), sets[0].Disable(),
			new(cupti.EventGroupSet).Enable(),
		}
		for _, g := range []*cupti.EventGroup{group, member, abandoned, new(cupti.EventGroup)} {
			assert.NoError(t, g.Close())
			failures = append(failures, g.Add(warpsEvent), g.Remove(warpsEvent), g.RemoveAll(), g.Reset(),
				g.Enable(), g.Disable(),
				failureOf(g.Read(warpsEvent)), failureOf(g.ReadAll()),
				failureOf(g.Attribute(cupti.EventGroupAttrEvents)), g.SetAttribute(cupti.EventGroupAttrUserData,
					uintptr(1)))
		}
		for i, err := range failures {
			assert.ErrorIs(t, err, cupti.ErrClosed, "call %d", i)
		}
		assert.NoError(t, all.Close())
		assert.Equal(t, before, double.calls())
	})
}

func TestLegacyKernelReplay(t *testing.T) {
	withOldDouble(t, func(t *testing.T, _ oldDouble) {
		context, launch := bindOldGPU(t)
		first, second := newGroupOf(t, context, blocksEvent), newGroupOf(t, context, threadsEvent)
		require.NoError(t, first.Enable())
		assertRefusal(t, second.Enable(), cupti.ErrorNotCompatible, backend.ErrInvalidConfig)
		require.NoError(t, context.EnableKernelReplay())
		require.NoError(t, second.Enable())
		assertRefusal(t, context.SetCollectionMode(cupti.EventCollectionModeContinuous), cupti.ErrorInvalidOperation,
			backend.ErrInvalidConfig)

		var heard []any
		listen := func(kernel string, replays int) { heard = append(heard, kernel, replays) }
		subscription := succeeds(cupti.SubscribeKernelReplay(listen))(t)
		assert.ErrorIs(t, failureOf(cupti.SubscribeKernelReplay(listen)), backend.ErrBusy)
		launch()
		require.NoError(t, subscription.Close())
		launch()
		assert.Equal(t, []any{"empty", 1, "empty", 2}, heard)

		calls := 0
		panicking := succeeds(cupti.SubscribeKernelReplay(func(string, int) { calls++; panic("oh no") }))(t)
		require.NoError(t, subscription.Close(), "which leaves its successor alone")
		launch()
		assert.Equal(t, 1, calls)
		assert.Equal(t, []uint64{192}, succeeds(second.Read(threadsEvent))(t))
		assert.ErrorContains(t, panicking.Close(), "panicked: oh no")
		assert.NoError(t, panicking.Close())

		require.NoError(t, context.DisableKernelReplay())
		assertRefusal(t, failureOf(first.Read(blocksEvent)), cupti.ErrorInvalidOperation, backend.ErrInvalidConfig)
	})
}
