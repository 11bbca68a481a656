package load

import (
	"fmt"
	"io"

	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/tracefile"
)

// wholeTrace checks that nothing follows a trace's end mark. It is for callers that cannot check that
// themselves, because the trace is gzipped or was read through Files.
type wholeTrace struct {
	*tracefile.Reader
	rest io.Reader
	end  error // nil before the end mark
}

func (g *wholeTrace) Next() (*tracing.Batch, error) {
	batch, err := g.Reader.Next()
	if err != io.EOF {
		return batch, err
	}
	if g.end == nil {
		_, g.end = io.ReadFull(g.rest, make([]byte, 1))
		if g.end == nil {
			g.end = fmt.Errorf("%w: what follows the trace's end mark was not read: "+
				"give each trace as a file of its own", tracefile.ErrIncomplete)
		} else if g.end != io.EOF {
			g.end = fmt.Errorf("%w: the file is cut short or damaged after the trace's end mark: %w",
				tracefile.ErrIncomplete, g.end)
		}
	}
	return nil, g.end
}

func (g *wholeTrace) Stats() tracing.Stats {
	stats := g.Reader.Stats()
	stats.Lost.Unknown = stats.Lost.Unknown || g.end != io.EOF
	return stats
}
