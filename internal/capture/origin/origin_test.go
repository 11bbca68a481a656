//go:build (cupti || rocm) && linux && cgo

package origin_test

import (
	"context"
	"fmt"
	"reflect"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/capture/origin"
	"github.com/gpuprof/gpuprof/internal/capture/origin/origintest"
	"github.com/gpuprof/gpuprof/tracing"
)

func bothWays(t *testing.T, test func(*testing.T)) {
	t.Run("default", test)
	defer origin.FallBack()()
	t.Run("fallback", test)
}

// Go keeps frame pointers on these processors only. A release that fails here gets the slow way.
func TestTheRuntimeIsReadDirectly(t *testing.T) {
	hasFramePointers := runtime.GOARCH == "amd64" || runtime.GOARCH == "arm64"
	assert.Equal(t, hasFramePointers, len(origin.Notices()) == 0, "%q", origin.Notices())
	defer origin.FallBack()()
	assert.Len(t, origin.Notices(), 1)
}

// descend calls f under about n more frames: plain, inlined, generic and wrapped.
func descend(n int, f func()) {
	switch {
	case n <= 0:
		f()
	case n%5 == 0:
		inlined(n-1, f)
	case n%5 == 1:
		generic(n-1, f)
	case n%5 == 2:
		var s interface{ step(int, func()) } = &stepper{}
		indirect(s.step, n-1, f)
	case n%5 == 3:
		defer descend(n-1, f)
	default:
		var large [1024]byte // makes the stack grow
		descend(n-1, f)
		runtime.KeepAlive(&large)
	}
}

type stepper struct{ _ int }

func (stepper) step(n int, f func()) { descend(n, f) }
func (stepper) Step(f func())        { f() }
func inlined(n int, f func())        { descend(n, f) }
func generic[N ~int](n N, f func())  { descend(int(n), f) }

//go:noinline
func indirect(step func(int, func()), n int, f func()) { step(n, f) }

// callers returns the callers of its caller, by package origin and by the runtime.
//
//go:noinline
func callers() (ours, theirs []tracing.Frame) {
	_, stack, _ := origin.Split(new(origintest.Buffer).Take(true))
	ours = origin.Frames(stack)
	ours = ours[1+slices.IndexFunc(ours,
		func(f tracing.Frame) bool { return strings.HasSuffix(f.Function, ".callers") }):]
	pcs := make([]uintptr, 256)
	frames := runtime.CallersFrames(pcs[:runtime.Callers(2, pcs)])
	for f, more := frames.Next(); more; f, more = frames.Next() { // the last is goexit
		if !strings.HasPrefix(f.Function, "runtime.") && !strings.HasPrefix(f.Function, "_cgoexp_") {
			theirs = append(theirs, tracing.Frame{Function: f.Function, File: f.File, Line: f.Line})
		}
	}
	return ours, theirs
}

func TestStacksAndLabelsMatchTheRuntimes(t *testing.T) {
	bothWays(t, func(t *testing.T) {
		var group sync.WaitGroup
		for g := range 8 {
			group.Go(func() {
				for i := range 60 {
					want := []tracing.Label{
						{Key: "", Value: "no key"}, {Key: "empty"}, {Key: "id", Value: fmt.Sprint(g, "/", i)},
					}
					pprof.Do(context.Background(),
						pprof.Labels("id", want[2].Value, "empty", "", "", "no key"), func(context.Context) {
							descend(i%30, func() {
								ours, theirs := callers()
								assert.Equal(t, theirs, ours)
								flags, stack, labels := origin.Split(new(origintest.Buffer).Take(false))
								assert.Equal(t, want, origin.Labels(labels))
								assert.Zero(t, int(flags)+len(stack))
							})
						})
					if i%20 == g {
						runtime.GC()
					}
				}
			})
		}
		group.Wait()
		assert.Empty(t, new(origintest.Buffer).Take(false), "no labels")
	})
}

// Go's own stacks leave out what runs a deferred or a reflected call.
func TestCallsThatTheRuntimeMakes(t *testing.T) {
	bothWays(t, func(t *testing.T) {
		check := func() {
			ours, theirs := callers()
			assert.Equal(t, theirs, ours)
		}
		reflect.ValueOf(check).Call(nil)
		reflect.MakeFunc(reflect.TypeOf(check),
			func([]reflect.Value) []reflect.Value { check(); return nil }).Interface().(func())()
		reflect.ValueOf(stepper{}).MethodByName("Step").Interface().(func(func()))(check)
		for range 2 { // in a loop, the compiler leaves them to the runtime
			defer check()
		}
	})
}

func TestCallbacksFromC(t *testing.T) {
	bothWays(t, func(t *testing.T) {
		calls := 0
		for _, newThread := range []bool{false, true} {
			origintest.CallBack(newThread, func() {
				origintest.CallBack(false, func() {
					ours, theirs := callers()
					assert.Equal(t, theirs, ours)
					calls++
				})
			})
		}
		assert.Equal(t, 2, calls)
	})
}

func TestPlacesWhereGoCannotBeAsked(t *testing.T) {
	pprof.Do(t.Context(), pprof.Labels("key", "value"), func(context.Context) {
		var buffer origintest.Buffer
		if len(origin.Notices()) == 0 {
			_, _, labels := origin.Split(buffer.TakeNoCall())
			assert.Len(t, origin.Labels(labels), 1)
			assert.Empty(t, buffer.TakeOnCThread())
		}
		defer origin.FallBack()()
		flags, _, _ := origin.Split(buffer.TakeNoCall())
		assert.EqualValues(t, origin.Refused, flags)
		assert.Empty(t, buffer.TakeOnCThread())
	})
}

func TestLimits(t *testing.T) {
	bothWays(t, func(t *testing.T) {
		long := strings.Repeat("x", 5000)
		pprof.Do(t.Context(), pprof.Labels("a", long, "b", long, long, "c", "z", "kept"), func(context.Context) {
			descend(300, func() {
				flags, stack, labels := origin.Split(new(origintest.Buffer).Take(true))
				assert.EqualValues(t, origin.StackCut|origin.LabelsCut, flags)
				require.Len(t, stack, 8*128)
				assert.Equal(t,
					[]tracing.Label{{Key: "a", Value: long[:2048]}, {Key: "z", Value: "kept"}}, origin.Labels(labels))
			})
		})
	})
}

// BenchmarkTake times a whole cgo call from under 20 frames, with three labels.
func BenchmarkTake(b *testing.B) {
	buffer := new(origintest.Buffer)
	run := func(name string, take func() []byte) {
		b.Run(name, func(b *testing.B) {
			pprof.Do(b.Context(), pprof.Labels("route", "/v1/generate", "tenant", "acme", "gpuprof_region",
				"request;decode"), func(context.Context) {
				origintest.Below(20, func() {
					for b.Loop() {
						take()
					}
				})
			})
		})
	}
	run("nothing", buffer.TakeNothing)
	run("labels", func() []byte { return buffer.Take(false) })
	run("stack", func() []byte { return buffer.Take(true) })
	defer origin.FallBack()()
	run("fallback/labels", func() []byte { return buffer.Take(false) })
	run("fallback/stack", func() []byte { return buffer.Take(true) })
}
