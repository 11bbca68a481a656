package decoding

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/gpuprof/gpuprof/internal/capture/hoststack"
	"github.com/gpuprof/gpuprof/internal/capture/origin"
	"github.com/gpuprof/gpuprof/internal/capture/region"
	"github.com/gpuprof/gpuprof/tracing"
)

// The sizes of the collectors' two records about threads.
const (
	// ThreadSize is that of a thread's id and name. A raw origin with a stack follows
	// them, unless the thread runs no Go.
	ThreadSize = 24
	// SeedSize is that of the id of a thread whose last launch may be a seed.
	SeedSize = 4
)

const (
	// autogradPrefix begins the name of the thread that PyTorch's autograd has for each GPU.
	autogradPrefix = "pt_autograd_"
	// maxLaunchers bounds the memory of a program that keeps making threads.
	maxLaunchers = 1 << 12
	// maxThreadIDs bounds the rows that such a program adds to a profile. Origins name
	// later threads without their ids.
	maxThreadIDs = 64
)

// Launch is a call that may hand work to a GPU.
type Launch struct {
	Thread uint32
	Time   int64
	// Work is Kernel, Graph, Copy or Memset.
	Work tracing.Domain
	// Raw is the origin as the collector stored it.
	Raw []byte
}

// launcher is a thread that launches work.
type launcher struct {
	id   uint32
	name string
	// described says that the collector has named the thread. Older spools name none.
	described, runsGo, autograd bool
	// bare is the origin that has nothing but the thread. It is made when first needed.
	bare *tracing.Origin

	// These are of the thread's latest launch.
	time   int64
	work   tracing.Domain
	origin *tracing.Origin
	stack  *hoststack.Stack // nil unless an agent sent it
	ranges Ranges
	// waitingIn is the call of backward in which an agent has seen the thread since then, if any.
	waitingIn *tracing.Origin

	trainer
}

// launchers holds the threads that have launched in one recording.
type launchers struct {
	all map[uint32]*launcher
	// recent saves most look-ups in all.
	recent [64]*launcher
	// ids counts the threads whose ids are in origins.
	ids int
}

func (t *launchers) get(id uint32) *launcher {
	if l := t.recent[id%64]; l != nil && l.id == id {
		return l
	}
	l := t.all[id]
	if l == nil {
		l = &launcher{id: id}
		t.put(l)
	}
	t.recent[id%64] = l
	return l
}

func (t *launchers) put(l *launcher) {
	if t.all == nil {
		t.all = map[uint32]*launcher{}
	}
	if len(t.all) >= maxLaunchers {
		t.forgetOlderHalf()
	}
	t.all[l.id], t.recent[l.id%64] = l, l
}

// forgetOlderHalf keeps the threads that have launched most lately.
func (t *launchers) forgetOlderHalf() {
	byTime := slices.SortedFunc(maps.Values(t.all), func(a, b *launcher) int { return cmp.Compare(a.time, b.time) })
	for _, l := range byTime[:len(byTime)/2] {
		delete(t.all, l.id)
	}
	clear(t.recent[:])
}

// NameThread takes the record that comes before a thread's first launch. It has at
// least ThreadSize bytes.
func (d *Common) NameThread(p []byte) {
	// An earlier thread with the same id has ended, so nothing of it is kept.
	l := &launcher{id: le.Uint32(p), name: CString(p[8:ThreadSize]), described: true}
	l.autograd = strings.HasPrefix(l.name, autogradPrefix)
	l.runsGo = !l.autograd && d.hasGoFrames(p[ThreadSize:])
	d.launchers.put(l)
}

func (d *Common) hasGoFrames(raw []byte) bool {
	if hoststack.IsReference(raw) {
		return false
	}
	flags, stack, _ := origin.Split(raw)
	if !d.Origins.Local || flags&origin.Refused != 0 {
		return len(raw) > 0
	}
	// A thread of C's that entered Go only to be asked has no frames that anyone wrote.
	return len(origin.Frames(stack)) > 0
}

// Seed takes the record that follows a launch which may be the seed of a backward pass.
// It has at least SeedSize bytes.
func (d *Common) Seed(p []byte) {
	l := d.launchers.get(le.Uint32(p))
	switch {
	case l.work != tracing.Kernel || l.autograd:
	case l.stack != nil:
		d.backward.seeded(l, l.stack.CallOfBackward())
	default:
		d.backward.seeded(l, goPart(l.origin, l.ranges))
	}
}

