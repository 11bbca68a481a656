//go:build cupti && linux && cgo

package collector_test

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/backend/cupti/collector"
	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/test/conformance"
	"github.com/gpuprof/gpuprof/tracing"
)

// callCounts is what the double has counted, by function.
type callCounts struct{ calls, failures map[string]int }

func parseCallCounts(text string) callCounts {
	c := callCounts{map[string]int{}, map[string]int{}}
	for line := range strings.Lines(text) {
		var function string
		var calls, failures int
		if _, err := fmt.Sscan(line, &function, &calls, &failures); err == nil && strings.HasPrefix(function, "cu") {
			c.calls[function] = calls
			if failures > 0 {
				c.failures[function] = failures
			}
		}
	}
	return c
}

// injection lets some calls of a function succeed, and then fails some.
type injection struct {
	function    string
	skip, count int
}

const forGood = math.MaxInt32

func (i injection) String() string { return fmt.Sprint(i.function, " ", i.skip, " ", i.count) }

// injections fails all of each function's calls, and then perhaps its first, middle and last one alone.
func (c callCounts) injections(alone bool) (all []injection) {
	for _, function := range slices.Sorted(maps.Keys(c.calls)) {
		all = append(all, injection{function, 0, forGood})
		if calls := c.calls[function]; alone && calls > 1 {
			for _, n := range slices.Compact([]int{0, calls / 2, calls - 1}) {
				all = append(all, injection{function, n, 1})
			}
		}
	}
	return all
}

// outcome is what a user was told, and what they got.
type outcome struct{ told, got string }

func outcomeOf(trace *tracetest.Trace, stats tracing.Stats, err error) outcome {
	got := map[string]int{}
	for _, d := range trace.Devices {
		got[fmt.Sprint(d.Name, d.UUID)]++
	}
	for _, e := range trace.Events {
		key := fmt.Sprint(e.Domain, e.Operation, e.Name, e.Capture != nil, e.Context != 0, e.Graph != 0)
		if e.Domain == tracing.Sample {
			got[key] = 1 // their number goes by the time
		} else {
			got[fmt.Sprint(key, e.Counters)]++
		}
	}
	return outcome{fmt.Sprint(err, stats.Lost, stats.Notices), fmt.Sprint(got)}
}

// requireHonest is the rule of every sweep: a failure is told, or else changes nothing.
func (o outcome) requireHonest(t *testing.T, clean outcome, i injection) {
	t.Helper()
	if o.told == clean.told {
		assert.Equal(t, clean.got, o.got, "%v: nothing was told", i)
	}
}

type sweeper struct {
	gputest.Double
	text [64 << 10]byte
}

func (s *sweeper) inject(i injection) {
	s.Proc("double_fail_some").Call(uintptr(unsafe.Pointer(unsafe.StringData(i.function+"\x00"))),
		uintptr(i.skip), uintptr(i.count))
}

func (s *sweeper) callCounts() callCounts {
	size := int32(s.Proc("double_call_counts").Call(uintptr(unsafe.Pointer(&s.text))))
	return parseCallCounts(string(s.text[:size]))
}

func (s *sweeper) number(name string) int { return int(uint32(s.Proc("double_" + name).Call())) }

// try reports which calls failed.
func (s *sweeper) try(i injection, action func()) callCounts {
	s.callCounts()
	s.inject(i)
	action()
	s.Fail("", 0)
	return s.callCounts()
}

func descriptors(t *testing.T) int {
	files, err := os.ReadDir("/proc/self/fd")
	require.NoError(t, err)
	return len(files)
}

func staysOn() bool { return os.Getenv("DOUBLE_CUPTI_VERSION") == fmt.Sprint(gputest.CUPTI128) }

// requireNoMore waits for the collector's threads, and for the goroutines above a number, to end.
func requireNoMore(t *testing.T, goroutines int) {
	t.Helper()
	threads := 0
	if staysOn() {
		threads = 1 // which discards records
	}
	require.Eventually(t, func() bool {
		names, _ := filepath.Glob("/proc/self/task/*/comm")
		ours := slices.DeleteFunc(names, func(path string) bool {
			name, _ := os.ReadFile(path)
			return !strings.HasPrefix(string(name), "gpuprof-")
		})
		return runtime.NumGoroutine() <= goroutines+1 && len(ours) <= threads // one goroutine runs this
	}, 10*time.Second, time.Millisecond)
}

