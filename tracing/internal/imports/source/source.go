// Package source gives an importer a file in the forms that it may need: its first
// bytes, a stream, or a database.
package source

import (
	"bufio"
	"bytes"
	"io"

	"github.com/gpuprof/gpuprof/tracing/internal/imports/database"
)

// headBytes is how much of a file has to show its kind.
const headBytes = 16 << 10

// File is a file that is not compressed.
type File struct {
	// Head is its beginning, and Stream all of it. Neither has a byte-order mark. Head is
	// valid until Stream is read.
	Head   []byte
	Stream *bufio.Reader
	// Database is set for an SQLite file, whose Stream is of no use.
	Database *database.DB
	// Interrupted says that the Database is sound, but lacks a change that its writer has begun.
	Interrupted bool

	// cleanups let go of what Database reads.
	cleanups []func()
}

// Open looks at the beginning of r. The caller must close the File, which leaves r open.
func Open(r io.Reader, budget database.Budget) (*File, error) {
	f := &File{Stream: bufio.NewReaderSize(r, headBytes)}
	if mark, _ := f.Stream.Peek(3); string(mark) == "\ufeff" {
		_, _ = f.Stream.Discard(3) // They are buffered.
	}
	head, err := f.Stream.Peek(headBytes)
	f.Head = head
	if !database.Is(head) {
		return f, nil // An error comes again when the reading gets there.
	}
	if err == nil || err == io.EOF || err == io.ErrUnexpectedEOF {
		f.Head = bytes.Clone(head)
		err = f.openDatabase(r, budget)
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// IsText reports whether the file begins as text does. Further on, a name can hold any byte.
func (f *File) IsText() bool {
	return !bytes.ContainsFunc(f.Head[:min(len(f.Head), 32)], func(r rune) bool {
		return r < ' ' && r != '\t' && r != '\n' && r != '\r'
	})
}

// Close closes the database, if there is one.
func (f *File) Close() {
	if f.Database != nil {
		f.Database.Close()
	}
	for _, cleanup := range f.cleanups {
		cleanup()
	}
}
