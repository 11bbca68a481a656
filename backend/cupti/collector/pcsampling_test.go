//go:build cupti && linux && cgo

package collector_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/gpuprof/gpuprof/backend/cupti"
	"github.com/gpuprof/gpuprof/internal/stalls"
	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/internal/workload/driver"
	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/test/conformance"
	"github.com/gpuprof/gpuprof/tracing"
)

// stallKernels launches those of gputest.Cubin.
type stallKernels struct {
	device *driver.Device
	stream *driver.Stream
	module *driver.Module
	memory uint64
}

const stallBlocks = 132

func loadStalls(d *driver.Device, s *driver.Stream, image []byte) stallKernels {
	k := stallKernels{d, s, d.LoadImage(image), d.Alloc(8)}
	s.Zero(k.memory, 8)
	return k
}

func (k stallKernels) planted(rounds uint64) {
	k.stream.Launch(k.module.Kernel("planted"), stallBlocks, 32, k.memory+4, rounds)
}

func (k stallKernels) chase(rounds uint64) {
	k.stream.Launch(k.module.Kernel("chase"), stallBlocks, 32, k.memory, rounds, k.memory+4)
}

func (k stallKernels) unload() {
	k.stream.Synchronize()
	k.module.Unload()
	k.device.Free(k.memory)
}

func sampling(s tracing.PCSampling) profiler.Config {
	return profiler.Config{PCSampling: &s, StopTimeout: 10 * time.Second}
}

func byPlace(e *tracing.Event, _ string) string {
	p := stalls.PlaceOf(e)
	return e.Name + " " + p.File + p.NoLine
}

// CUPTI remembers the modules of earlier recordings, so each case has its own process.
func TestPCSampling(t *testing.T) {
	for name, test := range map[string]func(*testing.T, *profiler.Profiler, *queue){
		"Lines": samplesLines, "Serialized": samplesEachLaunch, "NoLines": saysWhyThereIsNoLine,
		"Reasons": choosesReasons,
		"Capture": samplesAroundCaptures, "Contexts": samplesContexts, "Modules": samplesManyModules,
		"Reserved": samplesReservedModules,
	} {
		t.Run(name, func(t *testing.T) {
			gputest.EachCUPTI(t, func(t *testing.T) {
				p, q := setUp(t)
				switch devices, err := p.Devices(); {
				case p.Info().Version == "13.9":
					_, err = p.Start(profiler.Config{PCSampling: new(tracing.PCSampling), Output: io.Discard})
					assert.ErrorIs(t, err, profiler.ErrUnsupported)
				case err != nil || devices[0].Architecture != "sm_90":
					t.Skip("skipped: the cubins are for sm_90")
				default:
					test(t, p, q)
				}
			})
		})
	}
}

// The trace is complete only if its samples add up to CUPTI's totals.
func recordPCs(t *testing.T, p *profiler.Profiler, s tracing.PCSampling, work func()) *tracetest.Trace {
	trace := conformance.Record(t, p, sampling(s), work)
	assert.Equal(t, tracing.Loss{}, trace.Stats.Lost, trace.Stats.Notices)
	return trace
}

func samplesLines(t *testing.T, p *profiler.Profiler, q *queue) {
	trace := recordPCs(t, p, tracing.PCSampling{PCsPerDrain: 5}, func() {
		k := loadStalls(q.Device, q.stream, gputest.Cubin(t, "lines"))
		k.planted(20000)
		k.chase(2000) // Stop waits for it
	})
	assert.ElementsMatch(t, []string{"planted " + gputest.CubinSource, "chase " + gputest.CubinSource},
		ranked(trace, tracing.Sampled, byPlace).keys)
	hasLaunch := func(e tracing.Event) bool { return e.Correlation != 0 }
	assert.False(t, slices.ContainsFunc(trace.In(tracing.PCSample), hasLaunch), "a launch was guessed")
	if gputest.HasGPU() {
		checkPlantedLines(t, trace)
		return
	}
	assert.Equal(t, map[string]uint64{"long_scoreboard": 2 * 36 * stallBlocks, "selected": 16},
		ranked(trace, tracing.Sampled, byReason).samples)
	assert.Equal(t, map[string]uint64{"long_scoreboard": 36 * stallBlocks},
		ranked(trace, tracing.NotIssued, byReason).samples)
}

