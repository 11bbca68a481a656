package load

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/gpuprof/gpuprof/tracing"
)

// Files is a [tracing.Reader] of several files as one recording. Its errors name their file.
// Use [Open], or give the zero Files its inputs with [Files.Add].
type Files struct {
	names   []string
	readers []tracing.Reader // one for each name
	merger  tracing.Reader   // nil until the reading begins
	opened  []*os.File       // by Open
	err     error
}

// Open opens one or more files, of any format that [NewReader] knows, and returns them as
// one recording, as [Merge] does. It changes no file, and makes none beside them. Errors
// name their file. A trace of gpuprof's own that anything follows ends as incomplete.
//
// The caller must close the result.
func Open(paths ...string) (*Files, error) {
	if len(paths) == 0 {
		return nil, errors.New("load: no file to open")
	}
	f := new(Files)
	for _, path := range paths {
		file, err := os.Open(path)
		if err == nil {
			f.opened = append(f.opened, file)
			err = f.Add(path, file)
		}
		if err != nil {
			_ = f.Close() // The first error is the one to return.
			return nil, err
		}
	}
	return f, nil
}

// Add adds an input that the caller has opened, and will close. Errors call it by name.
// It must come before the first call of Header, Next or Stats.
func (f *Files) Add(name string, r io.Reader) error {
	if f.merger != nil {
		return fmt.Errorf("load: %s was added after the reading began", name)
	}
	reader, err := newReader(r, true)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	f.names = append(f.names, name)
	f.readers = append(f.readers, reader)
	return nil
}

func (f *Files) merged() tracing.Reader {
	if f.merger == nil {
		f.merger = merge(f.readers, f.names)
	}
	return f.merger
}

// Header says where and when the recording was made.
func (f *Files) Header() tracing.Header { return f.merged().Header() }

// Stats is final once Next has failed.
func (f *Files) Stats() tracing.Stats { return f.merged().Stats() }

// Next returns a batch that is valid until the following call, and io.EOF after the last.
func (f *Files) Next() (*tracing.Batch, error) {
	if f.err != nil {
		return nil, f.err
	}
	batch, err := f.merged().Next()
	if err != nil && err != io.EOF && len(f.names) == 1 { // A merge names its inputs itself.
		err = fmt.Errorf("%s: %w", f.names[0], err)
	}
	f.err = err
	return batch, err
}

// Close closes the files that Open opened, and ends the reading. A second call does nothing.
func (f *Files) Close() error {
	var errs []error
	for _, file := range f.opened {
		errs = append(errs, file.Close())
	}
	f.opened = nil
	f.err = cmp.Or(f.err, os.ErrClosed)
	return errors.Join(errs...)
}
