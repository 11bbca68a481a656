//go:build cupti && linux && cgo

// Package cudatest tests "gpuprof record" from outside, on programs that use an
// NVIDIA GPU: the real one where there is one, and otherwise the test double.
//
// The test binary needs neither Go nor this source if GPUPROF_TEST_COMMAND names
// the command.
package cudatest

import (
	"embed"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/internal/testkit/sdktest"
	"github.com/gpuprof/gpuprof/internal/workload/cuda"
)

//go:embed testdata/host testdata/stacks testdata/*.py testdata/*.cu
var sources embed.FS

// sharedDir is the folder of what the tests share.
var sharedDir string

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == goHostArgument {
		goHost()
		return
	}
	flag.Parse()
	if testing.Short() {
		fmt.Println("skipped: builds the command, and is not short")
		return
	}
	var err error
	if sharedDir, err = os.MkdirTemp("", "cudatest"); err != nil {
		log.Fatal(err)
	}
	m.Run()
	if err := os.RemoveAll(sharedDir); err != nil {
		log.Fatal(err)
	}
}

// shared makes a value once, for all tests.
func shared[T any](build func(testing.TB) T) func(testing.TB) T {
	var (
		once  sync.Once
		value T
		built bool
	)
	return func(t testing.TB) T {
		t.Helper()
		once.Do(func() { value, built = build(t), true })
		require.True(t, built, "the first test that needed this says why it is missing")
		return value
	}
}

func mustRun(t testing.TB, name string, args ...string) {
	t.Helper()
	output, err := exec.Command(name, args...).CombinedOutput()
	require.NoError(t, err, "%s %q: %s", name, args, output)
}

// gpuprof is the command's path. Its agent is ready, so no test sees it built.
var gpuprof = shared(func(t testing.TB) string {
	if path := os.Getenv("GPUPROF_TEST_COMMAND"); path != "" {
		path, err := filepath.Abs(path)
		require.NoError(t, err)
		mustRun(t, path, "record", "-o", filepath.Join(sharedDir, traceName), "--", "true")
		return path
	}
	// go test keeps a result until a folder that the test has read changes.
	for _, folder := range []string{"backend", "cmd", "internal", "profiler", "tracing"} {
		require.NoError(t, filepath.WalkDir("../../../"+folder, func(_ string, _ fs.DirEntry, err error) error {
			return err
		}))
	}
	path := filepath.Join(sharedDir, "gpuprof")
	mustRun(t, "go", "build", "-tags", "cupti", "-ldflags=-s", "-o", path, "../../../cmd/gpuprof")
	mustRun(t, path, "agent", "-o", filepath.Join(sharedDir, "libgpuprof-agent.so"))
	return path
})

// testdata is the folder of the programs' sources, and of the kernels'.
var testdata = shared(func(t testing.TB) string {
	require.NoError(t, os.CopyFS(sharedDir, sources))
	folder := filepath.Join(sharedDir, "testdata")
	require.NoError(t, os.WriteFile(filepath.Join(folder, "kernels.ptx"), []byte(cuda.PTX), 0o600))
	return folder
})

var hostPath = shared(func(t testing.TB) string {
	files, err := filepath.Glob(filepath.Join(testdata(t), "host", "*.c"))
	require.NoError(t, err)
	path := filepath.Join(sharedDir, "host")
	mustRun(t, "gcc", append(files, "-O1", "-g", "-Wall", "-Wextra", "-Werror", "-pthread", "-ldl", "-o", path)...)
	return path
})

// environment is what every program runs in.
var environment = shared(func(t testing.TB) []string {
	env := append(os.Environ(),
		"HOST_PTX="+filepath.Join(testdata(t), "kernels.ptx"),
		"HOST_FLOOR="+gputest.Build(t, "floor", "libfloor.so", "-ldl"),
		"TRITON_CACHE_DIR="+filepath.Join(sharedDir, "triton"),
		"OMP_NUM_THREADS=1") // many programs run at once
	if !gputest.HasGPU() {
		env = append(env, gputest.DoubleEnv(t, gputest.CUPTI130)...)
	}
	return env
})

// host is the command line of testdata/host for the given steps.
func host(t testing.TB, steps string) []string {
	return append([]string{hostPath(t)}, strings.Fields(steps)...)
}

// python is the command line of a script in testdata.
func python(t testing.TB, script string, args ...string) []string {
	if _, err := exec.LookPath("python3"); err != nil {
		sdktest.Skip(t, "needs python3")
	}
	return append([]string{"python3", filepath.Join(testdata(t), script)}, args...)
}

// shell is the command line of a script, in which "$@" is the given command.
func shell(script string, command ...string) []string {
	return append([]string{"sh", "-c", script, "sh"}, command...)
}

// needDouble skips a test to which a GPU adds nothing, or which its driver would
// not survive even alone.
func needDouble(t testing.TB) {
	t.Helper()
	if gputest.HasGPU() {
		t.Skip("skipped: runs where there is no GPU")
	}
}
