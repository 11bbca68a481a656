package stacks

import (
	"fmt"
	"io"
	"slices"

	"github.com/google/pprof/profile"

	"github.com/gpuprof/gpuprof/internal/names"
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
	e := &tracing.Event{Origin: o}
	if o.IsBatch() {
		s.batches.hold(k, e, a)
		return
	}
	s.rowOf(k, e, a.count).add(a)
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
	for _, notice := range s.Notices() {
		p.Comments = append(p.Comments, notice.Text)
	}
	return p
}

// writeTally finishes such a profile. The sentence says what its losses mean.
func writeTally(w io.Writer, p *profile.Profile, h tracing.Header, stats tracing.Stats, meaning string) error {
	p.DurationNanos = int64(stats.Duration)
	if !h.Wall.IsZero() {
		p.TimeNanos = h.Wall.UnixNano()
	}
	if !stats.Lost.Complete() {
		p.Comments = slices.Insert(p.Comments, 0, names.Loss(stats.Lost)+". "+meaning)
		markIncomplete(p)
	}
	for _, notice := range stats.Notices {
		if text := names.Escape(names.Cut(notice, maxTextBytes)); !slices.Contains(p.Comments, text) {
			p.Comments = append(p.Comments, text)
		}
	}
	if err := p.Write(w); err != nil {
		return fmt.Errorf("pprof: write: %w", err)
	}
	return nil
}

func markIncomplete(p *profile.Profile) {
	root := addFrame(p, incompleteRoot)
	for _, sample := range p.Sample {
		sample.Location = append(sample.Location, root)
	}
}
