package analysis

import (
	"fmt"
	"slices"

	"github.com/gpuprof/gpuprof/tracing/internal/coverage"
)

// Twins are processes or GPUs that a trace describes in the same words, as it does those
// of two containers that have one process id and no host name.

// twinNumber returns what tells a process from its twins: nothing for the first, and then " #2" and so on.
func (r *Recording) twinNumber(p *process) string {
	if p.twin == 0 {
		key := twinKey{p.Host, p.PID, p.Rank, p.HasRank}
		r.twins[key]++
		p.twin = r.twins[key]
	}
	if p.twin == 1 {
		return ""
	}
	return fmt.Sprintf(" #%d", p.twin)
}

type twinKey struct {
	host      string
	pid, rank uint32
	hasRank   bool
}

// joinWindows gives one row to twins that are windows of one process: they have one
// program and a known host, and were never recorded at the same time.
func (r *Recording) joinWindows() {
	type program struct {
		twinKey
		name string
	}
	type windows struct {
		row   *Row
		spans coverage.Spans
	}
	firsts, rows := map[program]*windows{}, r.sum.byProcess
	twins := slices.DeleteFunc(slices.Clone(r.sweep.processes), func(p *process) bool {
		return p.Host == "" || p.row == nil || p.row == &rows.hidden || p.row == &rows.others
	})
	slices.SortStableFunc(twins, func(a, b *process) int { return a.twin - b.twin })
	for _, p := range twins {
		key, spans := program{twinKey{p.Host, p.PID, p.Rank, p.HasRank}, p.Name}, r.sweep.intervals.Of(p.ID)
		first := firsts[key]
		if first == nil {
			firsts[key] = &windows{p.row, spans}
			continue
		}
		if first.row == p.row || first.spans.Overlap(spans) {
			continue
		}
		first.spans = coverage.Union(append(first.spans, spans...))
		first.row.merge(p.row)
		delete(rows.rows, p.row.Name)
	}
}
