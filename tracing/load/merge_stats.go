package load

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/gpuprof/gpuprof/tracing"
)

// maxMergedNotices is how many different notices of the inputs are kept.
const maxMergedNotices = 256

// minNotedGap is above what the hosts of a cluster differ by, if anything sets their clocks.
const minNotedGap = time.Minute

// Stats gives as Duration the time from the first input's start to the last one's end.
func (m *merger) Stats() tracing.Stats {
	sum := tracing.Stats{
		Domains: map[tracing.Domain]tracing.DomainStats{},
		Lost:    tracing.Loss{Late: m.batch.Lost.Late, Unknown: len(m.open) > 0},
	}
	var notices []string
	repeats := map[string]int{}
	for _, in := range m.inputs {
		s := in.Stats()
		sum.Duration = max(sum.Duration, m.startOf(in)+s.Duration)
		sum.Events += s.Events
		sum.Lost.Dropped += s.Lost.Dropped
		sum.Lost.Untimed += s.Lost.Untimed
		sum.Lost.Unknown = sum.Lost.Unknown || s.Lost.Unknown
		for domain, share := range s.Domains {
			d := sum.Domains[domain]
			sum.Domains[domain] = tracing.DomainStats{
				Events: d.Events + share.Events, Dropped: d.Dropped + share.Dropped, Untimed: d.Untimed + share.Untimed,
			}
		}
		for _, notice := range s.Notices {
			if repeats[notice]++; repeats[notice] == 1 {
				notices = append(notices, notice)
			}
		}
	}
	sum.Notices = m.clockNotices()
	for i, notice := range notices {
		if i == maxMergedNotices {
			sum.Notices = append(sum.Notices, fmt.Sprintf("The inputs have %d more notices.", len(notices)-i))
			break
		}
		if n := repeats[notice]; n > 1 {
			notice += fmt.Sprintf(" (%d times)", n)
		}
		sum.Notices = append(sum.Notices, notice)
	}
	return sum
}

// clockNotices says what was assumed of the inputs that have no wall clock.
func (m *merger) clockNotices() (notices []string) {
	without, hosts := 0, map[string]bool{}
	for _, in := range m.inputs {
		if in.header.Wall.IsZero() {
			without++
			hosts[in.header.Host] = true
		}
	}
	switch {
	case without == 0:
	case without == len(m.inputs) && len(hosts) == 1:
		notices = append(notices, "No input has a wall clock, so they are taken to share one host's clock.")
	default:
		notices = append(notices,
			fmt.Sprintf("The wall clock is missing from %d of the %d inputs, so each host's are placed to begin with "+
				"the first input. Do not compare their times with the others'.", without, len(m.inputs)))
	}
	if gap := m.longestGap(); gap >= minNotedGap {
		notices = append(notices,
			fmt.Sprintf("No input covers %v between two of them. If they ran together, their clocks disagree.",
				gap.Round(time.Second)))
	}
	return notices
}

// startOf returns when an input began, from the start of the first.
func (m *merger) startOf(in *mergeInput) time.Duration {
	return time.Duration(in.start() - m.header.Start)
}

// longestGap returns the longest time between inputs that none of them covers.
func (m *merger) longestGap() (gap time.Duration) {
	var end time.Duration
	byStart := func(a, b *mergeInput) int { return cmp.Compare(m.startOf(a), m.startOf(b)) }
	for _, in := range slices.SortedFunc(slices.Values(m.inputs), byStart) {
		gap, end = max(gap, m.startOf(in)-end), max(end, m.startOf(in)+in.Stats().Duration)
	}
	return gap
}
