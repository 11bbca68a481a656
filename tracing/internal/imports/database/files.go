package database

import (
	"fmt"
	"io"
	"sync/atomic"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/vfs"
)

// spareReads are allowed beyond those in proportion to a file's size.
const spareReads = 1 << 12

var opened atomic.Uint64

// files is all of the file system that SQLite sees: a database and its log, which it can
// only read.
type files struct {
	// name is the one under which it is registered.
	name      string
	main, log *io.SectionReader
	// readsLeft is how many more pages a sound file can need.
	readsLeft int64
	// err is why a read failed. SQLite passes on only a code.
	err error
}

func newFiles(main, log *io.SectionReader) *files {
	const smallestPage = 512
	return &files{
		name: fmt.Sprint("gpuprof-", opened.Add(1)), main: main, log: log,
		readsLeft: spareReads + 2*(main.Size()+log.Size())/smallestPage,
	}
}

func (f *files) Open(_ string, flags vfs.OpenFlag) (vfs.File, vfs.OpenFlag, error) {
	switch {
	case flags&vfs.OPEN_MAIN_DB != 0:
		return file{f.main, f}, flags | vfs.OPEN_READONLY, nil
	case flags&vfs.OPEN_WAL != 0:
		return file{f.log, f}, flags | vfs.OPEN_READONLY, nil
	}
	return nil, flags, sqlite3.CANTOPEN
}

func (f *files) Delete(string, bool) error { return sqlite3.READONLY }

// Access finds no journal. SQLite opens the log by itself where the header calls for one.
func (f *files) Access(string, vfs.AccessFlag) (bool, error) { return false, nil }

func (f *files) FullPathname(name string) (string, error) { return name, nil }

type file struct {
	content *io.SectionReader
	files   *files
}

func (f file) ReadAt(b []byte, offset int64) (int, error) {
	f.files.readsLeft--
	if f.files.readsLeft < 0 {
		f.files.err = errLoop
		return 0, errLoop
	}
	n, err := f.content.ReadAt(b, offset)
	if err != nil && err != io.EOF {
		f.files.err = err
	}
	return n, err
}

func (f file) Size() (int64, error) { return f.content.Size(), nil }

func (file) WriteAt([]byte, int64) (int, error)              { return 0, sqlite3.READONLY }
func (file) Truncate(int64) error                            { return sqlite3.READONLY }
func (file) Sync(vfs.SyncFlag) error                         { return nil }
func (file) Lock(vfs.LockLevel) error                        { return nil }
func (file) Unlock(vfs.LockLevel) error                      { return nil }
func (file) CheckReservedLock() (bool, error)                { return false, nil }
func (file) SectorSize() int                                 { return 0 }
func (file) DeviceCharacteristics() vfs.DeviceCharacteristic { return vfs.IOCAP_SUBPAGE_READ }
func (file) Close() error                                    { return nil }
