// Package decoding holds what the backends' decoders share: their accounts,
// their table of open calls, and the reading of a vendor's structs.
package decoding

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/internal/capture/region"
	"github.com/gpuprof/gpuprof/internal/capture/spool"
	"github.com/gpuprof/gpuprof/tracing"
)

const (
	// Nothing holds the watermark back by more than longestHold: what stays open
	// for longer is late.
	longestHold = int64(5 * time.Second)

	batchFields = 4 * capture.BatchEvents
	maxNotices  = 32

	// MaxOpenRanges bounds the memory of a program that opens ranges and never
	// closes them.
	MaxOpenRanges = 1 << 14
)

// Topic is an operation within its domain.
type Topic struct {
	Domain    tracing.Domain
	Operation tracing.Operation
}

// In reports whether s selects t. It selects no empty topic.
func (t Topic) In(s tracing.Selection) bool { return t.Domain != "" && s.Has(t.Domain, t.Operation) }

// Book is the part of a decoder that knows no vendor.
type Book struct {
	Process uint32
	// Opened and Done follow the records that begin and end the recording.
	Opened, Done bool
	// Flushed says, before Conclude, that a spool with no end lacks nothing.
	Flushed bool
	// Now is the time of the last tick. Closed is when calls ceased to count.
	Now, Closed int64
	// Held is the time from which the vendor may still hold records of finished
	// work, or zero if it holds none.
	Held int64

	Origins Origins
	// Regions is nil but for a recording of this process that selects ranges.
	Regions *region.Timeline

	epoch     int // plus one, once the first record has come
	header    tracing.Header
	stats     tracing.Stats
	watermark int64
	launches  launchOrigins
	launchers launchers
	backward  waiterFinder
	rawOrigin []byte
	fields    []tracing.Field // the memory behind the current batch's Fields
}

// Begin comes first.
func (k *Book) Begin(b *tracing.Batch, process tracing.Process, filter string, s tracing.Selection, notices []string) {
	k.Process, k.header.Filter, k.Closed = process.ID, filter, math.MaxInt64
	k.stats.Domains = map[tracing.Domain]tracing.DomainStats{}
	b.Processes = append(b.Processes, process)
	for _, notice := range notices {
		k.Notice(notice)
	}
	for _, domain := range s.Ignored() {
		// The default filter names memset, and should raise no notice anywhere.
		if domain != tracing.Memset {
			k.Notice(fmt.Sprintf("%s was not recorded: %s has no such domain.", domain, process.Vendor))
		}
	}
}

// Open takes the recording's first moment, on its own clock and on the wall's.
func (k *Book) Open(start, wall int64) {
	k.Opened, k.Now, k.header.Start, k.header.Wall = true, start, start, time.Unix(0, wall)
}

// Every backend's first record has this type.
const recordBegin = 1

// Lasting is the first type of record that belongs to no recording in particular.
const Lasting = 0x100

// Feed does the work of capture.Decoder's Decode. It gives decode the records of
// the first recording that begins, once their fixed parts, whose sizes least has
// by type, are known to be whole. Any Member of a payload can be read.
func (k *Book) Feed(records []byte, b *tracing.Batch, least []int,
	decode func(uint16, []byte, *tracing.Batch) error) (used int, err error) {
	if len(b.Events) == 0 {
		k.fields = k.fields[:0]
	}
	b.Watermark = k.watermark
	for used < len(records) && !k.Done && len(b.Events) < capture.BatchEvents && len(k.fields) < batchFields &&
		len(b.ThreadTraces) == 0 {
		r, size := spool.Split(records[used:])
		switch {
		case size == 0:
			_, _, err = spool.Next(records[used:])
		case int(r.Type) < len(least) && len(r.Payload) < least[r.Type]:
			err = fmt.Errorf("a record of type %d has only %d bytes", r.Type, len(r.Payload))
		case r.Type == recordBegin && k.epoch == 0:
			k.epoch = int(r.Epoch) + 1
			err = decode(r.Type, r.Payload, b)
		// Else a thread of an earlier recording was late.
		case r.Type != recordBegin && k.epoch == int(r.Epoch)+1 || r.Type >= Lasting:
			err = decode(r.Type, Padded(r.Payload), b)
		}
		if err != nil {
			return used, fmt.Errorf("decode the spool: %w", err)
		}
		used += size
	}
	k.addClosedRegions(b)
	return used, nil
}

