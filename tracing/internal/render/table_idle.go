package render

import (
	"path"
	"slices"

	"github.com/gpuprof/gpuprof/tracing/internal/analysis"
	"github.com/gpuprof/gpuprof/tracing/internal/callers"
	"github.com/gpuprof/gpuprof/tracing/internal/idle"
)

const maxTableIdle = 6

// ExplainsIdle reports whether any idle time has a known cause.
func ExplainsIdle(sum analysis.Idle) bool {
	return slices.ContainsFunc(sum.Parts, func(p analysis.IdlePart) bool { return p.Cause != idle.Unknown })
}

// IdleCause gives a part's cause and place in a few words. The file in it is not escaped.
func IdleCause(p *analysis.IdlePart) string {
	if p.Location == nil {
		return p.Cause.String()
	}
	preposition := " at "
	if p.Before {
		preposition = " before "
	}
	return p.Cause.String() + preposition + callers.Place(path.Base(p.File), p.Line)
}

func idleTable(sum analysis.Idle) *grid {
	g := newGrid("IDLE", "SHARE", "BECAUSE")
	rest := sum.Total
	for i := range sum.Parts {
		if i == maxTableIdle-1 && len(sum.Parts) > maxTableIdle {
			g.add(prose(leftOut(len(sum.Parts)-i)), rest, analysis.Ratio(rest, sum.Total))
			break
		}
		p := &sum.Parts[i]
		g.add(prose(IdleCause(p)), p.Time, analysis.Ratio(p.Time, sum.Total))
		rest -= p.Time
	}
	return g
}
