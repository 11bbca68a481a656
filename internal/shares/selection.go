package shares

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpuprof/gpuprof/tracing"
)

// Select returns the events of a recording that have all the labels. Those of a batch are kept whole
// if one of its requests has them. With no labels it returns the recording itself.
func Select(recording tracing.Reader, labels []tracing.Label) tracing.Reader {
	if len(labels) == 0 {
		return recording
	}
	return &selection{Reader: recording, labels: labels}
}

type selection struct {
	tracing.Reader
	labels []tracing.Label
	batch  tracing.Batch
	// shared says that a batch was kept.
	shared bool
	events uint64
}

func (s *selection) Next() (*tracing.Batch, error) {
	b, err := s.Reader.Next()
	if err != nil {
		return nil, err
	}
	events, known := s.batch.Events[:0], map[*tracing.Origin]bool{}
	var alike Batches
	for i := range b.Events {
		e := &b.Events[i]
		has, ok := known[e.Origin]
		if !ok {
			first := alike.First(e.Origin)
			if _, ok := known[first]; !ok {
				known[first] = slices.ContainsFunc(first.Shares(), s.matches)
			}
			has = known[first]
			known[e.Origin], s.shared = has, s.shared || has && e.Origin.IsBatch()
		}
		// Anyone may free a block, and anyone's work may be the one that hangs or faults.
		if has || e.Domain == tracing.Memory && e.Operation == tracing.Free || e.Domain == tracing.UnfinishedWork {
			events = append(events, *e)
		}
	}
	s.batch = *b
	s.batch.Events = events
	s.events += uint64(len(events))
	return &s.batch, nil
}

func (s *selection) matches(share tracing.Share) bool {
	return !slices.ContainsFunc(s.labels, func(l tracing.Label) bool { return !slices.Contains(share.Labels, l) })
}

func (s *selection) Stats() tracing.Stats {
	stats := s.Reader.Stats()
	stats.Events = s.events
	var texts []string
	for _, l := range s.labels {
		texts = append(texts, l.Key+"="+l.Value)
	}
	stats.AddNotice(tracing.NoticeNotRecorded, fmt.Sprintf(
		"Only the events with %s are shown. The GPU may have done other work between them.",
		strings.Join(texts, " and ")))
	if s.shared {
		stats.AddNotice(tracing.NoticeOther, "The work of a batch is shown whole, though other requests share it. "+
			"A report by label divides it.")
	}
	return stats
}