// sweep fails in turn the calls that a clean action makes, and follows each with a clean one.
// It leaves out the functions that a plainer action, which has a sweep of its own, calls as often.
func (s *sweeper) sweep(t *testing.T, action, plainer func() outcome) {
	action() // for what is done only once
	var clean outcome
	made := s.try(injection{}, func() { clean = action() })
	if plainer != nil {
		swept := s.try(injection{}, func() { plainer() })
		maps.DeleteFunc(made.calls, func(function string, calls int) bool { return swept.calls[function] == calls })
	}
	require.NotEmpty(t, made.calls)
	objects, heap, files, goroutines := s.number("objects"), s.number("heap"), descriptors(t), runtime.NumGoroutine()
	injections := made.injections(!testing.Short())
	for _, i := range injections {
		var o outcome
		before := s.number("heap")
		failures := s.try(i, func() { o = action() }).failures[i.function]
		o.requireHonest(t, clean, i)
		// What the vendor refuses to take back stays with it.
		switch {
		case strings.Contains(i.function, "Deinitialize") || strings.Contains(i.function, "CtxRelease"):
			objects, heap = objects+failures, heap+s.number("heap")-before
		case strings.HasSuffix(i.function, "Disable") && i.function != "cuptiActivityDisable":
			assert.Contains(t, o.told, i.function)
			s.Proc("double_reclaim").Call()
			heap += s.number("heap") - before
		case o.told == clean.told:
			assert.Equal(t, objects, s.number("objects"), "%v: nothing was told", i)
		}
		later := action()
		require.Equal(t, clean, later, "after %v", i)
		require.Equal(t, objects, s.number("objects"), "after %v", i)
	}
	requireNoMore(t, goroutines)
	assert.Equal(t, files, descriptors(t))
	kept := 32<<10 + 512*len(injections) // the program keeps its graphs, and Go its new threads
	if staysOn() {
		kept += 256 << 10 // for the buffers that it goes on using
	}
	assert.Less(t, s.number("heap")-heap, kept, "bytes of C's heap")
	t.Logf("%d failures of %v", len(injections), slices.Sorted(maps.Keys(made.calls)))
}

// persist is for calls that are made until they succeed: it fails the first call of an
// action, then the second and so on, each of which must give an error.
func (s *sweeper) persist(t *testing.T, action func() error) {
	t.Helper()
	for i := (injection{"*", 0, 1}); ; i.skip++ {
		var err error
		failures := s.try(i, func() { err = action() }).failures
		if len(failures) == 0 {
			require.NoError(t, err)
			require.Positive(t, i.skip)
			t.Logf("%d failures", i.skip)
			return
		}
		for function := range failures {
			if strings.Contains(function, "CtxRelease") { // the action has its result by then
				require.NoError(t, err)
				return
			}
			require.ErrorContains(t, err, function)
		}
		s.Proc("double_reclaim").Call()
	}
}

// recordingOf also checks that the program computes what it should.
func recordingOf(t *testing.T, p *profiler.Profiler, q *queue, c profiler.Config, increments int,
	work func()) func() outcome {
	return func() outcome {
		var trace tracetest.Trace
		var stats tracing.Stats
		c.OnBatch, c.StopTimeout = trace.Add, 20*time.Millisecond
		want := q.Count() + increments
		rec, err := p.Start(c)
		work()
		q.Synchronize()
		if err == nil {
			stats, err = rec.Stop()
			require.NoError(t, err)
			trace.Check(t, stats)
		}
		require.Equal(t, want, q.Count())
		require.NoError(t, q.Err())
		return outcomeOf(&trace, stats, err)
	}
}

// captureInRange makes a graph of two increments, whose origin is a range.
func captureInRange(q *queue) (replay func()) {
	q.Push("capture")
	defer q.Pop()
	return q.Capture(2)
}

// exactHeap has the variables under which no freed block counts as in use. The collector keeps none of
// CUPTI's for reuse if the allocator lacks malloc_usable_size.
func exactHeap(t *testing.T) []string {
	allocator := gputest.Build(t, "blocks", "libblocks.so", "-ldl", "-DWITHOUT_USABLE_SIZE")
	return []string{gputest.ExactHeap, "LD_PRELOAD=" + allocator}
}