// Tick moves the watermark up to the oldest start that pending names.
func (k *Book) Tick(b *tracing.Batch, now int64, pending func(hold func(start int64))) {
	oldest := now
	hold := func(start int64) {
		if start > now-longestHold {
			oldest = min(oldest, start)
		}
	}
	pending(hold)
	k.holdRegions(hold)
	k.Now, k.watermark = max(k.Now, now), max(k.watermark, oldest-capture.Slack)
	b.Watermark = k.watermark
}

// Within reports whether a moment on the host is part of the recording.
func (k *Book) Within(t int64) bool { return k.Opened && t >= k.header.Start && t <= k.Closed }

// Add appends an otherwise empty event of this process to the batch.
func (k *Book) Add(b *tracing.Batch, t Topic, start, end int64) *tracing.Event {
	b.Events = append(b.Events, tracing.Event{})
	e := &b.Events[len(b.Events)-1]
	e.Domain, e.Operation, e.Start, e.End, e.Process = t.Domain, t.Operation, start, max(start, end), k.Process
	return e
}

// Attach gives the newest event a field.
func (k *Book) Attach(e *tracing.Event, f tracing.Field) {
	k.fields = append(k.fields, f)
	e.Fields = k.fields[len(k.fields)-len(e.Fields)-1 : len(k.fields) : len(k.fields)]
}

// Lose counts under no domain if that is empty.
func (k *Book) Lose(domain tracing.Domain, dropped, untimed uint64) {
	k.stats.Lost.Dropped += dropped
	k.stats.Lost.Untimed += untimed
	if domain != "" && dropped+untimed > 0 {
		s := k.stats.Domains[domain]
		s.Dropped += dropped
		s.Untimed += untimed
		k.stats.Domains[domain] = s
	}
}

// Overflow counts records for which the spool had no room.
func (k *Book) Overflow(domain tracing.Domain, records uint64) {
	k.Lose(domain, records, 0)
	k.Notice("Records were dropped because the decoder fell behind: it had too little processor time.")
}

// TooManyRanges counts a range beyond MaxOpenRanges.
func (k *Book) TooManyRanges() {
	k.Lose(tracing.Marker, 1, 0)
	k.Notice("Ranges were dropped because too many were open at once.")
}

// Fault notes a failure after which any number of records may be missing.
func (k *Book) Fault(cause string) {
	k.stats.Lost.Unknown = true
	k.Notice("Records may be missing: " + cause + ".")
}

// Notice tells the user something, once.
func (k *Book) Notice(text string) {
	if len(k.stats.Notices) < maxNotices && !slices.Contains(k.stats.Notices, text) {
		k.stats.Notices = append(k.stats.Notices, text)
	}
}

// Conclude settles Closed and adds the last regions. It reports false if the
// recording never began.
func (k *Book) Conclude(b *tracing.Batch) bool {
	if !k.Done && !k.Flushed {
		k.Fault("the collector did not finish, and the vendor's library still held records")
	}
	if k.Closed == math.MaxInt64 {
		k.Closed = k.Now
	}
	k.stats.Duration = time.Duration(k.Closed - k.header.Start)
	k.addClosedRegions(b)
	b.Events = append(b.Events, k.OpenRegions(k.Closed)...)
	k.Regions = nil
	return k.Opened
}

// Header is part of capture.Decoder.
func (k *Book) Header() (tracing.Header, bool) { return k.header, k.Opened }

// Settled is part of capture.Decoder.
func (k *Book) Settled() int64 {
	if k.Held > 0 {
		return min(k.Now, k.Held)
	}
	return k.Now
}

// Ended is part of capture.Decoder.
func (k *Book) Ended() bool { return k.Done }

// Stats is part of capture.Decoder.
func (k *Book) Stats() tracing.Stats { return k.stats }
