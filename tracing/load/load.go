// Package load reads a trace of any format that gpuprof knows, and merges traces.
package load

import (
	"bytes"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"

	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/imports"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/ingest"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/source"
	"github.com/gpuprof/gpuprof/tracing/tracefile"
)

// ErrUnknownFormat is wrapped by the error for a file of a kind that gpuprof does not read,
// and not by the error for a trace that is damaged.
var ErrUnknownFormat = ingest.ErrForeign

// NewReader recognises the format of r by its content and returns a reader for it. The
// formats are gpuprof's own, the SQLite exports of Nsight Systems, the JSON of PyTorch's
// profiler, and rocprofv3's databases, JSON and CSV, each plain or gzipped. For any other,
// the error says what r looks like, and what to do with it.
//
// Another tool's events are in no order, so NewReader reads all of them before it
// returns, and sorts those that exceed a few megabytes in an unlinked temporary file.
// Where the input is cut short or damaged, the reader gives the events before that
// point, and then an error that wraps [tracefile.ErrIncomplete].
//
// A database is not read in order, so one that is cut or damaged is refused. It is read
// where it lies if r is a regular file: an [os.File], or anything with its methods ReadAt,
// Name and Stat. From any other r it is first copied to an unlinked temporary file.
//
// Whatever follows a plain trace of gpuprof's own stays unread in r. A gzipped one that
// anything follows ends as incomplete.
func NewReader(r io.Reader) (tracing.Reader, error) { return newReader(r, false) }

// newReader is NewReader. With whole, nothing may follow a plain trace either.
func newReader(input io.Reader, whole bool) (tracing.Reader, error) {
	head, r, err := peek(input)
	if err != nil {
		return nil, err
	}
	gzipped := bytes.HasPrefix(head, []byte("\x1f\x8b"))
	if gzipped {
		r, err = gzip.NewReader(r)
		if err == nil {
			head, r, err = peek(r)
		}
		if err != nil {
			return nil, fmt.Errorf("it is a gzip file that is cut short or damaged: %w", err)
		}
	}
	if !isNative(head) {
		if file, ok := input.(source.OSFile); ok && !gzipped {
			r = peekedFile{r, file}
		}
		return imports.NewReader(r)
	}
	trace, err := tracefile.NewReader(r)
	if err != nil {
		return nil, err
	}
	if gzipped || whole {
		return &wholeTrace{Reader: trace, rest: r}, nil
	}
	return trace, nil
}

// peekedFile reads all of a file whose first bytes have been taken from it.
type peekedFile struct {
	io.Reader
	source.OSFile
}

// isNative reports whether package tracefile should read a file. That includes an empty file and a
// trace whose first bytes are damaged, for which it has the best errors.
func isNative(head []byte) bool {
	if len(head) == 0 {
		return true
	}
	isHDF5 := bytes.HasPrefix(head[1:], []byte("HDF"))
	return head[0] == firstByte && !isHDF5 || bytes.HasPrefix(head[1:], []byte("GPUPROF"))
}

// A trace file starts with firstByte, and with a preamble of headBytes. Nothing is read
// ahead of those, so that what follows a trace's end mark stays unread.
const (
	firstByte = 0x89
	headBytes = 16
)

// peek returns the first bytes of r, and a reader of all of it.
func peek(r io.Reader) ([]byte, io.Reader, error) {
	head, err := io.ReadAll(io.LimitReader(r, headBytes))
	return head, io.MultiReader(bytes.NewReader(head), r), err
}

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
