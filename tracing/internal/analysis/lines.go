package analysis

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/gpuprof/gpuprof/internal/names"
	"github.com/gpuprof/gpuprof/internal/stalls"
	"github.com/gpuprof/gpuprof/tracing"
)

// PCSamples counts the samples of all lines.
type PCSamples struct {
	Samples uint64 `json:"samples"`
	// NotIssued and WithoutLaunch are both among Samples.
	NotIssued     uint64 `json:"not_issued"`
	WithoutLaunch uint64 `json:"without_launch"`
}

// Line sums up the PC samples of one source line of a function or, where the line
// is unknown, of one instruction.
type Line struct {
	Name string `json:"name"`
	File string `json:"file"`
	Line int64  `json:"line"`
	// Offset and NoLine stand in for File and Line.
	Offset *uint64 `json:"offset,omitempty"`
	NoLine string  `json:"no_line,omitempty"`
	// Source is the line's text on the machine that makes the report.
	Source string `json:"source,omitempty"`

	Stalled
	Groups        map[tracing.StallGroup]uint64 `json:"groups"`
	NotIssued     Stalled                       `json:"not_issued"`
	WithoutLaunch uint64                        `json:"without_launch"`
}

// Stalled is a number of samples, and its parts by stall reason.
type Stalled struct {
	Samples uint64            `json:"samples"`
	Stalls  map[string]uint64 `json:"stalls"`
}

func (s *Stalled) add(reason string, n uint64) {
	if n > 0 {
		s.Samples += n
		s.Stalls[reason] += n
	}
}

// Reasons returns the stall reasons, that with the most samples first.
func (s *Stalled) Reasons() []string {
	return slices.SortedFunc(maps.Keys(s.Stalls), func(a, b string) int {
		return cmp.Or(cmp.Compare(s.Stalls[b], s.Stalls[a]), strings.Compare(a, b))
	})
}

type lineKey struct {
	function string
	stalls.Place
	offset uint64
}

type lineSet map[lineKey]*Line

func (s lineSet) at(k lineKey) *Line {
	l := s[k]
	if l == nil {
		l = &Line{
			Name: k.function, File: k.File, Line: k.Line, NoLine: k.NoLine, Groups: map[tracing.StallGroup]uint64{},
		}
		l.Stalls, l.NotIssued.Stalls = map[string]uint64{}, map[string]uint64{}
		if k.File == "" {
			l.Offset = new(k.offset)
		}
		s[k] = l
	}
	return l
}

func lineOf(e *tracing.Event) lineKey {
	p := stalls.PlaceOf(e)
	if p.File != "" && p.Line > 0 {
		return lineKey{function: e.Name, Place: stalls.Place{File: p.File, Line: p.Line}}
	}
	return lineKey{e.Name, stalls.Place{NoLine: cmp.Or(p.NoLine, "the trace does not say why")}, e.Address}
}

func (b *Builder) addPCSample(e *tracing.Event) {
	n, repeated := stalls.Total(e), e.Operation == tracing.NotIssued
	if n == 0 || !repeated && e.Operation != tracing.Sampled {
		return
	}
	var withoutLaunch uint64
	if repeated {
		b.totals.PCSamples.NotIssued += n
	} else {
		b.totals.PCSamples.Samples += n
		if e.Correlation == 0 {
			withoutLaunch = n
		}
	}
	b.totals.PCSamples.WithoutLaunch += withoutLaunch
	if b.byLine == nil {
		return
	}
	if b.byLine.filter != nil && !b.kernelNames.of(e.Name).selected {
		return
	}
	key := lineOf(e)
	if b.lines[key] == nil && !b.byLine.room.take(len(key.function)+len(key.File)+len(key.NoLine)) {
		key = lineKey{function: otherNames, Place: stalls.Place{NoLine: "the trace has more lines than a report holds"}}
	}
	l := b.lines.at(key)
	l.WithoutLaunch += withoutLaunch
	part := &l.Stalled
	if repeated {
		part = &l.NotIssued
	}
	for _, v := range e.Counters {
		part.add(v.Name, stalls.Count(v))
	}
}

// sorted returns the lines under their demangled names, most samples first. They
// share nothing with s.
func (s lineSet) sorted() (lines []Line) {
	merged, demangled := lineSet{}, map[string]string{}
	for k, from := range s {
		if _, ok := demangled[k.function]; !ok {
			demangled[k.function] = names.Demangle(k.function)
		}
		k.function = demangled[k.function]
		l := merged.at(k)
		l.WithoutLaunch += from.WithoutLaunch
		for reason, n := range from.Stalls {
			l.add(reason, n)
			l.Groups[stalls.Group(reason)] += n
		}
		for reason, n := range from.NotIssued.Stalls {
			l.NotIssued.add(reason, n)
		}
	}
	keys := slices.SortedFunc(maps.Keys(merged), func(a, b lineKey) int {
		return cmp.Or(cmp.Compare(merged[b].Samples, merged[a].Samples), strings.Compare(a.function, b.function),
			strings.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line),
			cmp.Compare(a.offset, b.offset), strings.Compare(a.NoLine, b.NoLine))
	})
	for _, k := range keys {
		lines = append(lines, *merged[k])
	}
	return lines
}
