package session

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/gpuprof/gpuprof/internal/batches"
	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/tracefile"
)

// dump is a window at one moment. It becomes a trace that begins where the window
// does, and counts only what the window holds and lost.
type dump struct {
	progress
	// first has the open regions, which after any watermark would be late.
	first    tracing.Batch
	segments []segment
}

func (d dump) write(w io.Writer) error {
	if len(d.segments) == 0 {
		return errors.New("the recording has not begun")
	}
	header, oldest := d.header, d.segments[0]
	header.Host, _ = os.Hostname() // a trace without one is still whole
	header.Start, header.Wall = oldest.from, header.Wall.Add(time.Duration(oldest.from-header.Start))
	writer, err := tracefile.NewWriter(w, header)
	if err != nil {
		return err
	}
	stats := since(d.stats, oldest.before)
	stats.Duration = time.Duration(max(d.now-oldest.from, 0))

	d.first.Intervals = d.intervals(oldest.from)
	var counted tally
	counted.pass(&d.first, tracing.Loss{})
	if err := writer.Write(&d.first); err != nil {
		return err
	}
	for _, s := range d.segments {
		notices, err := s.read(func(b tracing.Batch) error {
			// Of what ended before the window, only the stragglers are left.
			b.Events = slices.DeleteFunc(b.Events, func(e tracing.Event) bool {
				return oldest.from > d.header.Start && e.End < oldest.from
			})
			b.Exits = d.exits(b.Exits, oldest.from)
			b.Watermark = max(b.Watermark, counted.watermark)
			counted.pass(&b, lostSince(b.Lost, oldest.before.Lost))
			return writer.Write(&b)
		})
		if err != nil {
			return err
		}
		stats.AddNotices(notices...)
	}
	return writer.Close(counted.close(stats, counted.decoded))
}

// intervals leaves the end of the dump unrecorded, where its work has yet to be reported.
func (d dump) intervals(from int64) (intervals []tracing.Interval) {
	if d.settled == 0 || d.settled >= d.now {
		return nil
	}
	for _, p := range d.first.Processes {
		intervals = append(intervals, tracing.Interval{Process: p.ID, Start: from, End: max(from, d.settled)})
	}
	return intervals
}

// exits keeps those within the window. They are live unless the recording has stopped, as it does with its command.
func (d dump) exits(all []tracing.ProcessExit, from int64) (exits []tracing.ProcessExit) {
	for _, exit := range all {
		if exit.Time >= from {
			exit.Live = !d.stopped
			exits = append(exits, exit)
		}
	}
	return exits
}

// read returns the notices of the segment's writer.
func (s *segment) read(each func(tracing.Batch) error) ([]tracing.Notice, error) {
	reader, err := tracefile.NewReader(bytes.NewReader(s.data))
	if err != nil {
		return nil, err
	}
	err = batches.Each(reader, func(b *tracing.Batch) error { return each(*b) })
	return reader.Stats().AllNotices(), err
}

// since returns the losses of s that came after before, and no count of events.
func since(s, before tracing.Stats) tracing.Stats {
	var later tracing.Stats
	for domain, d := range s.Domains {
		b := before.Domains[domain]
		later.Lose(domain, d.Dropped-b.Dropped, d.Untimed-b.Untimed)
	}
	later.Lost = lostSince(s.Lost, before.Lost)
	later.AddNotices(s.AllNotices()...)
	if n := before.Lost.Dropped + before.Lost.Untimed; n > 0 {
		later.AddNotice(tracing.NoticeOther,
			fmt.Sprintf("The notices cover the whole recording, which lost %d events before this window.", n))
	}
	return later
}

// lostSince keeps Unknown: nothing tells when a fault has ceased to cost records.
func lostSince(l, before tracing.Loss) tracing.Loss {
	return tracing.Loss{Dropped: l.Dropped - before.Dropped, Untimed: l.Untimed - before.Untimed, Unknown: l.Unknown}
}
