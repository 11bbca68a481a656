package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
)

// directory is one that is being filled. It remembers what it made, so as to
// remove that and nothing else.
type directory struct {
	path string

	mu   sync.Mutex
	made []string // oldest first
}

// writeDirectory lets fill add files to a new or empty directory, which then
// only its owner can read. A failure or an interrupt leaves what was there before.
func writeDirectory(path string, fill func(*directory) error) error {
	d := &directory{path: path}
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

func (d *directory) open() error {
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

// add makes a file that only its owner can read. It replaces none.
func (d *directory) add(name string, data []byte) error {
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
func (d *directory) discard() (err error) {
	for ; len(d.made) > 0; d.made = d.made[:len(d.made)-1] {
		err = errors.Join(err, os.Remove(d.made[len(d.made)-1]))
	}
	return err
}
