package tracefile_test

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/tracing"
)

func roundTrip(t *testing.T, b tracing.Batch) tracetest.Trace {
	return tracetest.Read(t, bytes.NewReader(tracetest.Encode(t, tracing.Header{}, tracing.Stats{}, b)))
}

func TestEqualOriginsAndStacksAreShared(t *testing.T) {
	got := roundTrip(t, markers(3, func(i int, e *tracing.Event) {
		e.Origin = &tracing.Origin{
			Stack: []tracing.Frame{{Function: "main.main"}}, Regions: []string{fmt.Sprint(i % 2)},
		}
	})).Events
	assert.Same(t, got[0].Origin, got[2].Origin)
	assert.NotEqual(t, got[0].Origin, got[1].Origin)
	assert.Same(t, &got[0].Origin.Stack[0], &got[1].Origin.Stack[0])
}

func TestRareOriginsKeepTheirEvents(t *testing.T) {
	batch := markers(1000, func(i int, e *tracing.Event) {
		switch o := (&tracing.Origin{Regions: []string{fmt.Sprint(i)}}); i {
		case 200, 700:
			e.Origin = o
		case 450:
			e.Capture = o
		}
	})
	assert.Equal(t, batch.Events, roundTrip(t, batch).Events)
}

func TestOversizedOriginsAreCutAndNoticed(t *testing.T) {
	long := strings.Repeat("x", 5000)
	many := &tracing.Origin{
		Stack: make([]tracing.Frame, 5000), Regions: make([]string, 5000), Labels: make([]tracing.Label, 5000),
	}
	big := &tracing.Origin{}
	for i := range 2000 {
		text := fmt.Sprint(i, long)
		big.Stack = append(big.Stack, tracing.Frame{Function: "f" + text, File: text})
		big.Regions, big.Labels = append(big.Regions, "r"+text), append(big.Labels,
			tracing.Label{Key: "k" + text, Value: "v" + text})
	}
	got := roundTrip(t, markers(1, func(_ int, e *tracing.Event) { e.Origin, e.Capture = many, big }))

	origin, capture := got.Events[0].Origin, got.Events[0].Capture
	assert.True(t, reflect.DeepEqual(&tracing.Origin{Stack: many.Stack[:1024], Regions: many.Regions[:1024],
		Labels: many.Labels[:1024]}, origin))
	require.Equal(t, []int{32, 64, 32}, []int{len(capture.Stack), len(capture.Regions), len(capture.Labels)})
	assert.True(t, strings.HasPrefix(capture.Stack[0].Function, "f0x") &&
		strings.HasSuffix(capture.Stack[0].Function, "…"))
	assert.True(t, slices.ContainsFunc(got.Stats.Notices, func(s string) bool {
		return strings.Contains(s, "innermost frames")
	}))
}

func TestThreadsKeepTheirOriginsApart(t *testing.T) {
	threads := []tracing.Thread{
		{ID: 1, Name: "a"}, {ID: 2, Name: "a"}, {ID: 1, Name: "b"}, {Name: strings.Repeat("x", 300)},
	}
	got := roundTrip(t, markers(len(threads), func(i int, e *tracing.Event) {
		e.Origin = &tracing.Origin{Thread: threads[i]}
	}))
	threads[3].Name = threads[3].Name[:256]
	for i, e := range got.Events {
		assert.Equal(t, threads[i], e.Origin.Thread)
	}
}
