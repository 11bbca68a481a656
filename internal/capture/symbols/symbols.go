// Package symbols names the addresses in a process's program and libraries, from their files: by the
// symbol tables, and by DWARF where there is some. It trusts nothing in a file, and uses none that it
// cannot show to be the one that the process loaded.
package symbols

import (
	"debug/elf"
	"fmt"
	"os"
	"runtime/debug"
	"sync"

	"github.com/gpuprof/gpuprof/internal/memo"
	"github.com/gpuprof/gpuprof/tracing"
)

const (
	// maxFiles bounds the descriptors of a recording that outlives many different programs.
	maxFiles = 256
	// maxKnown bounds the addresses that are remembered for one file.
	maxKnown = 1 << 15
)

// Identity says which file a process has loaded.
type Identity struct {
	Path string
	// BuildID is raw, and empty if the file has none.
	BuildID string
	// Size and Modified are zero if the process could not find the file at its path. Deleted says that
	// the reason is known: it was deleted or replaced.
	Inode, Size, Modified uint64
	Deleted               bool
}

// Files lets the processes of a recording share what has been read. It is safe for concurrent use.
type Files struct {
	mu   sync.Mutex
	open memo.Map[Identity, *File]
}

// Get returns the file that a process has loaded. It is read only when it is first needed.
func (all *Files) Get(id Identity) *File {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.open[id] == nil {
		all.open.Put(id, &File{id: id}, maxFiles) // A forgotten file closes once no process's table has it.
	}
	return all.open[id]
}

// File is a program or a library. It is safe for concurrent use.
type File struct {
	id Identity

	// known is apart from the rest, so that Known never waits for a read.
	knownMu sync.Mutex
	known   memo.Map[uint64, []tracing.Frame]

	mu        sync.Mutex
	tried     bool
	file      *os.File // nil if it could not be opened
	opened    os.FileInfo
	functions functions
	debug     *debugInfo // nil if it has none
}

// Known returns what Read has found for an address, if that is still remembered.
func (f *File) Known(address uint64) ([]tracing.Frame, bool) {
	f.knownMu.Lock()
	defer f.knownMu.Unlock()
	frames, ok := f.known[address]
	return frames, ok
}

// Read returns the frames at an address, innermost first: those that were inlined, and then the function's
// own. It returns none if the address has no name. Names are still mangled, and a frame may lack its file and
// line. Process is one that has loaded the file. The first call may take seconds.
func (f *File) Read(process uint32, address uint64) []tracing.Frame {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.tried {
		f.tried = true
		guard(func() { f.load(process) })
	}
	var frames []tracing.Frame
	if f.file != nil && f.isUnchanged() {
		frames = f.frames(address)
	}
	f.knownMu.Lock()
	defer f.knownMu.Unlock()
	f.known.Put(address, frames, maxKnown)
	return frames
}

// guard ends a step that panics on a malformed file, or that touches a mapped file which has shrunk.
func guard(step func()) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() { _ = recover() }() // the addresses then keep what names they had
	step()
}

func (f *File) load(process uint32) {
	// The process may see other files than gpuprof does, and its program may have been deleted.
	root := fmt.Sprintf("/proc/%d/", process)
	paths := []string{f.id.Path, root + "root/" + f.id.Path}
	for _, path := range append(paths, root+"exe") {
		found := openELF(path, func(e *elfFile) bool { return matches(e.info, e.parsed, f.id) })
		if found == nil {
			continue
		}
		if separate := openDebugFile(found.parsed, paths); separate != nil {
			_ = found.file.Close() // it was only read
			found = separate
		}
		f.file, f.opened = found.file, found.info
		f.functions = readFunctions(found.parsed)
		f.debug = openDebugInfo(found.file, found.parsed)
		return
	}
}

// isUnchanged reports false once the file has been written to.
func (f *File) isUnchanged() bool {
	now, err := f.file.Stat()
	return err == nil && now.Size() == f.opened.Size() && now.ModTime().Equal(f.opened.ModTime())
}

func (f *File) frames(address uint64) (frames []tracing.Frame) {
	if f.debug != nil {
		guard(func() { frames = f.debug.frames(address) })
	}
	name := f.functions.at(address)
	switch {
	case name == "":
		return frames
	case len(frames) == 0:
		return []tracing.Frame{{Function: name}}
	}
	// DWARF has no mangled name for a static function or a lambda. The symbol has.
	frames[len(frames)-1].Function = name
	return frames
}

// elfFile is an open file, and what it was like when it was opened.
type elfFile struct {
	file   *os.File
	info   os.FileInfo
	parsed *elf.File
}

// openELF returns nil unless a path leads to the ELF file that is wanted.
func openELF(path string, isWanted func(*elfFile) bool) *elfFile {
	file, err := openRegular(path)
	if err != nil {
		return nil
	}
	f := &elfFile{file: file}
	f.info, err = file.Stat()
	if err == nil && hasSaneSections(file) {
		f.parsed, err = elf.NewFile(file)
		if err == nil && isWanted(f) {
			return f
		}
	}
	_ = file.Close() // it was only read
	return nil
}

// matches does not rely on the build id alone where it can help it: a linker may leave the symbols out of that.
func matches(info os.FileInfo, parsed *elf.File, id Identity) bool {
	switch {
	case buildID(parsed) != id.BuildID:
		return false
	case id.Size != 0:
		return inode(info) == id.Inode && uint64(info.Size()) == id.Size &&
			uint64(info.ModTime().UnixNano()) == id.Modified
	}
	// Some file systems give a mapping another inode than its file.
	return id.BuildID != "" && (!id.Deleted || inode(info) == id.Inode)
}
