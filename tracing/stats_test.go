package tracing_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gpuprof/gpuprof/tracing"
)

func TestStatsAddSumsCountsAndKeepsEachNoticeOnce(t *testing.T) {
	var sum, part tracing.Stats
	part.Events, part.Duration, part.Lost.Late = 5, 7, 1
	part.Lose(tracing.Kernel, 1, 2)
	part.Lose("", 4, 0)
	part.AddNotice(tracing.NoticeDropped, "Some were dropped.")
	sum.Add(part)
	sum.Add(part)
	assert.Equal(t, tracing.Stats{
		Events:      10,
		Lost:        tracing.Loss{Dropped: 10, Untimed: 4, Late: 2},
		Domains:     map[tracing.Domain]tracing.DomainStats{tracing.Kernel: {Dropped: 2, Untimed: 4}},
		Notices:     []string{"Some were dropped."},
		NoticeCodes: []tracing.NoticeCode{tracing.NoticeDropped},
	}, sum)
}

func TestAddNoticeLeavesCopiesAloneAndKeepsCodesInStep(t *testing.T) {
	original := tracing.Stats{Notices: append(make([]string, 0, 4), "Without a code.")}
	first, second := original, original
	first.AddNotice(tracing.NoticeSetup, "First.")
	second.AddNotice(tracing.NoticeUntimed, "Second.")
	assert.Equal(t, []tracing.Notice{{Code: tracing.NoticeOther, Text: "Without a code."},
		{Code: tracing.NoticeSetup, Text: "First."}}, first.AllNotices())
	assert.Len(t, original.AllNotices(), 1)
}

func TestTheLastNoticeSaysThatOthersWereLeftOut(t *testing.T) {
	var s tracing.Stats
	for i := range 2 * tracing.MaxNotices {
		s.AddNotice(tracing.NoticeSetup, fmt.Sprint(i))
	}
	assert.Len(t, s.Notices, tracing.MaxNotices)
	assert.Equal(t, "Further notices were left out.", s.Notices[len(s.Notices)-1])
}
