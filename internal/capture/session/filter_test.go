package session

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/tracing"
)

func TestPick(t *testing.T) {
	type event = tracing.Event
	const launch, other, object = tracing.Operation("launch"), tracing.Operation("other"), tracing.Domain("cuda.object")
	view := capture.View{Rules: map[capture.Topic]capture.Rule{
		{Domain: tracing.Kernel}:                           {All: true},
		{Domain: tracing.Driver, Operation: launch}:        {Launches: true},
		{Domain: tracing.Driver, Operation: other}:         {All: true},
		{Domain: tracing.Marker, Operation: tracing.Range}: {All: true},
		{Domain: object}:                                   {All: true, DescribesObjects: true},
		{Domain: tracing.Module}:                           {All: true, Rename: capture.Topic{Domain: "cuda.resource"}},
	}}
	s := span{from: boundary{time: 100}, until: boundary{time: 200}}
	s.note(1, 90)
	s.note(2, 150)
	s.note(3, 210)

	work := func(id uint64, start int64) event {
		return event{Domain: tracing.Kernel, Correlation: id, Start: start, End: start + 1}
	}
	call := func(o tracing.Operation, start int64, flags tracing.Flags) event {
		return event{Domain: tracing.Driver, Operation: o, Start: start, End: start + 20, Flags: flags}
	}
	instant := func(d tracing.Domain, time int64) event { return event{Domain: d, Start: time, End: time} }
	marked := func(start, end int64, flags tracing.Flags) event {
		return event{Domain: tracing.Marker, Operation: tracing.Range, Start: start, End: end, Flags: flags}
	}
	for name, c := range map[string]struct{ given, want event }{
		"another domain":             {given: instant(tracing.Copy, 150)},
		"work of an earlier launch":  {given: work(1, 150)},
		"work that ran after Stop":   {work(2, 300), work(2, 300)},
		"work of a later launch":     {given: work(3, 300)},
		"a launch":                   {call(launch, 190, tracing.Launch), call(launch, 190, tracing.Launch)},
		"a call that launched none":  {given: call(launch, 150, 0)},
		"a call that began earlier":  {given: call(other, 90, 0)},
		"a launch of another's work": {call(other, 150, tracing.Launch), call(other, 150, 0)},
		"a range around the span":    {marked(50, 250, 0), marked(100, 200, tracing.Unfinished)},
		"an earlier range":           {given: marked(50, 99, 0)},
		"a later range":              {given: marked(200, 250, 0)},
		"an older object":            {instant(object, 50), instant(object, 100)},
		"another name":               {instant(tracing.Module, 150), instant("cuda.resource", 150)},
	} {
		f := newEventFilter(view, false)
		var want []event
		if c.want.Domain != "" {
			want = append(want, c.want)
		}
		assert.Equal(t, want, f.pick(nil, []event{c.given}, &s), name)
	}
}

func TestPickLeavesOutStacksThatWereNotAskedFor(t *testing.T) {
	view := capture.View{Rules: map[capture.Topic]capture.Rule{{Domain: tracing.Kernel}: {All: true}}}
	stack := make([]tracing.Frame, 1)
	events := []tracing.Event{
		{Domain: tracing.Kernel, Origin: &tracing.Origin{Stack: stack}},
		{Domain: tracing.Kernel, Origin: &tracing.Origin{Stack: stack, Regions: []string{"step"}}},
	}
	with, without, s := newEventFilter(view, true), newEventFilter(view, false), wholeRun()
	picked := without.pick(nil, events, &s)
	assert.Nil(t, picked[0].Origin)
	assert.Equal(t, &tracing.Origin{Regions: []string{"step"}}, picked[1].Origin)
	for _, e := range with.pick(nil, events, &s) {
		assert.Equal(t, stack, e.Origin.Stack)
	}
}
