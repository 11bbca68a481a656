// Package loader finds the vendors' shared libraries at run time and calls
// into them, so that building gpuprof needs no SDK. Without a backend's build
// tag it loads nothing.
package loader

import "embed"

// Library is a loaded shared library. It is never unloaded: the vendors'
// libraries leave threads and callbacks behind.
type Library struct {
	// Path is the file that the dynamic loader chose.
	Path   string
	handle uintptr
}

// Foreign describes a library of another process. It has no Proc.
func Foreign(path string, handle uintptr) *Library { return &Library{path, handle} }

// Handle is what dlopen returned.
func (l *Library) Handle() uintptr { return l.handle }

// Process is where libraries are loaded: this process, or one that has the agent.
type Process interface {
	// Load loads a library by path, or by name from the dynamic loader's path.
	Load(name string, onlyIfLoaded bool) (*Library, error)
	Getenv(name string) string
}

// Source is the C that the agent shares.
//
//go:embed loader.c loader.h
var Source embed.FS
