package stacks

import (
	"github.com/gpuprof/gpuprof/internal/shares"
	"github.com/gpuprof/gpuprof/tracing"
)

// These bound both the memory of work that is held from one call to the next, and the time of dividing it.
const (
	maxHeld          = 1 << 10
	maxHeldListBytes = 1 << 20
)

// batchWork holds the work of batches until it is divided among their requests. Dividing each event
// by itself would cost as many times more as a batch has requests.
type batchWork struct {
	// turns counts the amounts that have ever been held. Each is rounded in its own way.
	turns uint64

	// origins has those of kernels, copies and memsets, which come many times each.
	origins map[*tracing.Origin]heldOrigin
	alike   shares.Batches
	// listBytes is the size of the labels of the different batches.
	listBytes int
	// sites are in the order of their first work.
	sites  []site
	workAt map[site][]*heldWork
	work   map[heldKey]*heldWork
}

// heldOrigin has the stack and regions of an origin, and the first origin of the same batch.
type heldOrigin struct {
	code  origin
	batch *tracing.Origin
}

// site is what the rows of some work have in common, whichever request they are for.
// Its key has no labels and no capture, as dropping a key would renumber those.
type site struct {
	key
	captured *tracing.Origin
}

type heldKey struct {
	site
	batch *tracing.Origin
}

// heldWork is what one batch did at one site.
type heldWork struct {
	amounts
	batch *tracing.Origin
	turn  uint64
}

func (s *Sum) heldOriginOf(o *tracing.Origin) heldOrigin {
	w := &s.batches
	first := w.alike.First(o)
	if first == o {
		for _, l := range o.Labels {
			w.listBytes += len(l.Key) + len(l.Value)
		}
	}
	return heldOrigin{s.codeOf(o), first}
}

// holdEvent takes the amounts of an event whose origin is a batch. The key has no origins yet.
func (s *Sum) holdEvent(k key, e *tracing.Event, a amounts) {
	o := once(&s.batches.origins, e.Origin, func() heldOrigin { return s.heldOriginOf(e.Origin) })
	s.batches.hold(k, o, e.Capture, a)
}

func (w *batchWork) hold(k key, o heldOrigin, captured *tracing.Origin, a amounts) {
	k.origin = o.code
	at := heldKey{site{k, captured}, o.batch}
	work := once(&w.work, at, func() *heldWork { return w.newWork(at) })
	work.add(a)
}

func (w *batchWork) isFull() bool { return len(w.work) >= maxHeld || w.listBytes >= maxHeldListBytes }

func (w *batchWork) newWork(at heldKey) *heldWork {
	if w.workAt == nil {
		w.workAt = map[site][]*heldWork{}
	}
	if w.workAt[at.site] == nil {
		w.sites = append(w.sites, at.site)
	}
	w.turns++
	work := &heldWork{batch: at.batch, turn: w.turns}
	w.workAt[at.site] = append(w.workAt[at.site], work)
	return work
}

// divide adds the work that is held to the rows of its requests. A request is mostly in many batches in a row,
// so its parts of all of them are added up before its row is looked for.
func (s *Sum) divide() {
	w := &s.batches
	d := divider{keep: s.keys.mayKeep}
	for _, at := range w.sites {
		for _, work := range w.workAt[at] {
			d.add(work)
		}
		d.drain(func(labels []tracing.Label, a amounts) {
			s.requestRow(at, labels, a.count).add(a)
		})
	}
	*w = batchWork{turns: w.turns}
}

// requestRow returns the row for some events at a site that were for a request with these labels.
func (s *Sum) requestRow(at site, labels []tracing.Label, events int64) *row {
	for {
		k := at.key
		k.origin.labels = s.labelsID(labels)
		if at.captured != nil {
			k.capture = s.originOf(at.captured)
		}
		if !k.hasLabels() {
			return s.unlabelledRow(&k, events)
		}
		if r := s.labelledRow(&k); r != nil {
			return r
		}
		// A key was dropped, which renumbers the labels.
	}
}

// mayKeep is false of a key that has been dropped.
func (l *labelKeys) mayKeep(key string) bool {
	kept, known := l.kept[key]
	return kept || !known
}
