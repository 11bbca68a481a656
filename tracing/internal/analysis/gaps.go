package analysis

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/gpuprof/gpuprof/internal/names"
	"github.com/gpuprof/gpuprof/tracing"
)

const (
	maxGaps = 10
	// maxGapActivities is how many of each level a Gap lists.
	maxGapActivities = 3
)

type gap struct {
	gpu *gpu
	// open is set until host has been filled in for the whole gap.
	open       bool
	start, end int64
	// These are labels: of the work on both sides, and of the line that launched the latter.
	after, before, launcher uint32
	host                    activities
}

// longestGaps is sorted longest first.
type longestGaps []*gap

func (gs longestGaps) admits(length int64) bool {
	return len(gs) < maxGaps || length > gs[maxGaps-1].end-gs[maxGaps-1].start
}

func (gs *longestGaps) insert(g *gap) {
	i := len(*gs)
	for i > 0 && (*gs)[i-1].end-(*gs)[i-1].start < g.end-g.start {
		i--
	}
	*gs = slices.Insert(*gs, i, g)
	*gs = (*gs)[:min(len(*gs), maxGaps)]
}

// forget removes the gaps that turn out to overlap work which arrived late.
func (gs *longestGaps) forget(of *gpu, work interval) {
	*gs = slices.DeleteFunc(*gs, func(g *gap) bool { return g.gpu == of && g.start < work.end && work.start < g.end })
}

// operatorDomain is the Domain of an Activity that is a framework's operator.
const operatorDomain = tracing.Domain(tracing.Operator)

// The levels of what a host does, from the innermost.
const (
	callLevel = iota
	operatorLevel
	rangeLevel
	lineLevel
	levels
)

func levelOf(d tracing.Domain) int {
	switch {
	case isCall(d):
		return callLevel
	case d == operatorDomain:
		return operatorLevel
	case d == lineDomain:
		return lineLevel
	}
	return rangeLevel
}

// Level orders calls, operators and ranges, from the innermost, and then lines. A Gap's Host is sorted by it.
func (a Activity) Level() int { return levelOf(tracing.Domain(a.Domain)) }

func isCall(d tracing.Domain) bool {
	return d == tracing.Runtime || d == tracing.Driver || d == tracing.Sync
}

// hostActivities returns the calls that cover most of the gap, then the operators, the ranges and the lines.
// Among operators or ranges that each cover half of the gap, the shortest come first, because an outer
// one says less.
func (g *gap) hostActivities(labels []label) []Activity {
	var byLevel [levels][]uint32
	for id := range g.host {
		if g.host[id].covered() > 0 {
			level := levelOf(labels[id].domain)
			byLevel[level] = append(byLevel[level], id)
		}
	}
	byCover := func(a, b uint32) int {
		return cmp.Or(cmp.Compare(g.host[b].covered(), g.host[a].covered()),
			cmp.Compare(g.host[b].longest, g.host[a].longest),
			strings.Compare(labels[a].name, labels[b].name), cmp.Compare(a, b))
	}
	order := func(a, b uint32) int {
		nests := !isCall(labels[a].domain) && labels[a].Location == nil
		if nests && 2*min(g.host[a].covered(), g.host[b].covered()) >= g.end-g.start {
			return cmp.Or(cmp.Compare(g.host[a].longest, g.host[b].longest), byCover(a, b))
		}
		return byCover(a, b)
	}
	hostActivities := []Activity{}
	for _, ids := range byLevel {
		slices.SortFunc(ids, order)
		for _, id := range ids[:min(len(ids), maxGapActivities)] {
			hostActivities = append(hostActivities, Activity{
				labels[id].name, string(labels[id].domain), labels[id].Location,
				time.Duration(min(g.host[id].covered(), g.end-g.start)),
			})
		}
	}
	return hostActivities
}

func (gs longestGaps) finished(labels []label, origin int64) []Gap {
	gaps := []Gap{}
	for _, g := range gs {
		done := Gap{
			Device: g.gpu.name, Start: time.Duration(g.start - origin), Duration: time.Duration(g.end - g.start),
			After: names.Demangle(labels[g.after].name), Before: names.Demangle(labels[g.before].name),
			Location: labels[g.launcher].Location, Host: g.hostActivities(labels),
		}
		if line := done.HostLine(); line != nil {
			done.Location = line.Location
		}
		gaps = append(gaps, done)
	}
	return gaps
}

// HostLine returns the line on which the host spent at least half of the gap, or nil.
func (g *Gap) HostLine() *Activity {
	i := slices.IndexFunc(g.Host, func(a Activity) bool { return a.Location != nil && 2*a.Time >= g.Duration })
	if i < 0 {
		return nil
	}
	return &g.Host[i]
}
