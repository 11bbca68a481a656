package region

import (
	"context"
	"runtime/pprof"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func nest(ctx context.Context, names []string, f func(context.Context)) {
	if len(names) == 0 {
		f(ctx)
		return
	}
	Do(ctx, names[0], func(ctx context.Context) { nest(ctx, names[1:], f) })
}

func TestAnyNamesSurviveThePath(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		names := rapid.SliceOfN(rapid.StringMatching(`[a;\\é]{0,3}`), 1, 4).Draw(t, "names")
		nest(context.Background(), names, func(ctx context.Context) {
			path, _ := pprof.Label(ctx, Key)
			assert.Equal(t, names, Split(path))
		})
	})
}

func record(t *testing.T) *Timeline {
	var clock atomic.Int64
	timeline := Record(func() int64 { return clock.Add(1) })
	t.Cleanup(timeline.Stop)
	return timeline
}

func TestRowsHoldOnlyWhatNests(t *testing.T) {
	timeline := record(t)
	var group sync.WaitGroup
	for range 20 {
		group.Go(func() {
			Do(t.Context(), "request", func(ctx context.Context) {
				var children sync.WaitGroup
				for range 3 {
					children.Go(func() { nest(ctx, []string{"child", "grandchild"}, func(context.Context) {}) })
				}
				children.Wait()
			})
		})
	}
	group.Wait()
	spans, dropped := timeline.Drain()
	require.Len(t, spans, 20*7)
	assert.Zero(t, dropped)
	assert.Empty(t, timeline.Pending())
	assert.Len(t, timeline.free, len(timeline.rows))
	depth := map[string]int{"request": 1, "child": 2, "grandchild": 3}
	for _, a := range spans {
		for _, b := range spans {
			if a.Row == b.Row && a.Start < b.Start && b.Start < a.End {
				require.Less(t, b.End, a.End)
				require.Greater(t, depth[b.Name], depth[a.Name])
			}
		}
	}
}

func TestARegionOutlastsARecording(t *testing.T) {
	first := record(t)
	var second *Timeline
	Do(t.Context(), "long", func(context.Context) {
		first.Stop()
		second = record(t)
	})
	require.Len(t, first.Pending(), 1)
	spans, _ := second.Drain()
	require.Len(t, spans, 1)
	assert.Zero(t, spans[0].Start)
}

func TestBoundsAreCounted(t *testing.T) {
	timeline := record(t)
	for range maxClosed + 3 {
		Do(t.Context(), "closed", func(context.Context) {})
	}
	spans, dropped := timeline.Drain()
	assert.Equal(t, maxClosed, len(spans))
	assert.EqualValues(t, 3, dropped)

	var deeper func(int)
	deeper = func(n int) {
		if n > 0 {
			Do(t.Context(), "open", func(context.Context) { deeper(n - 1) })
		}
	}
	deeper(maxOpen + 2)
	spans, dropped = timeline.Drain()
	assert.Equal(t, maxOpen, len(spans))
	assert.EqualValues(t, 2, dropped)
}

// pooled is a context that its owner takes back, as some web frameworks do.
type pooled struct{ context.Context }

func TestAContextIsLeftAloneOnceDoHasReturned(t *testing.T) {
	ctx := &pooled{pprof.WithLabels(t.Context(), pprof.Labels("tenant", "acme"))}
	var timeline *Timeline
	Do(ctx, "older than the timeline", func(context.Context) { timeline = record(t) })
	Do(ctx, "within it", func(context.Context) {})
	ctx.Context = nil

	spans, _ := timeline.Drain()
	require.Len(t, spans, 2)
	for _, s := range spans {
		tenant, _ := pprof.Label(s.Outer, "tenant")
		assert.Equal(t, "acme", tenant, s.Name)
	}
}
