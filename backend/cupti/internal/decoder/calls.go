package decoder

import (
	"github.com/gpuprof/gpuprof/backend/cupti/internal/release"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/wire"
	"github.com/gpuprof/gpuprof/tracing"
)

// Calls nest two deep, a driver call in a runtime call, and further only where a
// callback calls CUDA. Deeper entries have lost their exits.
const deepestCall = 8

func (d *Decoder) call(p []byte, b *tracing.Batch) {
	c := new(call)
	c.read(p)
	of := d.release.Lookup(c.domain, c.id)
	if of == nil {
		d.Lose("", 1, 0)
		return
	}
	id := d.ids.widen(c.correlation)
	if c.flags&wire.CallExit == 0 {
		d.enter(p, c, of, id, b)
		return
	}
	t := d.threads.Get(c.thread)
	i := len(t.Open) - 1
	for i >= 0 && (t.Open[i].correlation != c.correlation || t.Open[i].domain != c.domain) {
		i--
	}
	if i < 0 {
		return // enter has reported it as unfinished
	}
	e := d.addCall(b, &t.Open[i], c.time)
	t.Remove(i)
	if e.Result = c.result(of); e.Flags&tracing.Launch != 0 {
		if e.Result != 0 || c.flags&wire.CallCaptured != 0 {
			d.launches.end(id)
		} else {
			d.backlog.launched = max(d.backlog.launched, c.time)
		}
	}
	switch {
	case of.Launches == tracing.Graph:
		if e.Flags&tracing.Launch != 0 && e.Result == 0 && c.flags&wire.CallCaptured == 0 {
			d.launches.graphs++
		}
	case c.flags&wire.CallCaptured != 0:
		e.Flags |= tracing.Captured
	case of.Launches == tracing.Kernel && e.Flags&tracing.Launch != 0 && e.Result == 0:
		d.launches.expected++
		d.Expect(e.Correlation, tracing.Kernel, 1)
	}
}

func (d *Decoder) enter(p []byte, c *call, of *release.Callback, id int64, b *tracing.Batch) {
	outside := c.flags&wire.CallOutside != 0 || !d.Opened
	if c.flags&wire.CallLaunch != 0 {
		d.launches.put(id, launch{start: c.time, launchState: launchState{outside: outside, work: of.Work}})
	}
	if c.flags&(wire.CallLaunch|wire.CallOutside) == wire.CallOutside {
		d.launches.noteOwnCall(id, c.time)
	}
	if outside {
		return
	}
	var origin *tracing.Origin
	if c.flags&wire.CallLaunch != 0 {
		origin = d.launchOrigin(c, of, p[wire.CallSize:])
		d.Launched(uint64(id), c.time, origin, of.Launches == tracing.Graph)
	}
	t := d.threads.Get(c.thread)
	if len(t.Open) == deepestCall {
		d.addCall(b, &t.Open[0], c.time).Flags |= tracing.Unfinished
		t.Remove(0)
	}
	t.Open = append(t.Open, call{})
	entry := &t.Open[len(t.Open)-1]
	entry.read(p)
	entry.origin = origin
}

func (d *Decoder) addCall(b *tracing.Batch, entry *call, end int64) *tracing.Event {
	e := d.Add(b, d.callbacks[entry.domain][entry.id], entry.time, end)
	e.Correlation, e.Thread, e.Context = uint64(d.ids.widen(entry.correlation)), entry.thread, uint64(entry.value)
	if entry.flags&wire.CallLaunch != 0 {
		e.Flags, e.Origin = tracing.Launch, entry.origin
	}
	return e
}

func (d *Decoder) instant(p []byte, b *tracing.Batch) {
	var c call
	c.read(p)
	of := d.release.Lookup(c.domain, c.id)
	if of == nil {
		d.Lose("", 1, 0)
		return
	}
	e := d.Add(b, d.callbacks[c.domain][c.id], c.time, c.time)
	e.Thread, e.Context = c.thread, uint64(c.value)
	switch object := le.Uint64(p[wire.CallSize:]); of.Neutral.Domain {
	case tracing.Graph:
		e.Graph = object
	case tracing.Module:
		e.Bytes = le.Uint64(p[wire.CallSize+8:])
		d.Attach(e, tracing.Field{Name: "moduleId", Value: int64(object)})
	}
}
