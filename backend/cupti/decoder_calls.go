package cupti

import (
	"maps"
	"slices"

	"github.com/gpuprof/gpuprof/tracing"
)

// threadTable holds the entries of the calls that each thread is in.
type threadTable struct {
	all map[uint32]*thread
	// recent saves most look-ups in all.
	recent [64]*thread
}

type thread struct {
	id   uint32
	open []call
	used bool // since the last sweep
}

// Calls nest two deep, a driver call in a runtime call, and further only where a
// callback calls CUDA. Deeper entries have lost their exits.
const deepestCall = 8

func (t *threadTable) get(id uint32) *thread {
	slot := &t.recent[id%uint32(len(t.recent))]
	if *slot == nil || (*slot).id != id {
		if t.all == nil {
			t.all = map[uint32]*thread{}
		}
		if t.all[id] == nil {
			t.all[id] = &thread{id: id}
		}
		*slot = t.all[id]
	}
	(*slot).used = true
	return *slot
}

// sweep visits every open call, and forgets the threads that have gone quiet.
func (t *threadTable) sweep(visit func(call)) {
	clear(t.recent[:])
	for _, id := range slices.Sorted(maps.Keys(t.all)) {
		thread := t.all[id]
		if len(thread.open) == 0 && !thread.used {
			delete(t.all, id)
		}
		thread.used = false
		for _, c := range thread.open {
			visit(c)
		}
	}
}

func (d *decoder) call(c call, b *tracing.Batch) {
	of := d.release.lookup(c.domain, c.id)
	if of == nil {
		d.lose("", 1, 0)
		return
	}
	id := d.ids.widen(c.correlation)
	if c.flags&callExit == 0 {
		d.enter(c, of, id, b)
		return
	}
	t := d.threads.get(c.thread)
	i := len(t.open) - 1
	for i >= 0 && (t.open[i].correlation != c.correlation || t.open[i].domain != c.domain) {
		i--
	}
	if i < 0 {
		return // enter has reported it as unfinished
	}
	e := d.addCall(b, t.open[i], c.time)
	t.open = slices.Delete(t.open, i, i+1)
	e.Result = c.result(of)
	switch {
	case of.launches == tracing.Graph:
		if e.Flags&tracing.Launch != 0 && e.Result == 0 && c.flags&callCaptured == 0 {
			d.launches.graphs++
		}
	case c.flags&callCaptured != 0:
		e.Flags |= tracing.Captured
	case of.launches == tracing.Kernel && e.Flags&tracing.Launch != 0 && e.Result == 0:
		d.launches.expected++
	}
}

func (d *decoder) enter(c call, of *callback, id int64, b *tracing.Batch) {
	outside := c.flags&callOutside != 0 || !d.opened
	if c.flags&callLaunch != 0 {
		d.launches.put(id, launch{start: c.time, outside: outside, kernel: of.launches == tracing.Kernel})
	}
	if outside {
		return
	}
	t := d.threads.get(c.thread)
	if len(t.open) == deepestCall {
		d.addCall(b, t.open[0], c.time).Flags |= tracing.Unfinished
		t.open = slices.Delete(t.open, 0, 1)
	}
	t.open = append(t.open, c)
}

func (d *decoder) addCall(b *tracing.Batch, entry call, end int64) *tracing.Event {
	e := d.add(b, d.callbacks[entry.domain][entry.id], entry.time, end)
	e.Correlation, e.Thread, e.Context = uint64(d.ids.widen(entry.correlation)), entry.thread, uint64(entry.value)
	if entry.flags&callLaunch != 0 {
		e.Flags = tracing.Launch
	}
	return e
}

func (d *decoder) instant(p []byte, b *tracing.Batch) {
	c := readCall(p)
	of := d.release.lookup(c.domain, c.id)
	if of == nil {
		d.lose("", 1, 0)
		return
	}
	e := d.add(b, d.callbacks[c.domain][c.id], c.time, c.time)
	e.Thread, e.Context = c.thread, uint64(c.value)
	switch object := le.Uint64(p[callSize:]); of.neutral.domain {
	case tracing.Graph:
		e.Graph = object
	case tracing.Module:
		e.Bytes = le.Uint64(p[callSize+8:])
		d.attach(e, tracing.Field{Name: "moduleId", Value: int64(object)})
	}
}
