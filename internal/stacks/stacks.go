// Package stacks adds up GPU work by the code that launched it, in bounded
// memory, and writes the totals as a pprof profile.
package stacks

import (
	"maps"
	"slices"

	"github.com/gpuprof/gpuprof/internal/memo"
	"github.com/gpuprof/gpuprof/internal/names"
	"github.com/gpuprof/gpuprof/tracing"
)

// limits bounds a Sum's memory, and that of encoding it. Each stage of folding
// has its own, so that stacks never crowd out a kernel, nor either of them a label.
type limits struct {
	// labelled and unlabelled bound the weight of the rows of each sort.
	labelled, unlabelled int
	// stackless bounds that of the labelled rows that gave up their stacks, and nameless their names too.
	stackless, nameless int
	// tagged bounds that of the unlabelled rows that have a host or rank.
	tagged int
	// sampled bounds that of the rows of PC samples.
	sampled int
	// idle bounds that of the rows of idle time.
	idle int
	// tableBytes bounds each table.
	tableBytes int
}

// A row weighs as much as it has frames and labels, and at least minWeight.
const minWeight = 64

var defaultLimits = limits{
	labelled: minWeight << 16, unlabelled: minWeight << 16, stackless: minWeight << 15, nameless: minWeight << 14,
	tagged: minWeight << 17, sampled: minWeight << 17, idle: minWeight << 15, tableBytes: 8 << 20,
}

// Sum holds totals for each origin, capture and leaf. Only Clone and Encode
// may run at the same time as each other.
type Sum struct {
	tables
	rows []row
	// room is what is left of the limits.
	room limits
	// untagged counts the events that lost their host and rank.
	untagged  int64
	keys      labelKeys
	processes processTags
	counters  counterSums
	samples   sampleSums
	// what is the name that notices have for the things that are added up.
	what string
	idle idleSums

	// The rest is worked out from the above, so a clone starts without it.
	index map[key]uint32
	// hints guesses the row of a key, several times faster than index.
	hints   *[1 << hintBits]uint32
	origins memo.Cache[tracing.Origin, origin]
	stackOf memo.Cache[tracing.Frame, uint32]
	labelOf memo.Cache[tracing.Label, uint32]
	leafOf  [samples]memo.Cache[byte, uint32]
	batches batchWork
	// These are kept only for their capacity.
	entry, frame []byte
}

// kind is a domain of GPU work, or a sort of PC sample. The leaf of the latter is a place.
type kind uint32

const (
	kernels kind = iota
	copies
	memsets
	idle // whose leaf is a cause
	samples
	samplesWithoutLaunch
)

// key has no padding, so it hashes as plain memory.
type key struct {
	origin, capture origin
	kind            kind
	leaf            uint32
	process         uint32 // the number of its host and rank among the hosts
}

const hintBits = 16

// hash multiplies by arbitrary odd numbers with about half their bits set.
func (k *key) hash() uint64 {
	o, c := &k.origin, &k.capture
	h := uint64(o.stack)*0x9e3779b97f4a7c15 + uint64(o.regions)*0xc3a5c85c97cb3127 +
		uint64(o.labels)*0xb492b66fbe98f273 +
		uint64(c.stack)*0x9ae16a3b2f90404f + uint64(c.regions)*0xd6e8feb86659fd93 +
		uint64(c.labels)*0xa0761d6478bd642f +
		uint64(k.leaf)*0xe7037ed1a0b428db + uint64(k.kind)*0x8ebc6af09c88c6e3 + uint64(k.process)*0x589965cc75374cc3
	return h >> (64 - hintBits)
}

// is compares two keys, without the call or the branches that == would take.
func (k *key) is(other *key) bool {
	return k.origin.differs(&other.origin)|k.capture.differs(&other.capture)|(k.leaf^other.leaf)|
		uint32(k.kind^other.kind)|(k.process^other.process) == 0
}

// amounts is what a row adds up.
type amounts struct{ count, time, bytes int64 }

func (a *amounts) add(other amounts) {
	a.count += other.count
	a.time += other.time
	a.bytes += other.bytes
}

type row struct {
	key
	amounts
	// earlier is, in an estimate, the part from before the latest window.
	earlier  amounts
	counters int // its place in counterSums.totals, from 1
	samples  int // likewise, in sampleSums.counts
}

// New returns an empty Sum.
func New() *Sum { return &Sum{room: defaultLimits, what: "kernels, copies and memsets"} }

// Add adds the kernels, copies, memsets and PC samples of b. It keeps no events.
func (s *Sum) Add(b *tracing.Batch) { s.add(b, 1) }

// prepare makes what a new Sum or a clone needs to find its rows.
func (s *Sum) prepare() {
	if s.index == nil {
		s.index, s.hints = make(map[key]uint32, len(s.rows)), new([1 << hintBits]uint32)
		for i := range s.rows {
			s.index[s.rows[i].key] = uint32(i)
		}
	}
}

