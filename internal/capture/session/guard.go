package session

import (
	"fmt"
	"runtime/debug"

	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/tracing"
)

// Guard runs f, and turns a panic or a bad memory access into an error that names what failed.
func Guard(what string, f func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("%s panicked: %v\n%s", what, value, debug.Stack())
		}
	}()
	return f()
}

// markIncomplete says in s that an unknown number of records is missing, and why.
func markIncomplete(s *tracing.Stats, cause string) {
	s.Lost.Unknown = true
	s.AddNotice(tracing.NoticeIncomplete, "Records may be missing: "+cause+".")
}

// markFailed is markIncomplete for a recording that an error has ended.
func markFailed(s *tracing.Stats, err error) {
	markIncomplete(s, "the recording failed: "+capture.Cause(err))
}

// guardedDecoder is a capture.Decoder that never panics.
type guardedDecoder struct {
	inner capture.Decoder
	// err is the first failure.
	err error
	// broken says that inner panicked. It is then asked only for its header and stats.
	broken bool
	// These are inner's last good answers.
	header tracing.Header
	begun  bool
	stats  tracing.Stats
}

// fail notes err, unless it is nil or there has been a failure already.
func (d *guardedDecoder) fail(err error) {
	if d.err == nil {
		d.err = err
	}
}

func (d *guardedDecoder) try(call func()) {
	err := Guard("the decoder", func() error {
		call()
		return nil
	})
	if err != nil {
		d.broken = true
		d.fail(err)
	}
}

// fill is try for a call that adds to b. What a call added before it panicked may be half made, so it goes.
func (d *guardedDecoder) fill(b *tracing.Batch, call func()) {
	if d.broken {
		return
	}
	events, codeObjects, threadTraces := len(b.Events), len(b.CodeObjects), len(b.ThreadTraces)
	d.try(call)
	if d.broken {
		b.Events = b.Events[:min(events, len(b.Events))]
		b.CodeObjects = b.CodeObjects[:min(codeObjects, len(b.CodeObjects))]
		b.ThreadTraces = b.ThreadTraces[:min(threadTraces, len(b.ThreadTraces))]
	}
}

func (d *guardedDecoder) Decode(records []byte, b *tracing.Batch) (used int, err error) {
	d.fill(b, func() { used, err = d.inner.Decode(records, b) })
	d.fail(err)
	return used, d.err
}

func (d *guardedDecoder) Finish(b *tracing.Batch) {
	d.fill(b, func() { d.inner.Finish(b) })
}

func (d *guardedDecoder) Header() (tracing.Header, bool) {
	d.try(func() { d.header, d.begun = d.inner.Header() })
	return d.header, d.begun
}

func (d *guardedDecoder) Ended() (ended bool) {
	if !d.broken {
		d.try(func() { ended = d.inner.Ended() })
	}
	return ended
}

func (d *guardedDecoder) Settled() (moment int64) {
	if !d.broken {
		d.try(func() { moment = d.inner.Settled() })
	}
	return moment
}

func (d *guardedDecoder) Unfinished(end int64) (open []tracing.Event) {
	if !d.broken {
		d.try(func() { open = d.inner.Unfinished(end) })
	}
	return open
}

func (d *guardedDecoder) Stats() tracing.Stats {
	d.try(func() { d.stats = d.inner.Stats() })
	return d.stats
}
