package symbols

import (
	"errors"
	"os"
	"runtime"
	"syscall"
)

// openRegular opens no device, and does not wait for a pipe that has taken a file's place.
func openRegular(path string) (*os.File, error) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil, errors.New("not a regular file")
	}
	return os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

func inode(info os.FileInfo) uint64 { return info.Sys().(*syscall.Stat_t).Ino }

// mapFile returns a file's contents, which last as long as their owner. Only the pages that are read take memory.
func mapFile(file *os.File, owner *debugInfo) ([]byte, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	data, err := syscall.Mmap(int(file.Fd()), 0, int(info.Size()), syscall.PROT_READ, syscall.MAP_PRIVATE)
	if err == nil {
		runtime.AddCleanup(owner, func(data []byte) { _ = syscall.Munmap(data) }, data) // it is mapped
	}
	return data, err
}
