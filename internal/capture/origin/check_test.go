//go:build (cupti || rocm) && linux && cgo

package origin

import (
	"context"
	"math"
	"runtime"
	"runtime/pprof"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/tracing"
)

func foundLayout(t *testing.T) (*probe, layout) {
	l := chooseLayout()
	if !l.direct {
		t.Skip("this runtime has no layout to damage") // another test says whether it should
	}
	p, err := newProbe()
	require.NoError(t, err)
	t.Cleanup(p.close)
	require.True(t, checkLayout(p, &l))
	return p, l
}

func stackBelowCallbacks(p *probe, l *layout, callbacks int) (frames []tracing.Frame) {
	if callbacks > 0 {
		callThroughC(func() { frames = stackBelowCallbacks(p, l, callbacks-1) })
		return frames
	}
	raw, _ := p.origin(l, nil)
	_, stack, _ := Split(raw)
	return Frames(stack)
}

// A wrong offset stands for a runtime that has changed, and leads C to whatever is there.
func TestWrongOffsetsFailTheCheckWithoutACrash(t *testing.T) {
	p, right := foundLayout(t)
	l := right
	for name, field := range map[string]*uintptr{
		"g":         (*uintptr)(unsafe.Pointer(&l.g)),
		"m":         (*uintptr)(unsafe.Pointer(&l.m)),
		"goroutine": (*uintptr)(unsafe.Pointer(&l.goroutine)),
		"labels":    (*uintptr)(unsafe.Pointer(&l.labels)),
		"frame":     (*uintptr)(unsafe.Pointer(&l.frame)),
		"callback":  (*uintptr)(unsafe.Pointer(&l.callback)),
		"hop":       (*uintptr)(unsafe.Pointer(&l.hop)),
	} {
		found := *field
		wrong := []uintptr{found - wordSize, found + wordSize, found + 1, math.MaxInt >> 8}
		for offset := uintptr(0); offset < searched; offset += wordSize {
			wrong = append(wrong, offset)
		}
		for _, value := range wrong {
			*field = value
			if value == found || !checkLayout(p, &l) {
				continue
			}
			// A few other words lead to the same frames, by way of more or fewer of cgo's own.
			require.Contains(t, []string{"frame", "hop"}, name, "%#x passes as well as %#x", value, found)
			var stacks [][]tracing.Frame
			for _, tried := range []*layout{&right, &l} {
				stacks = append(stacks, stackBelowCallbacks(p, tried, 3))
			}
			assert.Equal(t, stacks[0], stacks[1], "%s passes as %#x and as %#x", name, value, found)
		}
		l = right
	}
}

//go:linkname setLabels runtime/pprof.runtime_setProfLabel
func setLabels(unsafe.Pointer)

func TestLabelsOfAnotherShapeFailTheCheckWithoutACrash(t *testing.T) {
	p, l := foundLayout(t)
	const unmapped = 8
	type slice struct {
		pairs *[4]uintptr
		count uint
	}
	for name, labels := range map[string]unsafe.Pointer{
		"a map":           unsafe.Pointer(&map[string]string{"key": "value"}),
		"no list":         unsafe.Pointer(&[2]uintptr{unmapped, 1}),
		"no texts":        unsafe.Pointer(&slice{&[4]uintptr{unmapped, 3, unmapped, 5}, 1}),
		"an endless key":  unsafe.Pointer(&slice{&[4]uintptr{unmapped, math.MaxUint, unmapped, 5}, 1}),
		"an endless list": unsafe.Pointer(&slice{new([4]uintptr), math.MaxUint}),
	} {
		ctx := pprof.WithLabels(t.Context(), pprof.Labels("key", "value"))
		setLabels(labels)
		same := sameLabels(ctx, p, &l)
		pprof.SetGoroutineLabels(context.Background())
		assert.False(t, same, name)
	}
}

func TestACheckThatPanicsHasFailed(t *testing.T) {
	assert.False(t, passes(func() bool { panic("the runtime has changed") }))
}

func TestTheChoiceIsTheSameWhileGarbageIsCollected(t *testing.T) {
	_, want := foundLayout(t)
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for ctx.Err() == nil {
			runtime.GC()
		}
	}()
	for range 5 {
		assert.Equal(t, want, chooseLayout())
	}
	stop()
	<-stopped
}

// BenchmarkChooseLayout times what the first Open spends on finding and checking.
func BenchmarkChooseLayout(b *testing.B) {
	for b.Loop() {
		chooseLayout()
	}
}
