package stacks

import (
	"github.com/google/pprof/profile"

	"github.com/gpuprof/gpuprof/tracing"
)

// newTally returns a Sum for something other than GPU work, which its notices call what.
func newTally(what string) *Sum {
	s := New()
	s.what = what
	s.prepare()
	return s
}

// tally adds amounts under a leaf with a plain name, such as that of a copy. Call divide after the last.
func (s *Sum) tally(leaf string, process uint32, o *tracing.Origin, a amounts) {
	k := key{kind: copies, leaf: s.leafID(copies, leaf), process: s.processes.of(process)}
	if o.IsBatch() {
		s.batches.hold(k, s.heldOriginOf(o), nil, a)
		return
	}
	s.rowOf(k, &tracing.Event{Origin: o}, a.count).add(a)
}

// tallyProfile makes a profile of what tally has added. The last of the types is the default.
func (s *Sum) tallyProfile(types []*profile.ValueType, values func(amounts) []int64) *profile.Profile {
	last := types[len(types)-1]
	p := &profile.Profile{SampleType: types, DefaultSampleType: last.Type, PeriodType: last, Period: 1}
	b := newBuilder(p, &s.tables)
	for i := range s.rows {
		r := &s.rows[i]
		sample := &profile.Sample{Location: b.path(r.key), Value: values(r.amounts), Label: b.tags(r.key)}
		p.Sample = append(p.Sample, sample)
	}
	s.addNotices(p)
	return p
}
