package session

import (
	"cmp"
	"errors"
	"io"

	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/tracefile"
)

// Convert writes the trace of the first run in a spool that is already whole in memory.
// Nothing is waiting to be recorded, so it keeps pace with w and drops nothing.
func Convert(w io.Writer, newDecoder func() capture.Decoder, records []byte) (tracing.Stats, error) {
	c := &converter{output: w}
	reader := NewReader(func(error) capture.Decoder { return newDecoder() }, c)
	reader.Finish(reader.Feed(records))
	return c.stats, c.err
}

// converter writes each batch as it comes.
type converter struct {
	output io.Writer
	writer *tracefile.Writer
	tally  tally
	ended  bool
	stats  tracing.Stats
	err    error
}

func (c *converter) Send(b *tracing.Batch, d capture.Decoder) {
	header, begun := d.Header()
	switch {
	case c.ended || c.err != nil:
		return
	case !begun:
		c.err = errors.New("the spool holds no recording")
		return
	case c.writer == nil:
		c.writer, c.err = tracefile.NewWriter(c.output, header)
	}
	if c.err == nil {
		c.tally.pass(b, d.Stats().Lost)
		c.err = c.writer.Write(b)
	}
}

func (c *converter) End(b *tracing.Batch, d capture.Decoder, failure error) {
	if c.ended {
		return
	}
	c.err = cmp.Or(c.err, failure)
	c.Send(b, d)
	c.ended = true
	if c.err == nil {
		c.stats = c.tally.close(d.Stats(), c.tally.decoded)
		c.err = c.writer.Close(c.stats)
	}
}
