package stacks

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/gpuprof/gpuprof/internal/names"
	"github.com/gpuprof/gpuprof/tracing"
)

// A label's key is either kept, and then the total of each of its values is exact, or
// dropped from all work, past and future. No work loses a label on its own.

const (
	// maxKeys is how many different keys a Sum takes. Later ones are never kept.
	maxKeys = 1 << 10
	// A key with at most fewValues, such as a route, is worth more than stacks and names.
	fewValues = 100
	// maxNamedKeys is how many dropped keys a notice names.
	maxNamedKeys = 8
)

// labelKeys knows which keys are kept.
type labelKeys struct {
	// kept has every key that was taken, and is false for those that were dropped since.
	kept    map[string]bool
	dropped []string
	// refused says that some key came after maxKeys others.
	refused bool
	// reviewAt is how many sets of labels there must be before dropping a key is tried again.
	reviewAt int
}

func (l labelKeys) clone() labelKeys {
	l.kept, l.dropped = maps.Clone(l.kept), slices.Clone(l.dropped)
	return l
}

// admit reports whether a key is kept. It takes a new one if there is room.
func (l *labelKeys) admit(key string) bool {
	if kept, known := l.kept[key]; known {
		return kept
	}
	if len(l.kept) == maxKeys {
		l.refused = true
		return false
	}
	if l.kept == nil {
		l.kept = map[string]bool{}
	}
	l.kept[key] = true
	return true
}

func (l *labelKeys) notices() (notices []tracing.Notice) {
	if len(l.dropped) > 0 {
		notices = append(notices, detailLost(droppedNotice(l.dropped, "too many different values to keep apart")))
	}
	if l.refused {
		text := fmt.Sprintf("Labels have too many different keys: the first %d were kept.", maxKeys)
		notices = append(notices, detailLost(text))
	}
	return notices
}

func droppedNotice(keys []string, reason string) string {
	var list []string
	for _, key := range keys[:min(len(keys), maxNamedKeys)] {
		list = append(list, strconv.Quote(names.Cut(key, 100)))
	}
	if more := len(keys) - len(list); more > 0 {
		list = append(list, fmt.Sprintf("and %d more", more))
	}
	what := "The label %s was dropped"
	if len(keys) > 1 {
		what = "The labels %s were dropped"
	}
	return fmt.Sprintf(what+": %s. The totals of the other labels are exact.", strings.Join(list, ", "), reason)
}

// keyValues holds the different values of each key.
type keyValues map[string]map[string]struct{}

func (v keyValues) add(key, value string) {
	if v[key] == nil {
		v[key] = map[string]struct{}{}
	}
	v[key][value] = struct{}{}
}

// ranked returns the keys, that with the most values first.
func (v keyValues) ranked() []string {
	return slices.SortedFunc(maps.Keys(v), func(a, b string) int {
		return cmp.Or(cmp.Compare(len(v[b]), len(v[a])), cmp.Compare(a, b))
	})
}

// labelsID numbers those of the labels whose keys are kept.
func (s *Sum) labelsID(labels []tracing.Label) uint32 {
	id, ok := s.labelOf.Get(labels)
	if ok {
		return id
	}
	s.entry = s.entry[:0]
	parts := 0
	for i := 0; s.fits(i, len(labels)); i++ {
		if s.keys.admit(names.Cut(labels[i].Key, maxTextBytes)) {
			s.entry = s.appendCut(s.appendCut(s.entry, labels[i].Key), labels[i].Value)
			parts++
		}
	}
	id = s.labels.id(s.entry, parts, s.room.tableBytes)
	s.labelOf.Put(labels, id)
	return id
}

func (k *key) hasLabels() bool { return k.origin.labels|k.capture.labels != 0 }

// labelledRow returns the row of k, or of as much of k as there is room for, with all its labels.
// If it drops a key to make room it returns nil, and k is out of date.
func (s *Sum) labelledRow(k *key) *row {
	if k.origin.labels == noRoom || k.capture.labels == noRoom {
		s.dropWidestKey()
		return nil
	}
	room := s.roomOfWhole(k)
	if r := s.findWhole(k, room); r != nil {
		return r
	}
	if *room <= 0 && s.dropCrowdingKeys() {
		return nil
	}
	k.origin, k.capture = origin{stack: noRoom, labels: k.origin.labels}, origin{labels: k.capture.labels}
	if r := s.find(k, s.roomOf(k)); r != nil {
		return r
	}
	k.leaf = noRoom
	if r := s.find(k, s.roomOf(k)); r != nil {
		return r
	}
	s.dropWidestKey()
	return nil
}

// roomOfWhole returns the room for a labelled row that has its stack.
func (s *Sum) roomOfWhole(k *key) *int {
	if k.kind >= samples {
		return &s.room.sampled
	}
	return &s.room.labelled
}

// roomOf returns the room that a labelled row takes from.
func (s *Sum) roomOf(k *key) *int {
	switch {
	case k.origin.stack != noRoom:
		return s.roomOfWhole(k)
	case k.leaf != noRoom:
		return &s.room.stackless
	}
	return &s.room.nameless
}

// keyValues has every key that is kept, even one that is in no row yet.
func (s *Sum) keyValues() keyValues {
	values := keyValues{}
	for key, kept := range s.keys.kept {
		if kept {
			values[key] = map[string]struct{}{}
		}
	}
	for _, e := range s.labels.entries {
		for r := reader(e.data); len(r) > 0; {
			values.add(r.text(), r.text())
		}
	}
	return values
}

// dropWidestKey drops the key that has the most values.
func (s *Sum) dropWidestKey() {
	s.apply(s.without(s.keyValues().ranked()[:1]))
}

// dropCrowdingKeys drops the fewest keys, among those with many values, that free a quarter of the
// labelled rows. That can take several keys, since ids often come together, as a request's and its
// trace's do. It reports false if no such keys exist.
func (s *Sum) dropCrowdingKeys() bool {
	sets := len(s.labels.entries)
	if sets < s.keys.reviewAt {
		return false
	}
	s.keys.reviewAt = sets + sets/4 + 1
	values := s.keyValues()
	ranked := values.ranked()
	for i, key := range ranked {
		if len(values[key]) <= fewValues {
			break
		}
		change := s.without(ranked[:i+1])
		if before, after := s.labelledRows(change); 4*after <= 3*before {
			s.apply(change)
			return true
		}
	}
	return false
}
