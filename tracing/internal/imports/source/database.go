package source

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gpuprof/gpuprof/tracing/internal/imports/database"
	"github.com/gpuprof/gpuprof/tracing/internal/imports/spill"
)

// OSFile is the part of *os.File with which a database is read where it lies.
type OSFile interface {
	io.ReaderAt
	Name() string
	Stat() (fs.FileInfo, error)
}

const journalHeaderBytes = 28

// absent stands for a file that is not there.
var absent = io.NewSectionReader(bytes.NewReader(nil), 0, 0)

func (f *File) openDatabase(r io.Reader, budget database.Budget) (err error) {
	var main *io.SectionReader
	log := absent
	if file, ok := r.(OSFile); ok {
		main = inPlace(file, f.Head)
		if main != nil {
			log, err = f.openLog(file.Name())
		}
	}
	if main == nil {
		main, err = f.copyDatabase()
	}
	if err != nil {
		return err
	}
	f.Database, err = database.Open(main, log, budget)
	return err
}

// inPlace returns all of a regular file that begins with head, or else nil.
func inPlace(file OSFile, head []byte) *io.SectionReader {
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return nil
	}
	first := make([]byte, len(head))
	if n, _ := file.ReadAt(first, 0); !bytes.Equal(first[:n], head) {
		return nil
	}
	return io.NewSectionReader(file, 0, info.Size())
}

// openLog returns the write-ahead log beside a database, or absent. The log has the latest
// changes while a program has the database open, or after that was killed.
func (f *File) openLog(path string) (*io.SectionReader, error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	journal, err := f.openBeside(path + "-journal")
	if err != nil {
		return nil, err
	}
	// A journal that is done with is empty, or its header is all zeros. SQLite writes the first
	// bytes of the header last, just before it touches the database.
	var header [journalHeaderBytes]byte
	_, _ = journal.ReadAt(header[:], 0) // What is not there stays zero.
	f.Interrupted = header != [journalHeaderBytes]byte{}
	if header[0] != 0 {
		return nil, errors.New("it is an SQLite database with a change that is half written, " +
			"as its -journal file shows: let its writer finish, or export it again")
	}
	return f.openBeside(path + "-wal")
}

// openBeside returns absent where there is no regular file of that name.
func (f *File) openBeside(path string) (*io.SectionReader, error) {
	info, statErr := os.Stat(path)
	if present := statErr == nil && info.Mode().IsRegular() && info.Size() > 0; !present {
		return absent, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("read the database's latest changes: %w", err)
	}
	f.cleanups = append(f.cleanups, func() { _ = file.Close() }) // It was only read.
	return io.NewSectionReader(file, 0, info.Size()), nil
}

// copyDatabase copies a stream to a temporary file, as a database is not read in order.
func (f *File) copyDatabase() (*io.SectionReader, error) {
	const failure = "copy the database to a temporary file (TMPDIR chooses its folder): %w"
	file, err := spill.NewFile()
	if err != nil {
		return nil, fmt.Errorf(failure, err)
	}
	f.cleanups = append(f.cleanups, file.Discard)
	var stream io.Reader = f.Stream
	if stated := database.StatedSize(f.Head); stated > 0 {
		stream = io.LimitReader(stream, stated+1) // With one more byte, gzip checks its sum.
	}
	size, err := io.Copy(file, stream)
	var ofFile *fs.PathError
	switch {
	case errors.As(err, &ofFile):
		return nil, fmt.Errorf(failure, err)
	case err != nil:
		return nil, fmt.Errorf("it is an SQLite database that is cut short or damaged (%w): "+
			"copy or export it again", err)
	}
	return io.NewSectionReader(file, 0, size), nil
}
