package rocprof

import (
	"github.com/gpuprof/gpuprof/backend/internal/decoding"
	"github.com/gpuprof/gpuprof/tracing"
)

// The SDK's ranges count as calls, so these nest as deep as a program's markers.
const deepestCall = 1024

// reader returns nil for an operation that the release does not have.
func (d *decoder) reader(table *[planKinds][]reader, kind, operation uint32) *reader {
	if kind >= planKinds || operation >= uint32(len(table[kind])) || table[kind][operation].native.Domain == "" {
		return nil
	}
	return &table[kind][operation]
}

func (d *decoder) call(p []byte, b *tracing.Batch) {
	c := new(call)
	c.read(p)
	d.backlog.latest = c.time
	r := d.reader(&d.callbacks, uint32(c.kind), uint32(c.operation))
	payload, text := p[callSize:callSize], p[callSize:]
	if c.flags&callPayload != 0 && len(text) >= 8 {
		size := min(le.Uint64(text), uint64(len(text)))
		payload, text = text[:size], text[size:]
	}
	instant := c.phase() == CallbackPhaseNone || CallbackTracingKind(c.kind) == CallbackTracingCodeObject
	switch {
	case r != nil && c.phase() == CallbackPhaseEnter && !instant:
		d.enter(p, c, r)
	case r == nil || len(payload) < r.size:
		d.misfit()
	case r.neutral.Domain == tracing.Kernel || r.neutral.Domain == tracing.Copy:
		d.backlog.add(uint64(c.kind), -1)
		d.work(r, c.correlation, payload, b)
	case instant:
		t, selected := r.topic, r.selected
		if t.Domain == tracing.Module {
			if c.phase() == CallbackPhaseExit {
				t.Operation = tracing.Unload
			}
			selected = r.nativeSelected || t.In(d.selection)
		}
		if selected {
			e := d.Add(b, t, c.time, c.time)
			e.Thread, e.Correlation, e.Name = c.thread, c.correlation, string(text)
			d.detail(r, e, payload)
		}
	default:
		d.exit(r, c, payload, text, b)
	}
}

func (d *decoder) misfit() {
	d.Lose("", 1, 0)
	d.Notice("Records that this build's tables do not describe were dropped.")
}

func (d *decoder) enter(p []byte, c *call, r *reader) {
	var origin *tracing.Origin
	if c.flags&callLaunch != 0 {
		launch := decoding.Launch{Thread: c.thread, Time: c.time, Work: r.launches, Raw: p[callSize:]}
		if r.graph {
			launch.Work = tracing.Graph
		}
		origin = d.LaunchOrigin(launch, d.markers.of)
		d.Launched(c.correlation, origin, r.graph)
	}
	t := d.threads.Get(c.thread)
	if len(t.Open) == deepestCall {
		d.Lose("", 1, 0)
		t.Remove(0)
	}
	t.Open = append(t.Open, call{origin: origin})
	t.Open[len(t.Open)-1].read(p)
}

func (d *decoder) exit(r *reader, c *call, payload, text []byte, b *tracing.Batch) {
	t := d.threads.Get(c.thread)
	i := len(t.Open) - 1
	for i >= 0 && (t.Open[i].correlation != c.correlation || t.Open[i].kind != c.kind) {
		i--
	}
	if i < 0 {
		return // enter has counted it
	}
	entry := &t.Open[i]
	if r.neutralSelected && r.neutral.Domain == tracing.Marker {
		d.marker(c, entry.time, text, b)
	}
	if r.selected || entry.flags&callLaunch != 0 {
		e := d.addCall(b, r, entry, c.time)
		e.Result = c.result(r.operation)
		if len(text) > 0 {
			e.Name = d.markers.Intern(text)
		}
		if len(payload) > 0 {
			d.detail(r, e, payload)
		}
	}
	t.Remove(i)
}

func (d *decoder) addCall(b *tracing.Batch, r *reader, entry *call, end int64) *tracing.Event {
	e := d.Add(b, r.topic, entry.time, end)
	e.Correlation, e.Thread = entry.correlation, entry.thread
	if entry.flags&callLaunch != 0 {
		e.Flags, e.Origin = tracing.Launch, entry.origin
	}
	return e
}

// work decodes a dispatch or a copy that has ended.
func (d *decoder) work(r *reader, launch uint64, p []byte, b *tracing.Batch) {
	t, agent := r.topic, r.agent.Read(p)
	if t.Domain == tracing.Copy {
		source := r.source.Read(p)
		if t.Operation == tracing.DeviceToDevice && source != agent {
			t.Operation = tracing.PeerToPeer
		}
		if t.Operation != tracing.HostToDevice {
			agent = source
		}
		if !r.nativeSelected && !t.In(d.selection) {
			return
		}
	}
	start, end := int64(r.start.Read(p)), int64(r.end.Read(p))
	if start <= 0 || end < start {
		d.Lose(t.Domain, 0, 1)
		return
	}
	e := d.Add(b, t, start, end)
	e.Correlation, e.Stream, e.Bytes = launch, r.queue.Read(p), r.bytes.Read(p)
	e.Origin = d.OriginOf(launch)
	d.place(e, agent)
	if t.Domain == tracing.Copy {
		return
	}
	d.sawKernel = true
	s := d.symbols[r.kernel.Read(p)]
	e.Name, e.Registers, e.SharedMemory = s.name, s.registers, uint32(r.shared.Read(p))
	for i := range e.Grid {
		// The SDK counts work-items, and a last block may be partial.
		items, block := r.grid[i].Read(p), max(r.block[i].Read(p), 1)
		if block > 1 {
			items = (items + block - 1) / block
		}
		e.Grid[i], e.Block[i] = uint32(items), uint32(block)
	}
	d.joinKernel(r.dispatch.Read(p), b)
}

func (d *decoder) place(e *tracing.Event, agent uint64) {
	if device, ok := ordinal(d.setup.GPUs, agent); ok {
		e.Device, e.Flags = device, e.Flags|tracing.HasDevice
	}
}

func (d *decoder) detail(r *reader, e *tracing.Event, p []byte) {
	if r.size == 0 {
		return
	}
	d.place(e, r.agent.Read(p))
	e.Stream, e.Bytes, e.Address = r.queue.Read(p), r.bytes.Read(p), r.address.Read(p)
	for i := range r.extras {
		d.Attach(e, r.extras[i].Read(p))
	}
}

// buffered decodes a record of a kind that has no callbacks. It begins with its
// size, its kind and, if that has any, its operation.
func (d *decoder) buffered(p []byte, b *tracing.Batch) {
	kind := le.Uint32(p[8:])
	r := d.reader(&d.buffers, kind, 0)
	if r == nil || r.operationID.Present() {
		r = d.reader(&d.buffers, kind, le.Uint32(p[12:]))
	}
	if r == nil || len(p) < r.size {
		d.misfit()
		return
	}
	if start := int64(r.start.Read(p)); r.selected && d.Within(start) {
		e := d.Add(b, r.topic, start, int64(r.end.Read(p)))
		e.Thread, e.Correlation = uint32(r.thread.Read(p)), r.correlation.Read(p)
		d.detail(r, e, p)
	}
}
