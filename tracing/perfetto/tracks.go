package perfetto

import (
	"slices"

	"github.com/gpuprof/gpuprof/tracing"
)

const (
	// maxDepth keeps well within the nesting that Perfetto can hold.
	maxDepth = 128
	// maxLanes bounds the search for a lane. A track that needs more replaces
	// its last one.
	maxLanes = 256
)

type trackKind uint8

const (
	threadTrack trackKind = iota // what a thread did
	streamTrack                  // work on a GPU
	regionTrack                  // a row of the regions of profiler.Do
	sampleTrack                  // the samples of a thread's Python stack
	domainTrack                  // the events of one domain that fit none of these
)

type trackKey struct {
	kind            trackKind
	hasDevice       bool
	process, device uint32
	id              uint64 // of the thread, stream or row
	domain          tracing.Domain
}

// track is a row of the timeline. Each of its lanes is a track to Perfetto.
type track struct {
	trackKey
	lanes []lane
	// waiting holds its part of the queue, of which a release has written the
	// first done.
	waiting []item
	done    int
	// early holds the regions whose ends alone are written, innermost first.
	early []item
}

// lane holds slices that follow or contain one another.
type lane struct {
	uuid uint64
	// start is that of the latest slice, and open has the ends of that slice
	// and those around it, outermost first.
	start int64
	open  []int64
}

type trackSet struct {
	out   *output
	start int64 // of the recording
	host  string
	byKey map[trackKey]*track
	// threads and others list the tracks in the order of their first events.
	threads, others []*track
	// size counts tracks, lanes and early regions.
	size     int
	lastUUID uint64
	// described holds the UUIDs of processes and devices.
	described map[uint64]bool
}

func isRegion(e *tracing.Event) bool {
	return e.Thread == 0 && e.Stream != 0 && e.Domain == tracing.Marker && e.Operation == tracing.Range
}

func (s *trackSet) trackOf(e *tracing.Event) *track {
	key := trackKey{process: e.Process}
	switch {
	case e.Domain.IsWork():
		key.kind, key.id = streamTrack, e.Stream
	case e.Domain == tracing.HostSample:
		key.kind, key.id = sampleTrack, uint64(e.Thread)
	case e.Thread != 0:
		key.kind, key.id = threadTrack, uint64(e.Thread)
	case isRegion(e):
		key.kind, key.id = regionTrack, e.Stream
	default:
		key.kind, key.domain = domainTrack, e.Domain
	}
	if key.kind != threadTrack && e.Flags&tracing.HasDevice != 0 {
		key.hasDevice, key.device = true, e.Device
	}
	t := s.byKey[key]
	if t == nil {
		t = &track{trackKey: key}
		s.byKey[key] = t
		s.size += 1 + len(key.domain)/256
		if key.kind == threadTrack {
			s.threads = append(s.threads, t)
		} else {
			s.others = append(s.others, t)
		}
	}
	return t
}

// all returns every track, threads first.
func (s *trackSet) all() []*track { return slices.Concat(s.threads, s.others) }

// reset forgets the tracks. Later events get new ones of the same names.
func (s *trackSet) reset() {
	clear(s.byKey)
	s.threads, s.others, s.size = nil, nil, 0
}

// place returns the UUID of the first lane of t that has room for a slice.
// Slices may come in any order, but need the fewest lanes when sorted.
func (s *trackSet) place(t *track, start, end int64) uint64 {
	if t.kind == regionTrack {
		s.firstLane(t)
	}
	for i := range t.lanes {
		if l := &t.lanes[i]; l.take(start, end, t.kind == threadTrack || t.kind == regionTrack) {
			return l.uuid
		}
	}
	return s.addLane(t, start, []int64{end})
}

// firstLane returns the lane of a track of regions that early ones can enclose.
func (s *trackSet) firstLane(t *track) *lane {
	if len(t.lanes) == 0 {
		s.addLane(t, s.start+1, nil)
	}
	return &t.lanes[0]
}

func (s *trackSet) addLane(t *track, start int64, open []int64) uint64 {
	if len(t.lanes) == maxLanes {
		t.lanes = t.lanes[:maxLanes-1]
	} else {
		s.size++
	}
	s.lastUUID++
	s.describeLane(t, s.lastUUID)
	t.lanes = append(t.lanes, lane{s.lastUUID, start, open})
	return s.lastUUID
}

// take adds a slice to the lane if it fits.
func (l *lane) take(start, end int64, nest bool) bool {
	depth := len(l.open)
	for depth > 0 && l.open[depth-1] <= start {
		depth--
	}
	if start < l.start || depth > 0 && (!nest || depth == maxDepth || end > l.open[depth-1]) {
		return false
	}
	l.start, l.open = start, append(l.open[:depth], end)
	return true
}
