// Package agent is gpuprof's side of the agent: the collectors as a shared object,
// with no Go in it, that a vendor's runtime loads into any program.
package agent

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/gpuprof/gpuprof/internal/capture/hoststack"
	"github.com/gpuprof/gpuprof/internal/capture/loader"
	"github.com/gpuprof/gpuprof/internal/capture/spool"
)

// fileName is what the agent is called, wherever it is.
const fileName = "libgpuprof-agent.so"

// preloadName is a small library beside the agent, built from the C in a backend's folder "preload", if any has one.
const preloadName = "libgpuprof-preload.so"

//go:embed *.c *.h
var own embed.FS

// The flag nodelete is there because a vendor's runtime may unload the agent, whose threads and exit
// handler stay.
var flags = []string{
	"-std=gnu11", "-O2", "-Wall", "-Wextra", "-Wno-unused-parameter", "-shared", "-fPIC", "-pthread",
	"-fvisibility=hidden", "-Wl,-z,nodelete,-z,defs,-z,now", "-Iagent", "-Ispool", "-Iloader", "-Ihoststack",
}

// The preloaded library is loaded into programs with any libc, so it is linked to none, and binds a function
// only when it calls it. These flags come after the user's.
var preloadFlags = []string{
	"-std=gnu11", "-O2", "-Wall", "-Wextra", "-shared", "-fPIC", "-nostdlib", "-fno-stack-protector",
	"-fno-sanitize=all", "-fplt", "-U_FORTIFY_SOURCE", "-Wl,-z,lazy,-z,undefs",
}

// Source is the C of an agent, by path.
type Source map[string][]byte

// NewSource joins the backends' C, by vendor, with what they share.
func NewSource(backends map[string]fs.FS) (Source, error) {
	folders := map[string]fs.FS{
		"agent": own, "spool": spool.Source, "loader": loader.Source, "hoststack": hoststack.Source,
	}
	maps.Copy(folders, backends)
	s := Source{}
	for folder, files := range folders {
		err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			s[path.Join(folder, name)], err = fs.ReadFile(files, name)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return s, nil
}

// id is a hash of the source, which Build puts into the agent's file. Go and C share layouts, so
// gpuprof serves only an agent with its own id.
func (s Source) id() string {
	digest := sha256.New()
	_, _ = fmt.Fprint(digest, runtime.GOARCH, flags, preloadFlags) // a hash takes everything
	for _, name := range slices.Sorted(maps.Keys(s)) {
		_, _ = fmt.Fprintf(digest, "%s %d %s", name, len(s[name]), s[name])
	}
	return fmt.Sprintf("agent-%x", digest.Sum(nil)[:12])
}

// Build compiles the agent with $CC, $CFLAGS and $LDFLAGS. The file appears whole
// or not at all, and after the library to preload, if the source has one.
func (s Source) Build(output string) (err error) {
	if output, err = filepath.Abs(output); err != nil {
		return err
	}
	dir, err := os.MkdirTemp(filepath.Dir(output), ".build-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	files, preloadFiles, err := s.write(dir)
	if err != nil {
		return err
	}
	cflags, ldflags := strings.Fields(os.Getenv("CFLAGS")), strings.Fields(os.Getenv("LDFLAGS"))
	id := `-DGPUPROF_AGENT_ID="` + s.id() + `"`
	if err := compile(dir, flags, cflags, []string{id, "-o", fileName}, files, ldflags, []string{"-ldl"}); err != nil {
		return err
	}
	if len(preloadFiles) > 0 {
		if err := compile(dir, cflags, ldflags, preloadFlags, []string{"-o", preloadName}, preloadFiles); err != nil {
			return err
		}
		beside := filepath.Join(filepath.Dir(output), preloadName)
		if err := os.Rename(filepath.Join(dir, preloadName), beside); err != nil {
			return err
		}
	}
	return os.Rename(filepath.Join(dir, fileName), output)
}

// write puts the source into a folder. It returns the C files of the agent, and those of the library to preload.
func (s Source) write(dir string) (files, preloadFiles []string, err error) {
	for _, name := range slices.Sorted(maps.Keys(s)) {
		file := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, s[name], 0o600)); err != nil {
			return nil, nil, err
		}
		if path.Ext(name) != ".c" {
			continue
		}
		if path.Base(path.Dir(name)) == "preload" {
			preloadFiles = append(preloadFiles, name)
		} else {
			files = append(files, name)
		}
	}
	return files, preloadFiles, nil
}

// compile runs $CC in a folder.
func compile(dir string, args ...[]string) error {
	compiler := strings.Fields(cmp.Or(strings.TrimSpace(os.Getenv("CC")), "gcc"))
	cmd := exec.Command(compiler[0], slices.Concat(compiler[1:], slices.Concat(args...))...)
	cmd.Dir = dir
	if messages, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", compiler[0], err, messages)
	}
	return nil
}

// Find returns the path of this source's agent: the one that came with the program,
// or else the one in the user's cache, which it builds if need be. It calls building first.
func (s Source) Find(building func()) (string, error) {
	id := s.id()
	var places []string
	if program, err := os.Executable(); err == nil {
		places = append(places, filepath.Join(program, "..", fileName),
			filepath.Join(program, "..", "..", "lib", fileName))
	}
	cache, cacheErr := os.UserCacheDir()
	cached := filepath.Join(cache, "gpuprof", id, fileName)
	if cacheErr == nil {
		places = append(places, cached)
	}
	for _, place := range places {
		if data, err := os.ReadFile(place); err == nil && bytes.Contains(data, []byte(id)) {
			return place, nil
		}
	}
	err := cacheErr
	if err == nil {
		err = os.MkdirAll(filepath.Dir(cached), 0o700)
	}
	if err == nil {
		building()
		err = s.Build(cached)
	}
	if err != nil {
		return "", fmt.Errorf("this gpuprof's %s is not beside it, nor in ../lib, "+
			"and could not be built into the user's cache: %w\n"+
			"Install gcc, or name a C compiler in CC; or use the release archive, which has the agent", fileName, err)
	}
	return cached, nil
}
