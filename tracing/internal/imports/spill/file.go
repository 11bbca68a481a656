package spill

import "os"

// File is a temporary file that has no name, where the system allows that.
type File struct {
	*os.File
	// named is set where an open file can't be unlinked, as on Windows.
	named bool
}

// NewFile makes a File in the folder for temporary files.
func NewFile() (*File, error) {
	file, err := os.CreateTemp("", "gpuprof-")
	if err != nil {
		return nil, err
	}
	return &File{file, os.Remove(file.Name()) != nil}, nil
}

// Discard closes and removes the file.
func (f *File) Discard() {
	_ = f.Close() // Nothing in it is needed.
	if f.named {
		_ = os.Remove(f.Name())
	}
}
