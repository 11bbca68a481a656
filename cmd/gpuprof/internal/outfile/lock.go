package outfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
)

// errInUse says that another gpuprof holds the lock that record keeps on its trace.
var errInUse = errors.New("is being written by another gpuprof: wait for that to end, or choose another name with -o")

func inUse(path string) error { return fmt.Errorf("%s %w", path, errInUse) }

// openRegular returns nil unless path is a regular file that can be read.
func openRegular(path string) *os.File {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, _ := os.Open(path) // nil says enough
	return file
}

// RefuseIfRecording fails if path is a trace that is being recorded. It takes no
// lock, which could turn away the run that has just created the file.
func RefuseIfRecording(path string) error {
	file := openRegular(path)
	if file == nil {
		return nil
	}
	defer file.Close() //nolint:errcheck // nothing was written
	if beingRecorded(file) {
		return inUse(path)
	}
	return nil
}

// WhileNotRecording calls change, unless path is a trace that is being recorded.
// No recording can start in that file meanwhile.
func WhileNotRecording(path string, change func() error) error {
	if file := openRegular(path); file != nil {
		defer file.Close() //nolint:errcheck // nothing was written
		// A file system without locks is still a place to write.
		if errors.Is(lockShared(file), errInUse) {
			return inUse(path)
		}
	}
	return change()
}

// replace renames a file, but not over a trace that is being recorded.
func replace(from, to string) error {
	if err := renameToNew(from, to); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return WhileNotRecording(to, func() error { return os.Rename(from, to) })
}
