// Package idle divides each gap in a GPU's work into parts that have a cause and a place in the program.
package idle

import (
	"slices"
	"time"
)

// Cause says why a GPU had no work.
type Cause uint8

// The causes.
const (
	// HostBusy is a pause in which the thread that launched the next work launched nothing.
	HostBusy Cause = iota
	// Launching is the time that a launch took, and the short time before it.
	Launching
	// Waiting is the time that the host lost by waiting for the GPU until its queue was empty.
	Waiting
	// Staging is the time in a call that copies from or to pageable memory.
	Staging
	// OtherStream and Queued are times in which work had been launched, but did not start. With
	// OtherStream, the next work is on another stream than the last.
	OtherStream
	Queued
	// Unknown is for a gap whose evidence was not recorded.
	Unknown
	// Causes is their number.
	Causes
)

var causes = [Causes]struct{ key, text string }{
	HostBusy:    {"host", "the host was busy"},
	Launching:   {"launch", "launches did not keep up"},
	Waiting:     {"synchronisation", "the host had waited for the GPU"},
	Staging:     {"pageable_copy", "the host staged a pageable copy"},
	OtherStream: {"other_stream", "queued work followed another stream"},
	Queued:      {"queued", "queued work had yet to start"},
	Unknown:     {"unknown", "the cause was not recorded"},
}

// String describes the cause to a person.
func (c Cause) String() string { return causes[c].text }

// Key is the cause's name in JSON.
func (c Cause) Key() string { return causes[c].key }

const (
	// MinPause is the least idle time before a launch that counts as HostBusy. Python takes tens of
	// microseconds from one launch to the next.
	MinPause = int64(250 * time.Microsecond)
	// longPause is the least that is Long. Shorter pauses are usual between a framework's launches.
	longPause = int64(time.Millisecond)
	// longHandOver is the same between the launches of two threads. PyTorch runs a backward pass on a thread
	// of its own, and takes up to 1.5 ms from there to the optimiser's first launch.
	longHandOver = int64(3 * time.Millisecond)
	// latency is about the longest that a launch takes to reach an idle GPU. It also allows for the
	// difference between the host's clock and the GPU's.
	latency = int64(20 * time.Microsecond)
)

// Part is a part of a gap.
type Part struct {
	Start, End int64
	Cause      Cause
	// Place is that of the wait, of a sample, or else of the next launch.
	Place
	Host *Host
	// First marks the first part of one occurrence of the cause.
	First bool
	// Hidden marks a time that is also in a part with the cause Waiting, which is the one that counts
	// as idle. Without that wait, queued work would have hidden this cause.
	Hidden bool
	// The rest is for HostBusy. Long says that the pause is longer than a framework's own, and Sampled that
	// Place is where the host was.
	Long, Sampled bool
	// Next is the Line of the launch that ended the pause, and Scope the name of what the thread was in, or zero.
	Next, Scope uint32
}

// GPU follows one GPU from gap to gap.
type GPU struct {
	// Add gets each part, which is valid during the call. Those that are not Hidden add up to the gap.
	Add func(*Part)
	// lead is how far ahead of the GPU the host would be, had it not waited at waitedAt.
	lead     int64
	waitedAt Place
	// at is the time up to which the gap has been explained, and fed is when the GPU last got work after
	// having none.
	at, fed int64
	// launched is the start of the latest launch that Pace has seen.
	launched   int64
	part, wait Part
	// interruption is that of the last pause, if it had one.
	interruption interruption
}

// Pace takes each piece of work in the order of their starts. It returns the time since the last launch if
// the host is launching without a pause, and is hardly ahead of the GPU. Otherwise it returns zero.
func (g *GPU) Pace(w *Work) int64 {
	const hardlyAhead = int64(5 * time.Millisecond)
	if !w.HasLaunch() || w.launched <= g.launched {
		return 0
	}
	pace := w.launched - g.launched
	g.launched = w.launched
	if pace >= MinPause || w.Start-w.returned > hardlyAhead {
		return 0
	}
	return pace
}

// Explain divides the gap from the end of last to the start of the later work, which is in order. It takes
// the result of QueuedSince for the first of that.
func (g *GPU) Explain(last *Work, later []Work, queuedSince int64) {
	next := &later[0]
	g.at = last.End
	// Until this time, the GPU had been given nothing more to do.
	starved := min(queuedSince, next.Start)
	if g.at < starved {
		if !next.HasLaunch() {
			g.charge(g.begin(Unknown, next), starved)
		} else {
			g.explainStarved(last, later, starved)
		}
		g.fed = g.at
	}
	cause := Queued
	if next.stream != last.stream || next.Host != last.Host {
		cause = OtherStream
	}
	if g.at < next.Start {
		g.charge(g.begin(cause, next), next.Start)
	}
}