// goPart returns an origin without the regions that came from the thread's ranges.
func goPart(o *tracing.Origin, ranges Ranges) *tracing.Origin {
	if o == nil {
		return nil
	}
	pushed := len(region.Split(string(ranges))) - 1
	regions := o.Regions[:max(len(o.Regions)-pushed, 0)]
	if len(o.Stack)+len(regions)+len(o.Labels) == 0 {
		return nil
	}
	return &tracing.Origin{Stack: o.Stack, Regions: regions, Labels: o.Labels}
}

// LaunchOrigin returns the origin of a launch, or nil if there is nothing to tell.
// Launches must come in the order of the spool. The function rangesOf returns the
// ranges that a thread has open at that point.
func (d *Common) LaunchOrigin(launch Launch, rangesOf func(thread uint32) Ranges) *tracing.Origin {
	l := d.launchers.get(launch.Thread)
	l.time, l.work, l.ranges = launch.Time, launch.Work, rangesOf(l.id)
	l.stack, l.waitingIn = d.Origins.sentStack(launch.Raw), nil
	if l.stack != nil {
		l.origin = d.Origins.ofStack(l.stack, l.ranges)
	} else {
		l.origin = d.Origin(launch.Raw, l.ranges)
	}
	if l.autograd {
		l.origin = d.backwardOrigin(l, rangesOf)
		return l.origin
	}
	if l.work == tracing.Kernel || l.work == tracing.Graph {
		d.backward.computed(l)
	}
	switch {
	case !l.described, l.runsGo:
		return l.origin
	case l.origin == nil, l.stack != nil && l.stack.Foreign:
		return d.withThread(l)
	case d.Origins.Local && len(l.origin.Stack)+len(l.origin.Labels) == 0:
		// In a Go program, a library's ranges do not tell which goroutine the work is for.
		return d.withThread(l)
	}
	return l.origin
}

// CallOrigin is LaunchOrigin for a wait or an allocation. That may be within a launch, and does not take its place.
func (d *Common) CallOrigin(call Launch, rangesOf func(thread uint32) Ranges) *tracing.Origin {
	l := d.launchers.get(call.Thread)
	work, origin, stack, ranges := l.work, l.origin, l.stack, l.ranges
	defer func() { l.work, l.origin, l.stack, l.ranges = work, origin, stack, ranges }()
	return d.LaunchOrigin(call, rangesOf)
}

// backwardOrigin puts the launch of an autograd thread within the origin of its waiter.
func (d *Common) backwardOrigin(l *launcher, rangesOf func(thread uint32) Ranges) *tracing.Origin {
	waiter := d.backward.find(rangesOf)
	if waiter == nil {
		return d.withThread(l)
	}
	outer := d.Origins.nest(cmp.Or(waiter.waitingIn, waiter.caller), d.Origins.Of(nil, rangesOf(waiter.id)))
	if outer == nil && (l.origin == nil || l.stack != nil && l.ranges == "") { // native frames name no caller
		return d.withThread(l)
	}
	return d.Origins.nest(outer, l.origin)
}

// withThread returns the origin of a thread's latest launch, and names the thread in it.
func (d *Common) withThread(l *launcher) *tracing.Origin {
	if l.bare == nil {
		l.bare = &tracing.Origin{Thread: tracing.Thread{Name: l.name}}
		if d.launchers.ids < maxThreadIDs || l.name == "" {
			l.bare.Thread.ID = l.id
			d.launchers.ids++
		}
	}
	if l.origin == nil {
		return l.bare
	}
	return d.Origins.derive(derivation{inner: l.origin, thread: l.bare.Thread})
}

// BackwardCapture returns the origin, without labels, of a graph's node that an
// autograd thread makes within a launch. It reports false for any other thread.
func (d *Common) BackwardCapture(thread uint32) (*tracing.Origin, bool) {
	l := d.launchers.get(thread)
	if !l.autograd || l.origin == nil {
		return nil, false
	}
	if len(l.origin.Stack)+len(l.origin.Regions) == 0 {
		return nil, true
	}
	if len(l.origin.Labels) == 0 {
		return l.origin, true
	}
	return &tracing.Origin{Stack: l.origin.Stack, Regions: l.origin.Regions}, true
}
