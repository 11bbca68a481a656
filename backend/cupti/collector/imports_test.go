//go:build cupti && linux && cgo

package collector

import (
	_ "embed"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

//go:embed testdata/diversions.c
var diversionsSource []byte

func TestABriefDiversionPutsBackWhatItFound(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, source))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "diversions.c"), diversionsSource, 0o600))
	run := func(name string, arguments ...string) string {
		cmd := exec.Command(name, arguments...)
		cmd.Dir = dir
		output, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", output)
		return string(output)
	}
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
