// Package ledger adds up amounts over time in bounded memory, so that they can be summed afterwards over
// spans that were not known as they came, such as a program's steady steps.
package ledger

import (
	"math"
	"sort"

	"github.com/gpuprof/gpuprof/tracing/internal/coverage"
)

// maxEntries is how many entries a Ledger keeps, beside two for each account.
const maxEntries = 1 << 17

// Ledger bounds the memory of some accounts. It joins the entries of an account that start in the same bin
// of time, and widens the bins as it fills. The zero Ledger is ready.
type Ledger struct {
	accounts []*Account
	entries  int
	// A bin is 1<<shift nanoseconds wide.
	shift uint
}

// Account is a series of entries. Its totals are exact.
type Account struct {
	Amount, Count int64
	entries       []Entry
}

// Entry is an amount, and a count of occurrences, that is taken to be spread evenly from Start to End.
type Entry struct{ Start, End, Amount, Count int64 }

// Open returns a new account.
func (l *Ledger) Open() *Account {
	a := new(Account)
	l.accounts = append(l.accounts, a)
	return a
}

// Add adds an entry to one of the ledger's accounts. Entries should come about in the order of their times.
func (l *Ledger) Add(a *Account, e Entry) {
	a.Amount += e.Amount
	a.Count += e.Count
	if n := len(a.entries); n > 0 && l.join(&a.entries[n-1], e) {
		return
	}
	a.entries = append(a.entries, e)
	l.entries++
	if l.entries > maxEntries+2*len(l.accounts) {
		l.widen()
	}
}

// join adds e to last if it starts in the same bin, and is shorter than a bin.
func (l *Ledger) join(last *Entry, e Entry) bool {
	if uint64(last.Start^e.Start)>>l.shift != 0 || uint64(e.End-e.Start)>>l.shift != 0 {
		return false
	}
	last.Start, last.End = min(last.Start, e.Start), max(last.End, e.End)
	last.Amount += e.Amount
	last.Count += e.Count
	return true
}

// widen frees half of the room. It ends, as a shift of 64 leaves each account one entry.
func (l *Ledger) widen() {
	for l.entries > maxEntries/2+len(l.accounts) {
		l.shift++
		l.entries = 0
		for _, a := range l.accounts {
			kept := a.entries[:0]
			for _, e := range a.entries {
				if len(kept) == 0 || !l.join(&kept[len(kept)-1], e) {
					kept = append(kept, e)
				}
			}
			if cap(kept) > 4*len(kept) {
				kept = append([]Entry(nil), kept...)
			}
			a.entries = kept
			l.entries += len(kept)
		}
	}
}

// Within calls add with the index of a span and the part of an entry that lies in it, for each such part.
// The spans are in order, and do not overlap.
func (a *Account) Within(spans []coverage.Span, add func(span int, amount, count float64)) {
	for _, e := range a.entries {
		end := max(e.End, min(e.Start, math.MaxInt64-1)+1)
		i := sort.Search(len(spans), func(i int) bool { return spans[i].End > e.Start })
		for ; i < len(spans) && spans[i].Start < end; i++ {
			share := float64(uint64(min(end, spans[i].End)-max(e.Start, spans[i].Start))) / float64(uint64(end-e.Start))
			add(i, share*float64(e.Amount), share*float64(e.Count))
		}
	}
}

// Split divides the time of an account's entries into at most n spans with about the same Count.
func (a *Account) Split(n int) (spans []coverage.Span) {
	if len(a.entries) == 0 {
		return nil
	}
	start, count := a.entries[0].Start, int64(0)
	for _, e := range a.entries {
		count += e.Count
		if e.End > start && len(spans) < n && count*int64(n) >= a.Count*int64(len(spans)+1) {
			spans = append(spans, coverage.Span{Start: start, End: e.End})
			start = e.End
		}
	}
	return spans
}
