package session

import "math"

// never is later than any time.
const never = math.MaxInt64

// span is the part of a run that one subscriber has. Work is in it if its launch began in it.
type span struct {
	from, until boundary
}

// wholeRun returns the span of a run's first subscriber.
func wholeRun() span { return span{from: boundary{isFinal: true}, until: boundary{time: never}} }

func (s *span) has(time int64) bool { return time >= s.from.time && time < s.until.time }

// note must be told of each launch, in the order of the spool.
func (s *span) note(id uint64, time int64) {
	if s.from.time > 0 {
		s.from.note(id, time)
	}
	s.until.note(id, time)
}

// hasWork reports whether work with this correlation id is in the span. Its start decides only
// where its launch was not noted.
func (s *span) hasWork(id uint64, start int64) bool {
	return s.from.launchedSince(id, start) && !s.until.launchedSince(id, start)
}

// boundary is a moment, and tells by a correlation id alone whether a launch began before it.
// Work can come long after its launch, so there is no table of launches to look in. Ids rise
// with time, so one id divides them, but for the few launches that raced with the moment.
type boundary struct {
	time int64
	// lastID is the highest id of the launches before time. It stops rising, and isFinal is set, at the
	// first launch that began at time or later.
	lastID  uint64
	isFinal bool
	// exceptions has the ids, noted after that, for which comparing with lastID gives the wrong answer.
	exceptions map[uint64]bool
}

func (b *boundary) note(id uint64, time int64) {
	later := time >= b.time
	if !b.isFinal && !later {
		b.lastID = max(b.lastID, id)
		return
	}
	b.isFinal = true
	if later == (id > b.lastID) {
		return
	}
	if b.exceptions == nil {
		b.exceptions = map[uint64]bool{}
	}
	b.exceptions[id] = true
}

// launchedSince reports whether the boundary comes before the launch with this id, or at the same moment.
func (b *boundary) launchedSince(id uint64, workStart int64) bool {
	if !b.isFinal {
		return id > b.lastID && workStart >= b.time
	}
	if len(b.exceptions) > 0 && b.exceptions[id] {
		return id <= b.lastID
	}
	return id > b.lastID
}
