package session

import (
	"slices"
	"time"

	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/internal/capture/spool"
	"github.com/gpuprof/gpuprof/tracing"
)

const (
	// BusyPeriod is how often to read a spool that may fill fast. It holds about 25 ms of
	// the fastest graph replays. IdlePeriod is for one that fills slowly.
	BusyPeriod, IdlePeriod = 4 * time.Millisecond, 20 * time.Millisecond
	// batchAge is the longest that events wait for their batch to fill.
	batchAge = 200 * time.Millisecond
	// mostAside is about half a second of the fastest launches.
	mostAside = 32 << 20
)

// Consumer takes what a Reader decodes. It may change a batch, which is emptied afterwards.
type Consumer interface {
	// Send takes a batch. Between runs, it is given empty ones from time to time.
	Send(*tracing.Batch, capture.Decoder)
	// End takes the last batch of a run. The failure is nil unless decoding ended early.
	End(b *tracing.Batch, d capture.Decoder, failure error)
}

// Reader decodes the runs in a spool, one after another. It serves the library, the agent and
// saved spools alike. No bug in a decoder can make it panic. It is for one goroutine at a time.
type Reader struct {
	// Untrusted says that another process can write to the spool.
	Untrusted bool
	// SaveSpool, if set, is given the raw records, which package replay reads.
	SaveSpool func([]byte)

	newDecoder func(failure error) capture.Decoder
	consumer   Consumer

	decoder guardedDecoder
	batch   tracing.Batch
	sent    time.Time
	copied  []byte
	// aside has the records that SetAside has taken, and asideBytes counts all that it took in this Drain.
	aside      [][]byte
	asideBytes int
}

// NewReader takes what makes the decoder of each run. That is told why the last one failed, if it did.
func NewReader(newDecoder func(failure error) capture.Decoder, c Consumer) *Reader {
	r := &Reader{newDecoder: newDecoder, consumer: c}
	r.renew(nil)
	return r
}

func (r *Reader) renew(failure error) {
	r.decoder, r.sent = guardedDecoder{}, time.Time{}
	r.decoder.try(func() { r.decoder.inner = r.newDecoder(failure) })
	empty(&r.batch)
}

// Decoder is that of the current run, or of the next.
func (r *Reader) Decoder() capture.Decoder { return &r.decoder }

// Drain decodes what is in the ring now. What arrives meanwhile waits for the next call, as
// chasing the writers would only fight them for cache lines. After an error, call Finish.
func (r *Reader) Drain(ring *spool.Ring) error {
	r.aside, r.asideBytes = nil, 0
	for left := ring.Backlog(); ; {
		size, err := r.feedNext(ring)
		if err != nil {
			return err
		}
		left -= size
		if left <= 0 || size == 0 {
			break
		}
	}
	if time.Since(r.sent) > batchAge {
		r.Flush()
	}
	return r.decoder.err
}

// feedNext decodes the next of the ring's records, and returns their size.
func (r *Reader) feedNext(ring *spool.Ring) (int, error) {
	records := ring.Peek()
	if !r.Untrusted {
		err := r.Feed(records)
		if err == nil {
			ring.Release(len(records))
		}
		return len(records), err
	}
	// The process could change a record between its check and its use.
	r.copied = append(r.copied[:0], records...)
	ring.Release(len(records))
	err := r.Feed(r.copied)
	for err == nil && len(r.aside) > 0 {
		r.SetAside(ring)
		next := r.aside[0]
		r.aside[0], r.aside = nil, r.aside[1:]
		err = r.Feed(next)
	}
	return len(records), err
}

// SetAside empties an untrusted ring into memory, for a decoder that has to wait within Drain. It reports
// false once there is no more room for that.
func (r *Reader) SetAside(ring *spool.Ring) bool {
	for left := ring.Backlog(); left > 0 && r.asideBytes < mostAside; {
		records := slices.Clone(ring.Peek())
		if len(records) == 0 {
			break
		}
		ring.Release(len(records))
		r.aside, r.asideBytes, left = append(r.aside, records), r.asideBytes+len(records), left-len(records)
	}
	return r.asideBytes < mostAside
}

// Feed decodes whole records. After an error, call Finish.
func (r *Reader) Feed(records []byte) error {
	if r.SaveSpool != nil {
		r.SaveSpool(records)
	}
	for {
		used, err := r.decoder.Decode(records, &r.batch)
		if err != nil {
			return err
		}
		records = records[used:]
		switch {
		case r.decoder.Ended():
			r.Finish(nil)
		// An item that waited in the batch would count against no output's backlog.
		case len(records) > 0, len(r.batch.Events) >= capture.BatchEvents, hasItems(&r.batch):
			r.Flush()
		}
		if len(records) == 0 {
			return r.decoder.err
		}
	}
}

// Flush sends what has been decoded, without waiting for the batch to fill.
func (r *Reader) Flush() {
	// The first batch of a run is not held back, so that a process that is killed soon leaves a trace.
	if _, begun := r.decoder.Header(); begun {
		r.sent = time.Now()
	}
	r.consumer.Send(&r.batch, &r.decoder)
	empty(&r.batch)
}

// Finish ends the current run, whether or not its last record has come, and gets ready for
// the next. The cause is nil unless something other than the decoder has failed.
func (r *Reader) Finish(cause error) {
	defer func() { r.renew(r.decoder.err) }()
	r.decoder.fail(cause)
	if _, begun := r.decoder.Header(); begun {
		r.decoder.Finish(&r.batch)
	}
	r.decoder.Stats() // if this fails, the consumer should hear of it
	r.consumer.End(&r.batch, &r.decoder, r.decoder.err)
}

// empty readies a batch for the next events, and lets go of its items' data.
func empty(b *tracing.Batch) {
	*b = tracing.Batch{
		Events: b.Events[:0], Processes: b.Processes[:0], Devices: b.Devices[:0], Intervals: b.Intervals[:0],
		Watermark: b.Watermark,
	}
}
