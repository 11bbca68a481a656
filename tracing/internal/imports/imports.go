// Package imports recognises the traces of other tools by their content, and reads them.
package imports

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/ingest"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/jsonscan"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/kineto"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/nsight"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/rocprofv3"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/sheet"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/source"
)

// A format is a kind of file that is read.
type format struct {
	// name is for the user.
	name string
	// is goes by a file's Head or by the tables of its Database, and leaves its Stream unread.
	is func(*source.File) bool
	// read adds a file's records to a trace, and finishes that.
	read func(*source.File, *ingest.Trace) error
}

// formats has every importer. The first that recognises a file reads it, so those that
// take any JSON or any text come last.
var formats = []format{
	{"Nsight Systems' SQLite exports", nsight.Is, nsight.Read},
	{"rocprofv3's databases (rocpd)", rocprofv3.IsDatabase, rocprofv3.ReadDatabase},
	{"the JSON of PyTorch's profiler and of rocprofv3", isJSON, readJSON},
	{"rocprofv3's CSV", isText, readCSV},
}

// NewReader reads all of r, which is not compressed. A database is read where it lies if
// r is a source.OSFile.
func NewReader(r io.Reader) (tracing.Reader, error) {
	t := new(ingest.Trace)
	file, err := source.Open(r, t)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	i := slices.IndexFunc(formats, func(f format) bool { return f.is(file) })
	if i < 0 {
		return nil, withFormats(refuse(file))
	}
	if err := formats[i].read(file, t); err != nil {
		t.Discard()
		return nil, withFormats(err)
	}
	return ingest.NewReader(t), nil
}

// isText reports whether a file is text of no kind that is known to be foreign.
func isText(f *source.File) bool {
	return f.IsText() && len(bytes.TrimSpace(f.Head)) > 0 && foreignKind(f) == ""
}

func isJSON(f *source.File) bool {
	text := bytes.TrimSpace(f.Head)
	return isText(f) && (text[0] == '{' || text[0] == '[')
}

func readJSON(f *source.File, t *ingest.Trace) error {
	s := jsonscan.New(f.Stream)
	torch := kineto.NewParser(s, t)
	var rocprof *rocprofv3.Parser
	if s.Peek() == '[' {
		torch.Member("traceEvents")
	} else {
		for key := range s.Object() {
			switch {
			case rocprof != nil: // The rest is skipped.
			case string(key) == rocprofv3.RootKey && t.Empty():
				rocprof = rocprofv3.ReadJSON(s, t)
			default:
				torch.Member(string(key))
			}
		}
	}
	s.End()
	if err := t.Finish(s.Err()); err != nil {
		return err
	}
	if rocprof != nil {
		return rocprof.Finish()
	}
	if !torch.Recognised() && s.Err() != nil {
		return ingest.UnknownKind(fmt.Sprintf("JSON that is cut short or damaged before any sign of "+
			"PyTorch's profiler or rocprofv3 (%v)", s.Err()))
	}
	return torch.Finish()
}

func readCSV(f *source.File, t *ingest.Trace) error {
	table := sheet.Open(f.Stream, f.Head, rocprofv3.IsHeader)
	if table == nil {
		return refuseText(f.Head)
	}
	return cmp.Or(rocprofv3.ReadCSV(table, t), t.Err())
}
