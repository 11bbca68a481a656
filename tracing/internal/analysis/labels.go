package analysis

import (
	"strings"
	"time"

	"github.com/gpuprof/gpuprof/internal/shares"
	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/findings"
)

// noLabel is the row of the kernels that lack the label.
const noLabel = "(no label)"

// maxKnownBatches bounds the origins of batches whose shares are remembered.
const maxKnownBatches = 1 << 8

// LabelKey returns the key of rows that each stand for one value of a label.
func (by By) LabelKey() (key string, ok bool) {
	key, ok = strings.CutPrefix(string(by), "label:")
	return key, ok && key != ""
}

// labelRows divides kernels among the values of one label.
type labelRows struct {
	key  string
	rows *rowSet
	// known has the shares of batches, with that label alone.
	known map[*tracing.Origin][]tracing.Share
	alike shares.Batches
	turns uint64
}

func (l *labelRows) rowOf(labels []tracing.Label) *Row {
	for _, label := range labels {
		if label.Key == l.key && label.Value != "" {
			return l.rows.named(label.Value)
		}
	}
	return l.rows.named(noLabel)
}

// add counts a batch's kernel in the row of each of its requests, with that row's part of the time.
func (l *labelRows) add(e *tracing.Event) {
	if !e.Origin.IsBatch() {
		l.rowOf(e.Origin.OwnLabels()).addKernel(e)
		return
	}
	all := l.sharesOf(e.Origin)
	l.turns++
	for i, part := range shares.Parts(all, l.turns) {
		l.rowOf(all[i].Labels).add(time.Duration(part.Of(int64(elapsed(e)))))
	}
}

// sharesOf reads a batch's list once for all its regions and stacks.
func (l *labelRows) sharesOf(o *tracing.Origin) []tracing.Share {
	if all, ok := l.known[o]; ok {
		return all
	}
	if l.known == nil || len(l.known) == maxKnownBatches {
		l.known = map[*tracing.Origin][]tracing.Share{}
		l.alike = shares.Batches{}
	}
	all, ok := l.known[l.alike.First(o)]
	if !ok {
		all = shares.Only(o.Shares(), func(key string) bool { return key == l.key })
	}
	l.known[o] = all
	return all
}

// ForgetIdle is for a report of only some events, between which the GPUs need not have been idle.
func (r *Report) ForgetIdle() {
	r.Gaps, r.Idle = []Gap{}, Idle{Parts: []IdlePart{}}
	r.Findings = []findings.Finding{}
	r.Basis = Basis{Notes: []string{"Findings and idle time need all the events, so leave out the label."}}
}