func samplesEachLaunch(t *testing.T, p *profiler.Profiler, q *queue) {
	trace := recordPCs(t, p, tracing.PCSampling{Serialize: true}, func() {
		image := gputest.Cubin(t, "lines")
		var all sync.WaitGroup
		for _, name := range []string{"a", "b", "c"} {
			all.Go(func() {
				own := q.newQueue()
				defer own.Close()
				k := loadStalls(own.Device, own.stream, image) // one cubin, loaded three times
				defer k.unload()
				for range 3 {
					profiler.Do(context.Background(), name, func(context.Context) { k.chase(200) })
				}
			})
		}
		all.Wait()
	})
	kernels := map[uint64]tracing.Event{}
	for _, k := range trace.In(tracing.Kernel) {
		kernels[k.Correlation] = k
	}
	for _, e := range trace.In(tracing.PCSample) {
		require.Contains(t, kernels, e.Correlation)
		require.Equal(t, kernels[e.Correlation].Origin.Regions, e.Origin.Regions)
	}
	byLaunch := func(e *tracing.Event, _ string) string { return fmt.Sprint(e.Correlation) }
	assert.Len(t, ranked(trace, tracing.Sampled, byLaunch).keys, 9)
	assert.Equal(t, []string{"chase " + gputest.CubinSource}, ranked(trace, tracing.Sampled, byPlace).keys)
}

func saysWhyThereIsNoLine(t *testing.T, p *profiler.Profiler, q *queue) {
	older := loadStalls(q.Device, q.stream, renamed(t, "older0"))
	older.chase(1)
	trace := recordPCs(t, p, tracing.PCSampling{}, func() {
		older.chase(200)
		loadStalls(q.Device, q.stream, gputest.Cubin(t, "bare")).planted(2000)
		gone := loadStalls(q.Device, q.stream, renamed(t, "gone00"))
		gone.chase(200)
		gone.unload()
	})
	want := []string{"chase " + stalls.NoCodeObject, "planted " + stalls.NoLineTable, "chase /src/gone00.cu"}
	assert.ElementsMatch(t, want, ranked(trace, tracing.Sampled, byPlace).keys)

	// CUPTI takes this one for the one whose place it has.
	next := loadStalls(q.Device, q.stream, renamed(t, "next00"))
	next.chase(1)
	trace = conformance.Record(t, p, sampling(tracing.PCSampling{}), func() { next.chase(200) })
	// It refuses after a load between recordings.
	if gputest.HasGPU() && p.Info().Version == "13.2" && trace.Stats.Lost.Unknown {
		assert.Contains(t, strings.Join(trace.Stats.Notices, " "), "cuptiPCSamplingEnable failed")
		assert.Len(t, trace.In(tracing.Kernel), 1)
		return
	}
	assert.Equal(t, tracing.Loss{}, trace.Stats.Lost, trace.Stats.Notices)
	assert.Equal(t, []string{"chase " + stalls.NoCodeObject}, ranked(trace, tracing.Sampled, byPlace).keys)
}

// renamed is a cubin that differs only in its source's name, which has six letters.
func renamed(t *testing.T, name string) []byte {
	return bytes.ReplaceAll(gputest.Cubin(t, "lines"), []byte("stalls.cu"), []byte(name+".cu"))
}

func choosesReasons(t *testing.T, p *profiler.Profiler, q *queue) {
	reasons, err := p.StallReasons(0)
	require.NoError(t, err)
	assert.Subset(t, reasons, []tracing.StallReason{
		{Name: "long_scoreboard", Group: tracing.StallMemory}, {Name: "selected", Group: tracing.StallIssued},
	})
	assert.NotContains(t, fmt.Sprint(reasons), "not_issued")
	_, err = p.StallReasons(99)
	assert.ErrorContains(t, err, "no device 99")

	trace := recordPCs(t, p, tracing.PCSampling{StallReasons: []string{"long_scoreboard"}}, func() {
		loadStalls(q.Device, q.stream, gputest.Cubin(t, "lines")).chase(200)
	})
	assert.Equal(t, []string{"long_scoreboard"}, ranked(trace, tracing.Sampled, byReason).keys)

	for want, config := range map[string]profiler.Config{
		"did you mean long_scoreboard": sampling(tracing.PCSampling{StallReasons: []string{"long_scorebord"}}),
		"is AMD's":                     sampling(tracing.PCSampling{Method: "host_trap"}),
		"needs the domain kernel":      {PCSampling: new(tracing.PCSampling), Trace: conformance.Filter(t, "copy")},
	} {
		config.Output = io.Discard
		_, err := p.Start(config)
		assert.ErrorContains(t, err, want)
	}
}