// add counts each kernel, copy and memset weight times.
func (s *Sum) add(b *tracing.Batch, weight int64) {
	s.prepare()
	s.describe(b.Processes)
	for i := range b.Events {
		e := &b.Events[i]
		var k key
		switch e.Domain {
		case tracing.Kernel:
			k.kind, k.leaf = kernels, s.leafID(kernels, e.Name)
		case tracing.Copy:
			k.kind, k.leaf = copies, s.leafID(copies, names.OfCopy(e))
		case tracing.Memset:
			k.kind = memsets
		case tracing.PCSample:
			s.addSample(e)
			continue
		default:
			continue
		}
		k.process = s.processes.of(e.Process)
		a := amounts{weight, weight * max(e.End-e.Start, 0), weight * int64(e.Bytes)}
		counted := k.kind == kernels && (len(e.Counters) > 0 || e.Flags&tracing.Distorted != 0)
		if e.Origin.IsBatch() {
			s.holdEvent(k, e, a)
			if counted {
				s.counters.add(s.rowOf(k, e, 0), e) // these are not divided
			}
			continue
		}
		r := s.guessRow(&k, e)
		if r == nil {
			r = s.rowOf(k, e, weight)
		}
		r.add(a)
		if counted {
			s.counters.add(r, e)
		}
	}
	s.divide()
}

// guessRow gives k the origins of e, and returns its row if the hints have that, as they do for most events.
func (s *Sum) guessRow(k *key, e *tracing.Event) *row {
	if e.Origin != nil {
		k.origin = s.originOf(e.Origin)
	}
	if e.Capture != nil {
		k.capture = s.originOf(e.Capture)
	}
	if hint := s.hints[k.hash()]; int(hint) < len(s.rows) && s.rows[hint].is(k) {
		return &s.rows[hint]
	}
	return nil
}

// rowOf returns the row for some events like e, from which the key gets its origins.
func (s *Sum) rowOf(k key, e *tracing.Event, events int64) *row {
	if r := s.placeLabelled(&k, e); r != nil {
		return r
	}
	return s.unlabelledRow(&k, events)
}

// placeLabelled gives k the origins of e, and returns its row. That is nil if e has no label that is kept.
func (s *Sum) placeLabelled(k *key, e *tracing.Event) *row {
	leaf := k.leaf
	for {
		if e.Origin != nil {
			k.origin = s.originOf(e.Origin)
		}
		if e.Capture != nil {
			k.capture = s.originOf(e.Capture)
		}
		if !k.hasLabels() {
			return nil
		}
		if r := s.labelledRow(k); r != nil {
			return r
		}
		// A key was dropped, which renumbers the labels.
		k.origin, k.capture, k.leaf = origin{}, origin{}, leaf
	}
}

// unlabelledRow returns the row for some events of k, or of as much of k as there is room for.
func (s *Sum) unlabelledRow(k *key, events int64) *row {
	if k.process != 0 {
		if r := s.findWhole(k, &s.room.tagged); r != nil {
			return r
		}
		s.untagged += events
		k.process = 0
	}
	if r := s.findWhole(k, &s.room.unlabelled); r != nil {
		return r
	}
	k.dropOrigins()
	return s.unboundedRow(k)
}

// dropOrigins reports whether k had any.
func (k *key) dropOrigins() bool {
	had := k.origin != (origin{}) || k.capture != (origin{})
	if had {
		k.origin, k.capture = origin{stack: noRoom}, origin{}
	}
	return had
}

// unboundedRow is for a key without origins. The tables of leaves and places bound these.
func (s *Sum) unboundedRow(k *key) *row { return s.find(k, new(1)) }

// findWhole is find for a key that needs all of its origins, so that it fails if a table was full.
func (s *Sum) findWhole(k *key, room *int) *row {
	if k.origin.partial() || k.capture.partial() {
		return nil
	}
	return s.find(k, room)
}

// find returns the row of k, or nil if that is new and does not fit.
func (s *Sum) find(k *key, room *int) *row {
	hint := &s.hints[k.hash()]
	if int(*hint) < len(s.rows) && s.rows[*hint].is(k) {
		return &s.rows[*hint]
	}
	if i, ok := s.index[*k]; ok {
		*hint = i
		return &s.rows[i]
	}
	if *room <= 0 {
		return nil
	}
	*room -= s.rowWeight(k)
	return s.newRow(k)
}

func (s *Sum) rowWeight(k *key) int {
	if k.origin.stack == noRoom {
		return max(minWeight, s.weight(origin{labels: k.origin.labels})+s.weight(origin{labels: k.capture.labels}))
	}
	return max(minWeight, s.weight(k.origin)+s.weight(k.capture))
}

func (s *Sum) newRow(k *key) *row {
	s.index[*k] = uint32(len(s.rows))
	s.rows = append(s.rows, row{key: *k})
	return &s.rows[len(s.rows)-1]
}

// Clone returns an independent Sum with the same totals. It is cheap, since it mostly copies flat
// slices.
func (s *Sum) Clone() *Sum {
	return &Sum{
		tables: s.share(), rows: slices.Clone(s.rows), room: s.room, untagged: s.untagged, keys: s.keys.clone(),
		counters: s.counters.clone(), samples: s.samples.clone(), what: s.what, idle: s.idle,
		processes: processTags{host: s.processes.host, ids: maps.Clone(s.processes.ids)},
	}
}
