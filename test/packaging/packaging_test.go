//go:build cupti && linux && cgo

package packaging

import (
	"bytes"
	"debug/elf"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The parts run in turn, so that each finds in Go's cache what the last compiled.
func TestRelease(t *testing.T) {
	if testing.Short() {
		t.Skip("skipped: builds gpuprof three times")
	}
	repository := publish(t)
	t.Run("archive", func(t *testing.T) { testArchive(t, repository) })
	t.Run("install", func(t *testing.T) { testInstall(t, repository.in(t.TempDir())) })
	t.Run("import", func(t *testing.T) { testImport(t, repository.in(t.TempDir())) })
}

func testArchive(t *testing.T, repository shell) {
	need(t, "micromamba", "conda")
	name, unpacked := "gpuprof-"+version+"-linux-"+runtime.GOARCH, t.TempDir()
	repository.run(t, "make", "dist")
	repository.run(t, "tar", "-xzf", "dist/"+name+".tar.gz", "-C", unpacked)
	root := filepath.Join(unpacked, name)
	for _, file := range []string{"lib/libgpuprof-agent.so", "lib/libgpuprof-preload.so", "LICENSE",
		"licenses/github.com/spf13/cobra/LICENSE.txt", "README.md", "docs/guides/install.md"} {
		assert.FileExists(t, filepath.Join(root, file))
	}
	commands, err := os.ReadDir(filepath.Join(repository.dir, "cmd"))
	require.NoError(t, err)
	for _, command := range commands {
		assert.FileExists(t, filepath.Join(root, "bin", command.Name()))
	}

	cc := strings.Fields(repository.line(t, "scripts/dist", "--cc"))
	machine, program := gpuMachine(t, cc...)
	gpuprof := filepath.Join(root, "bin/gpuprof")

	t.Run("version", func(t *testing.T) {
		text := machine.line(t, gpuprof, "version")
		assert.Regexp(t, `^gpuprof `+version+`\nCommit: +`+repository.line(t, "git", "rev-parse", "HEAD")+`\n`, text)
		assert.NotContains(t, text, "not built in")
	})
	t.Run("no compiler", func(t *testing.T) {
		link := filepath.Join(t.TempDir(), "gpuprof")
		require.NoError(t, os.Symlink(gpuprof, link))
		record(t, machine, link, program)
		assert.Contains(t, machine.line(t, link, "doctor"), "found "+root+"/lib/")
		assert.NoDirExists(t, filepath.Join(machine.getenv("HOME"), ".cache"))
	})
	t.Run("glibc 2.28", func(t *testing.T) {
		libraries := filepath.Join(strings.TrimPrefix(cc[1], "--sysroot="), "lib64")
		old := machine.with("LD_LIBRARY_PATH=" + machine.getenv("LD_LIBRARY_PATH") + ":" + libraries)
		require.NoError(t, os.Symlink(filepath.Join(libraries, "ld-2.28.so"), filepath.Join(old.dir, localLoader)))
		stdout, _ := record(t, old, withLocalLoader(t, gpuprof), withLocalLoader(t, program))
		assert.Equal(t, "glibc 2.28\n", stdout)
	})
	t.Run("a later glibc is refused", func(t *testing.T) {
		// This library imitates a glibc that has a later symbol version.
		s := repository.in(t.TempDir())
		for name, text := range map[string]string{"new.c": "void f(void) {}", "new.map": "GLIBC_2.29 { f; };",
			"user.c": "void f(void); void g(void) { f(); }"} {
			require.NoError(t, os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o600))
		}
		s.run(t, "gcc", "-shared", "-fPIC", "-o", "libnew.so", "new.c", "-Wl,--version-script=new.map")
		s.run(t, "gcc", "-shared", "-fPIC", "-o", "libuser.so", "user.c", "libnew.so")
		_, stderr, err := repository.try(t, "scripts/dist", "--check", s.dir)
		assert.Error(t, err)
		assert.Contains(t, stderr, "libuser.so needs GLIBC_2.29")
		assert.Contains(t, stderr, "libuser.so needs [libnew.so]")
	})
}

const localLoader = "ld.so"

// withLocalLoader makes a copy beside a program, whose dynamic loader is in the
// working folder. Running a loader by hand would change /proc/self/exe.
func withLocalLoader(t *testing.T, program string) string {
	data, err := os.ReadFile(program)
	require.NoError(t, err)
	file, err := elf.NewFile(bytes.NewReader(data))
	require.NoError(t, err)
	i := slices.IndexFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
	require.NotEqual(t, -1, i)
	copy(data[file.Progs[i].Off:], "./"+localLoader+"\x00")
	require.NoError(t, os.WriteFile(program+"-old", data, 0o700))
	return program + "-old"
}

func testInstall(t *testing.T, s shell) {
	s.with("GOBIN="+s.dir).run(t, "go", "install", "-tags", "cupti,rocm", module+"/cmd/gpuprof@"+version)
	gpuprof := filepath.Join(s.dir, "gpuprof")
	machine, program := gpuMachine(t, "gcc")
	assert.Regexp(t, `^gpuprof `+version+`\n`, machine.line(t, gpuprof, "version"))

	_, stderr, err := machine.try(t, gpuprof, "record", "--", program)
	assert.Error(t, err)
	assert.Contains(t, stderr, "Install gcc")

	_, stderr = record(t, machine.with("PATH="+os.Getenv("PATH")), gpuprof, program)
	assert.Contains(t, stderr, "building the agent")
	_, stderr = record(t, machine, gpuprof, program) // with no compiler again
	assert.NotContains(t, stderr, "building the agent")
	cached, err := filepath.Glob(filepath.Join(machine.getenv("HOME"), ".cache/gpuprof/*/*"))
	require.NoError(t, err)
	require.Len(t, cached, 2)
	assert.Equal(t, "libgpuprof-agent.so", filepath.Base(cached[0]))
	assert.Equal(t, filepath.Join(filepath.Dir(cached[0]), "libgpuprof-preload.so"), cached[1])
}

func testImport(t *testing.T, s shell) {
	machine, _ := gpuMachine(t, "gcc")
	s = s.with("LIBRARY_PATH=" + machine.getenv("LD_LIBRARY_PATH"))
	require.NoError(t, os.CopyFS(s.dir, os.DirFS("testdata/consumer")))
	s.run(t, "go", "mod", "init", "example.com/consumer")
	s.run(t, "go", "get", module+"/profiler@"+version)
	buildAndRecord := func(s shell, mode string) {
		program := filepath.Join(t.TempDir(), "consumer")
		s.run(t, "go", "build", "-mod="+mode, "-tags", "cupti,rocm", "-o", program)
		trace, _ := machine.run(t, program)
		assert.Equal(t, slices.Repeat([]string{"consumer"}, kernels), regionsOf(t, trace), mode)
	}
	buildAndRecord(s, "readonly")

	s.run(t, "go", "mod", "vendor")
	buildAndRecord(s.with("GOMODCACHE="+t.TempDir(), "GOPROXY=off", "GIT_ALLOW_PROTOCOL=none"), "vendor")
}
