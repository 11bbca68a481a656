package analysis

import (
	"math"

	"github.com/gpuprof/gpuprof/tracing/internal/idle"
	"github.com/gpuprof/gpuprof/tracing/internal/ledger"
)

// exposure finds the times in which a GPU runs nothing but collectives, or nothing but pageable copies.
type exposure struct {
	// hidden is the time up to which all has been counted, or other work runs.
	hidden int64
	// These are the last to end of each sort.
	collective, pageable interval
}

func newExposure() exposure {
	none := interval{end: math.MinInt64}
	return exposure{math.MinInt64, none, none}
}

// addExposure takes a GPU's next work by its start.
func (t *sweepLine) addExposure(g *gpu, w *idle.Work) {
	x := &g.exposure
	if max(x.collective.end, x.pageable.end) > x.hidden {
		t.expose(g, w.Start)
	}
	x.hidden = max(x.hidden, w.Start)
	switch work := (interval{w.Start, w.End, w.Name, w.Line}); {
	case w.Traits&(idle.Collective|idle.Pageable) == 0:
		x.hidden = max(x.hidden, w.End)
	case w.Traits&idle.Collective != 0 && w.End > x.collective.end:
		x.collective = work
	case w.Traits&idle.Pageable != 0 && w.End > x.pageable.end:
		x.pageable = work
	}
}

// expose counts what was exposed up to a time.
func (t *sweepLine) expose(g *gpu, to int64) {
	x := &g.exposure
	count := func(what topic, work interval) {
		if end := min(work.end, to); end > x.hidden {
			t.accounts.add(g, accountKey{line: work.caller, name: work.label, topic: what},
				ledger.Entry{Start: x.hidden, End: end, Amount: end - x.hidden})
			x.hidden = end
		}
	}
	count(exposedCollectives, x.collective)
	count(exposedCopies, x.pageable)
}

// countTransfer counts a collective or a pageable copy, and its bytes.
func (t *sweepLine) countTransfer(g *gpu, w *idle.Work, bytes uint64) {
	key := accountKey{line: w.Line, name: w.Name, topic: pageableBytes}
	if w.Traits&idle.Collective != 0 {
		key.topic = collectiveBytes
	}
	t.accounts.add(g, key, ledger.Entry{Start: w.Start, End: w.End, Amount: int64(bytes), Count: 1})
}
