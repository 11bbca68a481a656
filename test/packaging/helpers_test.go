//go:build cupti && linux && cgo

package packaging

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/internal/testkit/sdktest"
	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/tracefile"
)

const (
	module  = "github.com/gpuprof/gpuprof"
	version = "v0.99.0"
	kernels = 3 // in testdata/consumer/launch.c
)

// shell is where commands run, and their whole environment.
type shell struct {
	dir string
	env []string
}

func (s shell) with(env ...string) shell { return shell{s.dir, slices.Concat(s.env, env)} }
func (s shell) in(dir string) shell      { return shell{dir, s.env} }

func (s shell) try(t *testing.T, args ...string) (stdout, stderr string, err error) {
	var out, messages bytes.Buffer
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = s.dir, s.env, &out, &messages
	err = cmd.Run()
	return out.String(), messages.String(), err
}

func (s shell) run(t *testing.T, args ...string) (stdout, stderr string) {
	t.Helper()
	stdout, stderr, err := s.try(t, args...)
	require.NoError(t, err, "%v:\n%s%s", args, stdout, stderr)
	return stdout, stderr
}

func (s shell) line(t *testing.T, args ...string) string {
	t.Helper()
	stdout, _ := s.run(t, args...)
	return strings.TrimSpace(stdout)
}

func need(t *testing.T, programs ...string) {
	t.Helper()
	if !slices.ContainsFunc(programs, func(name string) bool { _, err := exec.LookPath(name); return err == nil }) {
		sdktest.Skip(t, strings.Join(programs, " or ")+" is needed")
	}
}

// publish commits the working tree to a new repository, as the release version.
// In the shell that it returns, Go takes gpuprof from there, and all else from the
// modules that it has downloaded already.
func publish(t *testing.T) shell {
	need(t, "git")
	need(t, "gcc")
	// A git hook's variables would aim git at the checkout.
	checkout := shell{
		"../..", slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "GIT_") }),
	}
	files, _, err := checkout.try(t, "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard")
	if err != nil || files == "" {
		sdktest.Skip(t, "a git checkout is needed")
	}
	repository := t.TempDir()
	for name := range strings.SplitSeq(strings.TrimSuffix(files, "\x00"), "\x00") {
		from, to := filepath.Join(checkout.dir, name), filepath.Join(repository, name)
		info, err := os.Lstat(from)
		if errors.Is(err, fs.ErrNotExist) || err == nil && !info.Mode().IsRegular() {
			continue
		}
		require.NoError(t, err)
		data, err := os.ReadFile(from)
		require.NoError(t, errors.Join(err, os.MkdirAll(filepath.Dir(to), 0o755), os.WriteFile(to, data, info.Mode())))
	}

	checkout.run(t, "go", "mod", "download")
	config := filepath.Join(t.TempDir(), "gitconfig")
	require.NoError(t, os.WriteFile(config, []byte(
		"[user]\nname = test\nemail = test@example.com\n[gc]\nauto = 0\n[maintenance]\nauto = false\n"+
			"[url \"file://"+repository+"\"]\ninsteadOf = https://"+module+"\n"), 0o600))
	s := checkout.in(repository).with(
		"GIT_CONFIG_GLOBAL="+config, "GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=file",
		"GOPRIVATE="+module, "GONOPROXY="+module, "GOSUMDB=off", "GOWORK=off", "GOTOOLCHAIN=local",
		"GOPROXY=file://"+checkout.line(t, "go", "env", "GOMODCACHE")+"/cache/download", "GOMODCACHE="+t.TempDir(),
		// With -trimpath, builds in different folders share Go's build cache.
		"GOFLAGS=-trimpath -modcacherw")
	s.run(t, "git", "init", "-q")
	s.run(t, "git", "add", ".")
	s.run(t, "git", "commit", "-q", "-m", "release")
	s.run(t, "git", "tag", version)
	return s
}

// gpuMachine builds the CUDA double and a program for it with the given compiler.
// It returns a shell in an empty folder with an empty cache and an empty PATH.
func gpuMachine(t *testing.T, cc ...string) (s shell, program string) {
	// Before glibc 2.34, dlopen is in a library of its own.
	double := gputest.Build(t, "double", "libcuda.so.1",
		slices.Concat(cc[1:], []string{"-Wl,--no-as-needed", "-ldl"})...)
	program = filepath.Join(t.TempDir(), "program")
	shell{}.run(t, append(slices.Clone(cc), "-Wall", "-Wextra", "-Werror", "-o", program, "testdata/program.c",
		"testdata/consumer/launch.c", double)...)
	return shell{t.TempDir(), []string{
		"PATH=" + t.TempDir(), "HOME=" + t.TempDir(), "LD_LIBRARY_PATH=" + filepath.Dir(double),
		"GPUPROF_CUPTI_LIBRARY=" + double,
	}}, program
}

func (s shell) getenv(name string) (value string) {
	for _, variable := range s.env {
		if rest, ok := strings.CutPrefix(variable, name+"="); ok {
			value = rest
		}
	}
	return value
}

// record requires a complete trace of the program's kernels.
func record(t *testing.T, s shell, gpuprof, program string) (stdout, stderr string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "run.gpuprof")
	stdout, stderr = s.run(t, gpuprof, "record", "-o", path, "--", program)
	var report struct{ Totals struct{ Kernels int } }
	require.NoError(t, json.Unmarshal([]byte(s.line(t, gpuprof, "report", "--strict", "--format", "json", path)),
		&report))
	assert.Equal(t, kernels, report.Totals.Kernels, stderr)
	return stdout, stderr
}

// regionsOf returns the regions of each kernel of a complete trace.
func regionsOf(t *testing.T, trace string) (regions []string) {
	reader, err := tracefile.NewReader(strings.NewReader(trace))
	require.NoError(t, err)
	for batch, err := reader.Next(); err != io.EOF; batch, err = reader.Next() {
		require.NoError(t, err)
		for _, e := range batch.Events {
			if e.Domain == tracing.Kernel && e.Origin != nil {
				regions = append(regions, e.Origin.Regions...)
			}
		}
	}
	assert.True(t, reader.Stats().Lost.Complete())
	return regions
}