func samplesAroundCaptures(t *testing.T, p *profiler.Profiler, q *queue) {
	trace := recordPCs(t, p, tracing.PCSampling{}, func() {
		k := loadStalls(q.Device, q.stream, gputest.Cubin(t, "lines"))
		q.stream.Replay(q.stream.Capture(func() { k.chase(200) }))
	})
	assert.Equal(t, []string{"chase " + gputest.CubinSource}, ranked(trace, tracing.Sampled, byPlace).keys)
}

func samplesContexts(t *testing.T, p *profiler.Profiler, q *queue) {
	inNewContext := func(name string) {
		image := renamed(t, name)
		var other sync.WaitGroup
		other.Go(func() {
			assert.NoError(t, gputest.InNewContext(q.Device, func(d *driver.Device) {
				stream := d.NewStream()
				defer stream.Close()
				loadStalls(d, stream, image).planted(2000)
				d.Synchronize()
			}))
		})
		other.Wait()
	}
	trace := conformance.Record(t, p, sampling(tracing.PCSampling{}), func() {
		inNewContext("first0")
		inNewContext("second")
		k := loadStalls(q.Device, q.stream, gputest.Cubin(t, "lines"))
		k.chase(200)
		inNewContext("beside")
	})
	want := []string{"planted /src/first0.cu", "planted /src/second.cu", "chase " + gputest.CubinSource}
	assert.ElementsMatch(t, want, ranked(trace, tracing.Sampled, byPlace).keys)
	assert.Len(t, trace.In(tracing.Kernel), 4)
	assert.Equal(t, tracing.Loss{Unknown: true}, trace.Stats.Lost)
	assert.Contains(t, strings.Join(trace.Stats.Notices, "\n"), "samples one at a time")
}

func samplesManyModules(t *testing.T, p *profiler.Profiler, q *queue) {
	const warmUp, modules, mostMiB = 600, 1000, 4 // the first ones fill the spool
	files := map[string]bool{}
	var decodedKernels atomic.Int64
	config := sampling(tracing.PCSampling{})
	config.OnBatch = func(b *tracing.Batch) {
		for i := range b.Events {
			switch b.Events[i].Domain {
			case tracing.Kernel:
				decodedKernels.Add(1)
			case tracing.PCSample:
				files[byPlace(&b.Events[i], "")] = true
			}
		}
	}
	rec, err := p.Start(config)
	require.NoError(t, err)
	loaded := 0
	residentAfter := func(more int) float64 {
		for range more {
			k := loadStalls(q.Device, q.stream, renamed(t, fmt.Sprintf("m%05d", loaded)))
			k.chase(20)
			k.unload()
			loaded++
		}
		require.Eventually(t, func() bool { return decodedKernels.Load() >= int64(loaded) },
			time.Minute, time.Millisecond, "the decoder did not catch up")
		debug.FreeOSMemory()
		return statusMiB(t, "RssAnon")
	}
	before, after := residentAfter(warmUp), residentAfter(modules)
	stats, err := rec.Stop()
	require.NoError(t, err)
	t.Logf("%.1f MiB resident after %d modules, and %.1f MiB after %d; %d files", before, warmUp,
		after, loaded, len(files))
	assert.Equal(t, tracing.Loss{}, stats.Lost, stats.Notices)
	assert.Equal(t, warmUp+modules, len(files))
	assert.False(t, files["chase "+stalls.NoCodeObject])
	if !testing.Short() { // the race detector's own memory grows
		assert.Less(t, after-before, float64(mostMiB))
	}
}

func samplesReservedModules(t *testing.T, _ *profiler.Profiler, q *queue) {
	p, err := profiler.Open(profiler.Options{PCSampling: new(tracing.PCSampling)})
	require.NoError(t, err)
	k := loadStalls(q.Device, q.stream, renamed(t, "before"))
	k.chase(1)
	for range 2 {
		trace := recordPCs(t, p, tracing.PCSampling{}, func() { k.chase(200) })
		assert.Equal(t, []string{"chase /src/before.cu"}, ranked(trace, tracing.Sampled, byPlace).keys)
	}
}

// claimGPU does as another process that samples would.
func claimGPU(t *testing.T, p *profiler.Profiler) (net.Listener, error) {
	devices, err := p.Devices()
	require.NoError(t, err)
	return net.Listen("unix", "@gpuprof-sampling-"+
		strings.ReplaceAll(strings.TrimPrefix(devices[0].UUID, "GPU-"), "-", ""))
}