func (g *GPU) explainStarved(last *Work, later []Work, end int64) {
	next := &later[0]
	launched := min(next.launched, end)
	if end == next.returned && next.Start-end <= latency {
		end = next.Start
	}
	if last.Host == next.Host && (last.Traits&isCopy != 0 || len(next.Host.waits) > 0) {
		g.explainWait(last, next, launched)
	}
	if launched-g.at >= MinPause {
		g.explainPause(last, g.endOfPause(last, later), launched)
	}
	cause := Launching
	if next.Traits&Pageable != 0 {
		g.chargeToHost(g.begin(Launching, next), launched)
		cause = Staging
	}
	g.chargeToHost(g.begin(cause, next), end)
}

// explainWait takes the start of a gap, if the launching thread was waiting for the last work then.
func (g *GPU) explainWait(last, next *Work, launched int64) {
	wait, found := g.waitFor(last, next)
	if !found {
		return
	}
	if wait.lead >= latency {
		g.lead, g.waitedAt = wait.lead, wait.Place
	}
	end := min(wait.End, launched)
	cause := Waiting
	if last.Traits&Pageable != 0 {
		cause = Staging
	} else if end-g.at >= MinPause {
		cause = Unknown // A thread wakes sooner, so it waited for something else too.
	}
	p := g.begin(cause, next)
	p.Place, p.First = wait.Place, cause == Waiting
	if end > g.at {
		g.charge(p, end)
	} else if p.First {
		p.Start, p.End = g.at, g.at
		g.Add(p) // so that the wait is counted
	}
}

// A drainingWait ended with the GPU's queue empty. Its lead is for how long the GPU still worked in it.
type drainingWait struct {
	Activity
	lead int64
}

// waitFor finds the wait for the last work, by the thread that launched the next.
func (g *GPU) waitFor(last, next *Work) (wait drainingWait, found bool) {
	launchKnown := last.HasLaunch()
	// A copy shows its wait even where waits were not recorded.
	blocks := last.Traits&isRead != 0 || last.Traits&isCopy != 0 && last.returned >= last.End
	if launchKnown && blocks && last.thread == next.thread && next.launched >= last.End-latency {
		wait.Activity = Activity{End: max(last.returned, last.End), Place: last.Place()}
		wait.lead, found = last.Start-max(last.launched, g.fed), true
	}
	for _, w := range endingIn(next.Host.waits, last.End-latency, next.launched) {
		// A wait that began before the last launch is another thread's.
		if w.Start >= last.End || !w.mayBeOn(next.thread) || launchKnown && w.Start < last.launched {
			continue
		}
		wait.End, wait.lead, found = w.End, max(wait.lead, last.End-w.Start), true
		if wait.Line == 0 && w.Origin != nil {
			wait.Place = w.Place
		}
	}
	return wait, found
}

// explainPause shares a pause evenly among the stacks that were read in it. With none, it lies before the
// next launch. Shares by the time since the last sample would favour the pause's end.
func (g *GPU) explainPause(last, next *Work, end int64) {
	start := g.at
	isInWait := func(w Activity) bool { return w.mayBeOn(next.thread) && w.End-max(w.Start, start) > (end-start)/2 }
	if slices.ContainsFunc(endingIn(next.Host.waits, start, next.launched), isInWait) {
		g.charge(g.begin(Unknown, next), end) // It waited for another GPU, or for work that was not recorded.
		return
	}
	p := g.begin(HostBusy, next)
	p.Long = end-start >= longPause
	if last.Host == next.Host && last.HasLaunch() && last.thread != next.thread {
		p.Long = end-start >= longHandOver
	}
	p.Next, p.Scope = next.Line, next.Host.scopeOf(next.thread, start, end)
	samples := endingIn(next.Host.samples, start, end)
	var left int64
	for i := range samples {
		if samples[i].Thread == next.thread {
			left++
		}
	}
	for i := range samples {
		if samples[i].Thread == next.thread {
			p.Place, p.Sampled = samples[i].Place, true
			g.chargeToHost(p, g.at+(end-g.at)/left)
			left--
		}
	}
	g.chargeToHost(p, end)
}

func (g *GPU) begin(cause Cause, next *Work) *Part {
	g.part = Part{Cause: cause, Place: next.Place(), Host: next.Host, First: true}
	return &g.part
}

// chargeToHost is charge for the time of the host's own work. As much of that as the host would have been
// ahead goes to its last wait.
func (g *GPU) chargeToHost(p *Part, end int64) {
	if g.lead > 0 && end > g.at {
		lost := min(g.lead, end-g.at)
		g.lead -= lost
		g.wait = Part{Start: g.at, End: g.at + lost, Cause: Waiting, Place: g.waitedAt, Host: p.Host}
		g.Add(&g.wait)
		p.Hidden = true
		g.charge(p, g.wait.End)
		p.Hidden = false
	}
	g.charge(p, end)
}

// charge gives p the rest of the gap up to a time.
func (g *GPU) charge(p *Part, end int64) {
	if end > g.at {
		p.Start, p.End, g.at = g.at, end, end
		g.Add(p)
		p.First = false
	}
}
