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

// minNotedGap is more than the clocks of a cluster's hosts differ by, if they are synchronised at all.
const minNotedGap = time.Minute

// Stats gives as Duration the time from the first input's start to the last one's end.
func (m *merger) Stats() tracing.Stats {
	sum := tracing.Stats{Domains: map[tracing.Domain]tracing.DomainStats{}}
	var distinct []tracing.Notice
	repeats := map[string]int{}
	for _, in := range m.inputs {
		s := in.Stats()
		for _, notice := range s.AllNotices() {
			if repeats[notice.Text] == 0 {
				distinct = append(distinct, notice)
			}
			repeats[notice.Text]++
		}
		s.Notices = nil // They are added below, with their counts.
		sum.Add(s)
		sum.Duration = max(sum.Duration, m.startOf(in)+s.Duration)
	}
	sum.Lost.Late = m.batch.Lost.Late // counted against the merged watermark
	sum.Lost.Unknown = sum.Lost.Unknown || len(m.open) > 0
	m.addClockNotices(&sum)
	for i, notice := range distinct {
		if i == maxMergedNotices {
			sum.AddNotice(tracing.NoticeOther, fmt.Sprintf("The inputs have %d more notices.", len(distinct)-i))
			break
		}
		if n := repeats[notice.Text]; n > 1 {
			notice.Text += fmt.Sprintf(" (%d times)", n)
		}
		sum.AddNotices(notice)
	}
	return sum
}

// addClockNotices says what was assumed about the inputs' clocks.
func (m *merger) addClockNotices(sum *tracing.Stats) {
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
		sum.AddNotice(tracing.NoticeEstimated,
			"No input has a wall clock, so they are taken to share one host's clock.")
	default:
		sum.AddNotice(tracing.NoticeEstimated,
			fmt.Sprintf("The wall clock is missing from %d of the %d inputs, so each host's are placed to begin with "+
				"the first input. Do not compare their times with the others'.", without, len(m.inputs)))
	}
	if gap := m.longestGap(); gap >= minNotedGap {
		sum.AddNotice(tracing.NoticeEstimated,
			fmt.Sprintf("No input covers %v between two of them. If they ran together, their clocks disagree.",
				gap.Round(time.Second)))
	}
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
		gap = max(gap, m.startOf(in)-end)
		end = max(end, m.startOf(in)+in.Stats().Duration)
	}
	return gap
}
