package ledger

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gpuprof/gpuprof/tracing/internal/coverage"
)

func sums(a *Account, spans ...coverage.Span) []float64 {
	amounts := make([]float64, len(spans))
	a.Within(spans, func(i int, amount, _ float64) { amounts[i] += amount })
	return amounts
}

func TestAnEntryIsSharedAmongTheSpansThatItOverlaps(t *testing.T) {
	var l Ledger
	a := l.Open()
	l.Add(a, Entry{Start: 0, End: 100, Amount: 100})
	l.Add(a, Entry{Start: 150, End: 150, Amount: -7})
	l.Add(a, Entry{Start: math.MaxInt64, End: math.MaxInt64, Amount: 1})
	assert.Equal(t, []float64{25, 50, -7},
		sums(a, coverage.Span{End: 25}, coverage.Span{Start: 50, End: 150}, coverage.Span{Start: 150, End: 151}))
}

func TestAFullLedgerKeepsItsTotalsAndItsLongEntries(t *testing.T) {
	var l Ledger
	a := l.Open()
	const warmUp, entries = 1e9, 8 * maxEntries
	l.Add(a, Entry{End: warmUp, Amount: warmUp, Count: 1})
	for i := range int64(entries) {
		l.Add(a, Entry{Start: warmUp + 10*i, End: warmUp + 10*i + 3, Amount: 3, Count: 1})
	}
	assert.LessOrEqual(t, len(a.entries), maxEntries+2)
	assert.EqualValues(t, warmUp+3*entries, a.Amount)
	assert.InEpsilon(t, 3*entries/2, sums(a, coverage.Span{Start: warmUp, End: warmUp + 5*entries})[0], 1e-4)

	spans := a.Split(4)
	assert.Len(t, spans, 4)
	assert.InEpsilon(t, 10*entries/4, spans[3].End-spans[3].Start, 1e-3)
}
