//go:build cupti && linux && cgo

package cudatest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNothingOverwritesATraceThatIsBeingRecorded(t *testing.T) {
	needDouble(t)
	t.Parallel()
	other := record(t, host(t, "init empty=1 sync")).tracePath()
	first := start(t, recorded(t, host(t, "init empty=3 sync await increment=5 sync"), "--force"))
	first.awaitTrace("kernels", func(tr trace) bool { return len(tr.kernels()) > 0 })
	require.NoError(t, os.Symlink(traceName, filepath.Join(first.Dir, "symbolic")))
	require.NoError(t, os.Link(first.tracePath(), filepath.Join(first.Dir, "hard")))
	before := first.files()

	speak := host(t, "say=started")
	for name, command := range map[string][]string{
		"forced":        recorded(t, speak, "--force"),
		"not forced":    recorded(t, speak),
		"absolute":      recorded(t, speak, "--force", "-o", first.tracePath()),
		"relative":      recorded(t, speak, "--force", "-o", "../"+filepath.Base(first.Dir)+"/"+traceName),
		"symbolic link": recorded(t, speak, "--force", "-o", "symbolic"),
		"hard link":     recorded(t, speak, "--force", "-o", "hard"),
		"pattern":       recorded(t, speak, "--force", "-o", "%q{STEM}.gpuprof"),
		"export":        {gpuprof(t), "export", other, "--format", "pprof", "-o", "symbolic"},
		"demo":          {gpuprof(t), "demo", "-o", traceName},
		"agent":         {gpuprof(t), "agent", "-o", traceName},
	} {
		second := prepare(t, command, "STEM="+strings.TrimSuffix(traceName, ".gpuprof"))
		second.Dir = first.Dir
		assert.Equal(t, "exit status 1", second.start().wait(), name)
		assert.Empty(t, second.stdout(), name)
		assert.Contains(t, second.stderr(), "is being written by another gpuprof", name)
	}
	assert.Equal(t, before, first.files())
	assert.Equal(t, counts{"empty": 3, "increment": 5}, first.finish().completeTrace().kernels())
}

// The command of the killed run lives on, and must not have inherited the lock.
func TestAKilledRunDoesNotBlockTheNext(t *testing.T) {
	needDouble(t)
	t.Parallel()
	first := start(t, recorded(t, host(t, "say=started await say=survived")))
	first.awaitOutput("started")
	require.NoError(t, first.Process.Kill())
	first.wait()

	second := prepare(t, recorded(t, host(t, "init empty=3 sync"), "--force"))
	second.Dir = first.Dir
	assert.Equal(t, counts{"empty": 3}, second.start().finish().completeTrace().kernels())
	first.release()
	first.awaitOutput("survived")
}

func TestRunsShareTheNullDevice(t *testing.T) {
	needDouble(t)
	t.Parallel()
	first := start(t, recorded(t, host(t, "say=started await"), "-o", os.DevNull))
	first.awaitOutput("started")
	assert.Contains(t, record(t, host(t, "init empty=3 sync"), "-o", os.DevNull).stderr(), "3 kernels")
	first.finish()
}
