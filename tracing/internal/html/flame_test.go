package html

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/analysis"
)

func flameFor(w analysis.Window, events ...tracing.Event) *flameData {
	timeline := NewTimeline(tracing.Header{}, w)
	timeline.Add(&tracing.Batch{Events: events})
	return flameOf(timeline.stacks)
}

func TestAFlameGraphCoversTheWindow(t *testing.T) {
	w := analysis.Window{From: 11 * time.Millisecond, To: 27 * time.Millisecond}
	assert.EqualValues(t, 6*time.Millisecond, flameFor(w, tracetest.Training("train.py")...).Total)
}

func TestNoFlameGraphWithoutStacksOrRegions(t *testing.T) {
	e := kernel("k", 0, 10)
	e.Origin = &tracing.Origin{Thread: tracing.Thread{ID: 4}}
	assert.Nil(t, flameFor(analysis.Window{}, kernel("k", 0, 10), e))
}

func TestAFlameGraphLeavesOutItsNarrowestBoxes(t *testing.T) {
	var events []tracing.Event
	for i := range maxBoxes {
		e := kernel("k", 0, time.Duration(1000+i))
		e.Origin = &tracing.Origin{Regions: []string{fmt.Sprint(i)}}
		events = append(events, e)
	}
	f := flameFor(analysis.Window{}, events...)
	assert.NotEmpty(t, f.Boxes)
	assert.LessOrEqual(t, len(f.Boxes), maxBoxes)
	for _, box := range f.Boxes {
		assert.GreaterOrEqual(t, box[2], f.Narrowest)
	}
	assert.Positive(t, f.Narrowest)
}