func TestTheClaimLastsWhileCUPTISamples(t *testing.T) {
	gputest.WithDouble(t, gputest.CUPTI132, func(t *testing.T, double gputest.Double) {
		p, q := setUp(t)
		free := func() bool {
			claim, err := claimGPU(t, p)
			return err == nil && claim.Close() == nil
		}
		sample := func(failing string, claimed bool) *tracetest.Trace {
			double.Fail(failing, 999)
			defer double.Fail("", 0)
			return conformance.Record(t, p, sampling(tracing.PCSampling{}), func() {
				loadStalls(q.Device, q.stream, gputest.Cubin(t, "lines")).chase(200)
				assert.Equal(t, claimed, !free(), failing)
			})
		}
		sample("cuptiPCSamplingEnable", false)
		sample("cuptiPCSamplingDisable", true)
		assert.False(t, free())
		double.Proc("double_reclaim").Call()
		assert.NotEmpty(t, sample("", true).In(tracing.PCSample), "its own claim is no obstacle")
		assert.True(t, free())
	})
}

func TestAProgramReusesTheDescriptorOfTheClaim(t *testing.T) {
	gputest.WithDouble(t, gputest.CUPTI132, func(t *testing.T, _ gputest.Double) {
		p, q := setUp(t)
		var reused []int
		recordPCs(t, p, tracing.PCSampling{}, func() {
			loadStalls(q.Device, q.stream, gputest.Cubin(t, "lines")).chase(200)
			for fd := range 256 {
				address, _ := unix.Getsockname(fd) // most are no sockets
				if a, ok := address.(*unix.SockaddrUnix); ok && strings.HasPrefix(a.Name, "@gpuprof-sampling-") {
					require.NoError(t, unix.Dup3(unix.Stderr, fd, unix.O_CLOEXEC))
					reused = append(reused, fd)
				}
			}
		})
		require.Len(t, reused, 1)
		assert.NoError(t, unix.Close(reused[0]), "the program's descriptor was closed")
	})
}

func TestPCSamplingOfAClaimedGPU(t *testing.T) {
	withOneCUPTI(t, func(t *testing.T) {
		p, q := setUp(t)
		claim, err := claimGPU(t, p)
		require.NoError(t, err)
		work := func() { loadStalls(q.Device, q.stream, gputest.Cubin(t, "lines")).chase(200) }
		trace := conformance.Record(t, p, sampling(tracing.PCSampling{Serialize: true}), work)
		assert.Len(t, trace.In(tracing.Kernel), 1)
		assert.Empty(t, trace.In(tracing.PCSample))
		assert.True(t, trace.Stats.Lost.Unknown)
		assert.Contains(t, strings.Join(trace.Stats.Notices, " "), "another process was sampling")

		require.NoError(t, claim.Close())
		assert.NotEmpty(t, recordPCs(t, p, tracing.PCSampling{}, work).In(tracing.PCSample))
	})
}

func TestPCSamplingFaults(t *testing.T) {
	gputest.WithDouble(t, gputest.CUPTI130, func(t *testing.T, double gputest.Double) {
		p, q := setUp(t)
		record := func() tracing.Stats {
			return conformance.Record(t, p, sampling(tracing.PCSampling{}), func() { q.Launch(1, 1, 0) }).Stats
		}
		double.Proc("double_lose_pcs").Call(7, 100, 5, 0)
		stats := record()
		assert.Equal(t, tracing.Loss{Dropped: 12}, stats.Lost)
		assert.EqualValues(t, 12, stats.Domains[tracing.PCSample].Dropped)

		double.Proc("double_lose_pcs").Call(0, 0, 0, 1)
		assert.Contains(t, strings.Join(record().Notices, "\n"), "buffer of PC samples overflowed")

		for _, function := range strings.Fields("Enable GetNumStallReasons GetStallReasons SetConfigurationAttribute " +
			"Start GetData Stop") {
			double.Fail("cuptiPCSampling"+function, uint32(cupti.ErrorUnknown))
			stats := record()
			assert.True(t, stats.Lost.Unknown, function)
			assert.Contains(t, strings.Join(stats.Notices, "\n"), "cuptiPCSampling"+function)
			assert.EqualValues(t, 1, stats.Domains[tracing.Kernel].Events, function)
		}
		double.Fail("", 0)
		assert.True(t, record().Lost.Complete())

		double.Fail("cuptiPmSamplingGetCounterAvailability", uint32(cupti.ErrorInsufficientPrivileges))
		_, err := p.Start(profiler.Config{PCSampling: new(tracing.PCSampling), Output: io.Discard})
		assert.ErrorIs(t, err, profiler.ErrPermission)
	})
}
