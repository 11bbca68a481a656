//go:build cupti && linux && cgo

// Package clients has only tests. They run programs as users write them on a real
// NVIDIA GPU, and compare what gpuprof says with answers that are known.
//
// The test binary needs neither Go nor this source. "make gpu-tests" builds it, and
// "build/gpu/run clients" runs it.
//
// A test is parallel unless it reads the GPU's counters or compares times, which any
// other process on the GPU would disturb.
package clients

import (
	"embed"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
)

const (
	// These name the built programs.
	commandVariable = "GPUPROF_TEST_COMMAND"
	gomlxVariable   = "GPUPROF_TEST_GOMLX"
	// requiredVariable, if set, makes a test fail where it would skip.
	requiredVariable = "GPUPROF_CLIENTS_REQUIRED"
	// keepVariable names a folder that keeps every process's trace and output.
	keepVariable = "GPUPROF_CLIENTS_KEEP"
	// keepTracesVariable names one that keeps only the traces of the tests of stacks.
	keepTracesVariable = "GPUPROF_TEST_KEEP"
)

//go:embed testdata/*.py testdata/*.cu testdata/*.h
var sources embed.FS

// sharedFolder holds the programs' sources and Triton's cache while the tests run.
var sharedFolder string

func TestMain(m *testing.M) {
	var err error
	sharedFolder, err = os.MkdirTemp("", "clients")
	if err != nil {
		log.Fatal(err)
	}
	if err := os.CopyFS(sharedFolder, sources); err != nil {
		log.Fatal(err)
	}
	m.Run()
	if err := os.RemoveAll(sharedFolder); err != nil {
		log.Fatal(err)
	}
}

// source is the path of a file of testdata.
func source(name string) string { return filepath.Join(sharedFolder, "testdata", name) }

// lacks ends a test for which the machine lacks something.
func lacks(t testing.TB, what string) {
	t.Helper()
	if os.Getenv(requiredVariable) != "" {
		t.Fatalf("needs %s, and %s is set", what, requiredVariable)
	}
	t.Skipf("skipped: needs %s", what)
}

// needBuilt returns the path of the program that a variable names, if there is a GPU to run it on.
func needBuilt(t testing.TB, variable string) string {
	t.Helper()
	if !gputest.HasGPU() {
		lacks(t, "an NVIDIA GPU")
	}
	if os.Getenv(variable) == "" {
		lacks(t, variable+`, which "make test-clients" sets`)
	}
	path, err := filepath.Abs(os.Getenv(variable))
	require.NoError(t, err)
	return path
}

// needTool returns the path of a program of the CUDA toolkit.
func needTool(t testing.TB, name string) string {
	t.Helper()
	needBuilt(t, commandVariable)
	for _, candidate := range []string{name, "/usr/local/cuda/bin/" + name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	lacks(t, name)
	return ""
}

// needPackage returns the folder of a Python package, without importing it.
func needPackage(t testing.TB, name string) string {
	t.Helper()
	needBuilt(t, commandVariable)
	const script = "import importlib.util, sys\n" +
		"print(importlib.util.find_spec(sys.argv[1]).submodule_search_locations[0])"
	ctx, cancel := withTimeLimit(t)
	defer cancel()
	folder, err := exec.CommandContext(ctx, "python3", "-c", script, name).Output()
	if err != nil {
		lacks(t, fmt.Sprintf("python3 with %s (%v)", name, err))
	}
	return strings.TrimSpace(string(folder))
}

// python is the command line of a script in testdata, with its arguments, which imports the given packages.
func python(t testing.TB, line string, packages ...string) []string {
	t.Helper()
	for _, name := range packages {
		needPackage(t, name)
	}
	words := strings.Fields(line)
	return append([]string{"python3", source(words[0])}, words[1:]...)
}

// compile builds a CUDA program of testdata, and returns its path.
func compile(t testing.TB, name string, flags ...string) string {
	t.Helper()
	nvcc := needTool(t, "nvcc")
	program := filepath.Join(t.TempDir(), strings.TrimSuffix(name, ".cu"))
	command := append([]string{nvcc, "-arch=native", "-o", program, source(name)}, flags...)
	if !run(t, "nvcc", command).succeeded {
		t.FailNow()
	}
	return program
}
