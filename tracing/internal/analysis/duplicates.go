package analysis

import (
	"fmt"
	"slices"

	"github.com/gpuprof/gpuprof/tracing/internal/coverage"
)

// A trace can describe different processes in the same words, as it does those of two containers that
// have the same process id and no host name. These are called duplicates here.

// duplicateSuffix returns what tells a process from its duplicates: "" for the first, then " #2" and
// so on.
func (b *Builder) duplicateSuffix(p *process) string {
	if p.number == 0 {
		key := processKey{p.Host, p.PID, p.Rank, p.HasRank}
		b.duplicates[key]++
		p.number = b.duplicates[key]
	}
	if p.number == 1 {
		return ""
	}
	return fmt.Sprintf(" #%d", p.number)
}

type processKey struct {
	host      string
	pid, rank uint32
	hasRank   bool
}

// joinWindows gives one row to duplicates that are windows of one process: they have one
// program and a known host, and were never recorded at the same time.
func (b *Builder) joinWindows() {
	type program struct {
		processKey
		name string
	}
	type windows struct {
		row   *Row
		spans coverage.Spans
	}
	firsts, rows := map[program]*windows{}, b.byProcess
	duplicates := slices.DeleteFunc(slices.Clone(b.sweep.processes), func(p *process) bool {
		return p.Host == "" || p.row == nil || p.row == &rows.hidden || p.row == &rows.others
	})
	slices.SortStableFunc(duplicates, func(a, b *process) int { return a.number - b.number })
	for _, p := range duplicates {
		key := program{processKey{p.Host, p.PID, p.Rank, p.HasRank}, p.Name}
		spans := b.sweep.intervals.Of(p.ID)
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
