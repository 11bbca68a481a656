package session

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/internal/waits"
	"github.com/gpuprof/gpuprof/tracing"
)

// ProfilerOf returns a *profiler.Profiler whose recordings are those of a group, so that all that is built
// on a Profiler serves other processes too. Package profiler sets it, and keeps it out of its own API that way.
var ProfilerOf func(*Group) any

// ErrEnded is the error of a member's collector whose process has ended.
var ErrEnded = errors.New("the process has ended")

// ErrSilent is the error of a member's collector whose agent does not answer, for now.
var ErrSilent = errors.New("its agent does not answer: the process may be suspended")

// Group records other processes, which come and go. Each has a hub, and a recording of the group
// subscribes to all of them. The zero Group has no members. It is safe for concurrent use.
type Group struct {
	// mu guards the two lists, and the parts of the recordings. It is never held for long, since
	// a process waits while it joins.
	mu         sync.Mutex
	members    []*Member
	recordings []*GroupRecording

	heap heapSlot
}

// Member is a process of a group.
type Member struct {
	// Name is how notices speak of it.
	Name    string
	ID      uint32
	Vendor  tracing.Vendor
	Rank    uint32
	HasRank bool
	// Notices go into each of its recordings.
	Notices []tracing.Notice
	// Exited, if set, reports whether the process is known to have ended, and when it was last seen running.
	// Any goroutine may call it, even after Leave.
	Exited func() (aliveAt int64, exited bool)

	group *Group
	hub   *Hub
}

// Join adds a process that has launched nothing yet. It starts the collector once for all the recordings
// that are running, if there are any. No other goroutine calls the collector before joined has returned.
func (g *Group) Join(m *Member, c capture.Collector, joined func()) {
	m.group, m.hub = g, newHub(c)
	m.hub.untrusted, m.hub.controlled = true, true
	m.hub.controlDeadline = time.Now().Add(longestCall)

	g.mu.Lock()
	g.members = append(g.members, m)
	var parts []*part
	var recordings []*Recording
	for _, r := range g.recordings {
		p := r.addPart(m, true)
		parts, recordings = append(parts, p), append(recordings, newRecording(m.hub, p.options()))
	}
	g.mu.Unlock()

	for i, err := range m.hub.startTogether(recordings, joined) {
		parts[i].started(recordings[i], err)
	}
}

// Retry starts the member's share of each running recording that it was too busy or too silent to
// begin. Otherwise the metrics and the heap profile would lack the process for good. It must not
// run beside Leave.
func (m *Member) Retry() {
	g := m.group
	g.mu.Lock()
	var parts []*part
	for _, r := range g.recordings {
		if r.hasStarted && r.parts[m].mayStartLater() {
			p := r.addPart(m, false)
			p.isRetry = true
			parts = append(parts, p)
		}
	}
	g.mu.Unlock()
	eachPart(parts, (*part).begin)
}

// SetAside is Reader.SetAside, for the member's decoder alone.
func (m *Member) SetAside() bool { return m.hub.reader.SetAside(m.hub.collector.Spool()) }

// Leave is for a process that has ended, or is to be recorded no more. It passes on what the spool still
// holds. Once it has returned, neither the spool nor the collector is used again.
func (m *Member) Leave() {
	g := m.group
	g.mu.Lock()
	g.members = slices.DeleteFunc(g.members, func(other *Member) bool { return other == m })
	// A process that has become another program may have joined again already.
	hasSuccessor := slices.ContainsFunc(g.members, func(other *Member) bool { return other.ID == m.ID })
	var parts []*part
	for _, r := range g.recordings {
		parts = append(parts, r.parts[m])
	}
	g.mu.Unlock()

	holes := m.hub.close()
	for _, p := range parts {
		if holes > 0 {
			p.source.Report("A thread ended in the middle of a record.", tracing.Loss{Dropped: holes})
		}
		p.finish()
		if !hasSuccessor {
			p.whole.forget(m.ID)
		}
		g.mu.Lock()
		delete(p.whole.parts, m)
		g.mu.Unlock()
	}
}

// forVendor takes out of a filter the calls that waits.Filter names only for another vendor's sake.
func forVendor(f tracing.Filter, vendor tracing.Vendor) tracing.Filter {
	items := func(f tracing.Filter) []string { return strings.Split(f.String(), ",") }
	all, own := items(waits.Filter("")), items(waits.Filter(vendor))
	kept := slices.DeleteFunc(items(f), func(item string) bool {
		return slices.Contains(all, item) && !slices.Contains(own, item)
	})
	narrowed, err := tracing.ParseFilter(strings.Join(kept, ","))
	if err != nil || narrowed.IsZero() {
		return f // the backend explains what is wrong with it
	}
	return narrowed
}
