package sdktest

import (
	"path/filepath"
	"strings"
	"testing"
)

// A Python is one installed release of CPython.
type Python struct {
	// Release is the name of its folder, such as "3.12", or "3.13t" for a free-threaded build.
	Release string
	// Prefix is the folder that it is installed in.
	Prefix string
}

// Program is the path of its interpreter.
func (p Python) Program() string { return filepath.Join(p.Prefix, "bin", "python3") }

// Include is the folder of its headers.
func (p Python) Include() string { return filepath.Join(p.Prefix, "include", "python"+p.Release) }

// Pythons returns the releases in the cache whose frames gpuprof reads, oldest first, and the others.
// It skips the test unless there are some of each.
func Pythons(t testing.TB) (supported, others []Python) {
	t.Helper()
	for _, dir := range cached(t, "python") {
		p := Python{Release: filepath.Base(dir), Prefix: dir}
		if p.Release == "3.9" || strings.HasSuffix(p.Release, "t") {
			others = append(others, p)
		} else {
			supported = append(supported, p)
		}
	}
	if len(supported) == 0 || len(others) == 0 {
		Skip(t, "needs the releases of Python: run make sdks")
	}
	return supported, others
}
