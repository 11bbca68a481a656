//go:build unix

package outfile

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// duplicate returns a copy of a descriptor that gpuprof was started with.
func duplicate(number int, path string) (*os.File, error) {
	// Those that gpuprof opened itself close on exec, and an inherited one cannot.
	flags, err := unix.FcntlInt(uintptr(number), unix.F_GETFD, 0)
	if err != nil || flags&unix.FD_CLOEXEC != 0 {
		return nil, fmt.Errorf("open %s: descriptor %d is not open", path, number)
	}
	fd, err := unix.FcntlInt(uintptr(number), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	return os.NewFile(uintptr(fd), path), nil
}
