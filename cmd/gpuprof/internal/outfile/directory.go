package outfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
)

// Directory is a directory that is being filled. It remembers what it made, so as to
// remove that and nothing else.
type Directory struct {
	path string

	mu   sync.Mutex
	made []string // oldest first
}

// WriteDirectory lets fill add files to a new or empty directory, which then
// only its owner can read. A failure or an interrupt leaves what was there before.
func WriteDirectory(path string, fill func(*Directory) error) error {
	d := &Directory{path: path}
	defer undoOnSignal(func() {
		d.mu.Lock() // for good, so that no file follows
		_ = d.discard()
	})()
	err := d.open()
	if err == nil {
		err = fill(d)
	}
	if err == nil {
		err = os.Chmod(path, 0o700)
	}
	if err != nil {
		d.mu.Lock()
		defer d.mu.Unlock()
		return errors.Join(err, d.discard())
	}
	return nil
}

func (d *Directory) open() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	err := os.Mkdir(d.path, 0o700)
	if err == nil {
		d.made = append(d.made, d.path)
	}
	if !errors.Is(err, fs.ErrExist) {
		return err
	}
	if info, err := os.Stat(d.path); err == nil && !info.IsDir() {
		return fmt.Errorf("%s is not a directory: name a new or empty one", d.path)
	}
	entries, err := os.ReadDir(d.path)
	if len(entries) > 0 {
		return fmt.Errorf("%s is not empty: name a new or empty directory", d.path)
	}
	return err
}

// Add makes a file that only its owner can read. It replaces none.
func (d *Directory) Add(name string, data []byte) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	file, err := os.OpenFile(filepath.Join(d.path, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	d.made = append(d.made, file.Name())
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}

// discard needs mu to be held.
func (d *Directory) discard() (err error) {
	for _, name := range slices.Backward(d.made) {
		err = errors.Join(err, os.Remove(name))
	}
	d.made = nil
	return err
}
