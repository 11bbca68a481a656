package outfile

import (
	"cmp"
	"errors"
	"io/fs"
	"math"
	"os"

	"golang.org/x/sys/unix"
)

// The lock belongs to an open file, so it holds under every name of the file, and
// ends with the process. It covers one byte far beyond the data, because locks on
// an SMB share keep readers out of what they cover.
func lockRange(kind int16) *unix.Flock_t {
	return &unix.Flock_t{Type: kind, Start: math.MaxInt64 - 1, Len: 1}
}

// lockExclusive marks a file, which is open for writing, as being recorded.
func lockExclusive(file *os.File) error { return lock(file, unix.F_WRLCK) }

// lockShared keeps a recording from starting in a file that is open for reading.
func lockShared(file *os.File) error { return lock(file, unix.F_RDLCK) }

func lock(file *os.File, kind int16) error {
	err := fcntl(file, unix.F_OFD_SETLK, lockRange(kind))
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES) {
		return errInUse
	}
	return err
}

// beingRecorded takes no lock, and so works however the file was opened.
func beingRecorded(file *os.File) bool {
	holder := lockRange(unix.F_RDLCK)
	err := fcntl(file, unix.F_OFD_GETLK, holder)
	return err == nil && holder.Type != unix.F_UNLCK
}

// fcntl avoids File.Fd, after which Close could not interrupt a write to a full pipe.
func fcntl(file *os.File, command int, region *unix.Flock_t) error {
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	controlErr := raw.Control(func(fd uintptr) { err = unix.FcntlFlock(fd, command, region) })
	return cmp.Or(controlErr, err)
}

// renameToNew fails with fs.ErrExist if the new name is taken.
func renameToNew(from, to string) error {
	err := unix.Renameat2(unix.AT_FDCWD, from, unix.AT_FDCWD, to, unix.RENAME_NOREPLACE)
	if err == nil || errors.Is(err, fs.ErrExist) {
		return err
	}
	// Some file systems, such as NFS, cannot check and rename in one step.
	if _, err := os.Lstat(to); err == nil {
		return fs.ErrExist
	}
	return os.Rename(from, to)
}
