package perfetto

import "math/bits"

type launchKey struct {
	process     uint32
	correlation uint64
}

type launch struct {
	lane  uint64
	start int64
	// flow is the id of the flow that it began, or zero once that has ended.
	flow uint64
	// instant says that it is never open, so takes no further arrows.
	instant bool
}

// launchSet remembers at least the latest limit launches.
//
// Correlations mostly count up, so they index slots directly, and successive launches
// are neighbours in memory. A map would miss the cache for each. The maps, in two
// generations, hold only the launches that lost their slots too soon.
type launchSet struct {
	limit        int
	slots        []launchSlot // a power of two
	added        uint64
	newer, older map[launchKey]launch
	lastFlow     uint64
}

type launchSlot struct {
	key launchKey
	launch
	keepUntil uint64 // a count of added
}

func newLaunchSet(limit int) launchSet {
	return launchSet{
		limit: limit, slots: make([]launchSlot, 1<<bits.Len(uint(limit))),
		newer: map[launchKey]launch{}, older: map[launchKey]launch{},
	}
}

func (s *launchSet) newFlow() uint64 {
	s.lastFlow++
	return s.lastFlow
}

func (s *launchSet) slot(key launchKey) *launchSlot {
	// The golden ratio spreads processes evenly.
	offset := uint64(key.process) * 0x9e3779b97f4a7c15 >> bits.LeadingZeros64(uint64(len(s.slots)-1))
	return &s.slots[(offset+key.correlation)&uint64(len(s.slots)-1)]
}

func (s *launchSet) add(key launchKey, l launch) {
	slot := s.slot(key)
	s.added++
	if s.added < slot.keepUntil {
		if len(s.newer) >= s.limit {
			clear(s.older)
			s.newer, s.older = s.older, s.newer
		}
		s.newer[slot.key] = slot.launch
	}
	*slot = launchSlot{key, l, s.added + uint64(s.limit)}
}

// take returns the launch from which an arrow can lead to work that starts at
// a time. Only the first taker gets its flow.
func (s *launchSet) take(key launchKey, start int64) (launch, bool) {
	if slot := s.slot(key); slot.key == key {
		return slot.take(start)
	}
	for _, generation := range [...]map[launchKey]launch{s.newer, s.older} {
		if l, ok := generation[key]; ok {
			taken, ok := l.take(start)
			generation[key] = l
			return taken, ok
		}
	}
	return launch{}, false
}

func (l *launch) take(start int64) (launch, bool) {
	// Perfetto would reverse an arrow that points back in time.
	if start < l.start || l.flow == 0 && l.instant {
		return launch{}, false
	}
	taken := *l
	l.flow = 0
	return taken, true
}
