//go:build cupti && linux && cgo

package collector

import (
	"debug/elf"
	_ "embed"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
)

//go:embed testdata/diversions.c
var diversionsSource []byte

// besideSource puts a file among a copy of the collector's C. Its result runs a command there, and gives the output.
func besideSource(t *testing.T, file string, text []byte) func(string, ...string) string {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, source))
	require.NoError(t, os.WriteFile(filepath.Join(dir, file), text, 0o600))
	return func(name string, arguments ...string) string {
		cmd := exec.Command(name, arguments...)
		cmd.Dir = dir
		output, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", output)
		return string(output)
	}
}

func TestABriefDiversionPutsBackWhatItFound(t *testing.T) {
	run := besideSource(t, "diversions.c", diversionsSource)
	for _, binding := range []string{"lazy", "now"} {
		run("gcc", "-DLIBRARY", "-shared", "-fPIC", "-Wl,-z,relro,-z,"+binding, "-o", "library.so", "diversions.c")
		run("gcc", "-fPIE", "-pie", "-o", "program", "diversions.c", "imports.c", "./library.so", "-ldl")
		assert.Equal(t, `at first: 0
diverted: -1
restored: 0
under another tool: -2
after that tool: 0
searches: 1
`, run("./program"), binding)
	}
}

// The guards of subscribing and unsubscribing do nothing in a release that lacks these imports.
func TestEachCUPTIImportsWhatTheGuardsDivert(t *testing.T) {
	for _, sdk := range installedReleases(t) {
		library, err := elf.Open(gputest.CUPTIPath(t, sdk))
		require.NoError(t, err)
		symbols, err := library.ImportedSymbols()
		require.NoError(t, err)
		require.NoError(t, library.Close())
		var names []string
		for _, symbol := range symbols {
			names = append(names, symbol.Name)
		}
		assert.Subset(t, names, []string{"free", "pthread_getspecific"}, sdk.Release)
	}
}