func TestEveryCallFails(t *testing.T) {
	t.Parallel()
	traced := profiler.Config{Trace: conformance.Filter(t, "kernel,copy,memset,marker,module,graph,cuda.stream")}
	var sweeps sync.WaitGroup // they mostly sleep, so more can run at once than t.Parallel allows
	defer sweeps.Wait()
	for name, test := range map[string]struct {
		version  int
		config   profiler.Config
		hardware bool
		env      []string
	}{
		"tracing":  {config: traced},
		"12.8":     {version: gputest.CUPTI128},
		"short":    {env: []string{gputest.ShortVariable + "=1"}},
		"counters": {hardware: true, config: counting(blocksLaunched)},
		"samples": {
			hardware: true, config: profiler.Config{
				SampleCounters: tracing.CounterSampling{Names: []string{blocksLaunched}, Period: time.Millisecond},
			},
		},
		"pcs": {hardware: true, config: sampling(tracing.PCSampling{})},
	} {
		sweep := func(t *testing.T) {
			gputest.WithDouble(t, cmp.Or(test.version, gputest.CUPTI132), func(t *testing.T, double gputest.Double) {
				p, q := setUp(t)
				other := q.newQueue()
				defer other.Close()
				elsewhere := other.Capture(1)
				work := func() {
					q.stream.Launch(q.increment, 1, 1, q.counter)
					q.stream.Launch(q.increment, 1, 1, q.counter)
					captureInRange(q)()
					elsewhere()
					q.LoadModule().Unload()
					if test.config.SampleCounters.Period > 0 {
						q.Spin(2 * time.Millisecond)
					}
				}
				var plainer func() outcome
				if test.hardware {
					plainer = recordingOf(t, p, q, profiler.Config{}, 4, work)
				}
				(&sweeper{Double: double}).sweep(t, recordingOf(t, p, q, test.config, 4, work), plainer)
			}, append(test.env, exactHeap(t)...)...)
		}
		sweeps.Go(func() { t.Run(name, sweep) })
	}
}

func TestEveryCallOfListingFails(t *testing.T) {
	for name, env := range map[string][]string{
		"current": gputest.DoubleEnv(t, gputest.CUPTI132),
		"legacy":  append(gputest.DoubleEnv(t, gputest.CUPTI129), "DOUBLE_LEGACY=1"),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if !gputest.InChild(t, append(env, exactHeap(t)...)...) {
				return
			}
			p, _ := setUp(t)
			(&sweeper{Double: gputest.Double{Library: gputest.Companion(t)}}).sweep(t, func() outcome {
				devices, devicesErr := p.Devices()
				counters, countersErr := p.Counters(0)
				passes, passesErr := p.Passes(0, []string{tracing.FLOPs, tracing.Occupancy})
				ofChip, chipErr := collector.Backend().ChipCounters("gh100")
				return outcome{
					fmt.Sprint(errors.Join(devicesErr, countersErr, passesErr, chipErr)),
					fmt.Sprint(devices, counters, passes, ofChip),
				}
			}, nil)
		})
	}
}

func TestEveryCallThatIsMadeOnceFails(t *testing.T) {
	gputest.WithDouble(t, gputest.CUPTI132, func(t *testing.T, double gputest.Double) {
		s := &sweeper{Double: double}
		open := func(o profiler.Options) func() error {
			return func() error {
				o.Vendor = tracing.CUDA
				_, err := profiler.Open(o)
				return err
			}
		}
		s.persist(t, open(profiler.Options{ListOnly: true}))
		p, q := setUp(t)
		s.persist(t, func() error {
			_, err := p.StallReasons(0)
			return err
		})
		s.persist(t, open(profiler.Options{WatchCaptures: true}))

		// An Open that fails leaves the watch of an earlier one as it was.
		double.Fail("cuptiRegisterComputeCrcCallback", 999)
		require.Error(t, open(profiler.Options{PCSampling: new(tracing.PCSampling)})())
		double.Fail("", 0)
		replay := captureInRange(q)
		require.NotNil(t, record(t, p, "", replay).In(tracing.Kernel)[0].Capture)

		s.persist(t, open(profiler.Options{PCSampling: new(tracing.PCSampling)}))
		requireRecovery(t, p, q)
	})
}
