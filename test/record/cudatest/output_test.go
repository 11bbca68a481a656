//go:build cupti && linux && cgo

package cudatest

import (
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// files returns the names and modes of what is in the process's folder.
func (p *process) files() map[string]fs.FileMode {
	entries, err := os.ReadDir(p.Dir)
	require.NoError(p.t, err)
	modes := map[string]fs.FileMode{}
	for _, entry := range entries {
		info, err := entry.Info()
		require.NoError(p.t, err)
		modes[entry.Name()] = info.Mode()
	}
	return modes
}

func TestDefaultOutputAndSummary(t *testing.T) {
	needDouble(t)
	t.Parallel()
	temporary := t.TempDir()
	p := start(t, recorded(t, host(t, "init empty=3 sync")), "TMPDIR="+temporary).finish()
	assert.Equal(t, map[string]fs.FileMode{"run.gpuprof": 0o600}, p.files())
	assert.Regexp(t, `^gpuprof: wrote run\.gpuprof: 3 kernels .*complete, nothing lost\n$`, p.stderr())
	assert.Empty(t, p.stdout())
	left, err := os.ReadDir(temporary)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestOutputName(t *testing.T) {
	needDouble(t)
	t.Parallel()
	hostname, err := os.Hostname()
	require.NoError(t, err)
	p := start(t, recorded(t, []string{"true"}, "-o", "%h-%p-%q{RANK}-%%p.gpuprof"), "RANK=7%h").finish()
	name := fmt.Sprintf("%s-%d-7%%h-%%p.gpuprof", hostname, p.Process.Pid)
	assert.Equal(t, map[string]fs.FileMode{name: 0o600}, p.files())
	assert.Contains(t, p.stderr(), "wrote "+name)
}

func TestRefusalsStartAndChangeNothing(t *testing.T) {
	needDouble(t)
	t.Parallel()
	speak := host(t, "say=started")
	for name, c := range map[string]struct {
		command     []string
		flags       string
		status      int
		explanation string
	}{
		"exists":              {speak, "", 1, "--force"},
		"no-folder":           {speak, "-o missing/new", 1, "missing/new"},
		"folder":              {speak, "--force -o .", 1, "directory"},
		"not-found":           {[]string{"no-such-program"}, "-o new", 1, "no-such-program"},
		"not-found-forced":    {[]string{"no-such-program"}, "--force", 1, "no-such-program"},
		"no-program":          {[]string{"./" + traceName}, "-o new", 1, "run ./" + traceName},
		"no-program-forced":   {[]string{"./" + traceName}, "--force", 1, "run ./" + traceName},
		"no-command":          {nil, "--force", 2, "command"},
		"unknown-placeholder": {speak, "-o new%x", 2, "%x"},
		"unclosed-variable":   {speak, "-o new%q{HOME", 2, "%q"},
		"unset-variable":      {speak, "-o new%q{NO_SUCH_VARIABLE}", 2, "NO_SUCH_VARIABLE"},
		"unknown-domain":      {speak, "--force --trace kernle", 2, "kernle"},
		"negative-delay":      {speak, "--force --delay -1s", 2, "--delay"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := prepare(t, recorded(t, c.command, strings.Fields(c.flags)...))
			require.NoError(t, os.WriteFile(p.tracePath(), []byte("old"), 0o700))
			assert.Equal(t, fmt.Sprint("exit status ", c.status), p.start().wait())
			assert.Empty(t, p.stdout())
			assert.Regexp(t, "^gpuprof: ", p.stderr())
			assert.Contains(t, p.stderr(), c.explanation)
			assert.Equal(t, map[string]fs.FileMode{traceName: 0o700}, p.files())
			old, err := os.ReadFile(p.tracePath())
			require.NoError(t, err)
			assert.Equal(t, "old", string(old))
		})
	}
}

func TestForceReplacesATrace(t *testing.T) {
	needDouble(t)
	t.Parallel()
	p := prepare(t, recorded(t, host(t, "init empty=3 sync"), "--force"))
	const oldSize = 1 << 20
	require.NoError(t, os.WriteFile(p.tracePath(), make([]byte, oldSize), 0o644))
	assert.Equal(t, counts{"empty": 3}, p.start().finish().completeTrace().kernels())
	info, err := os.Stat(p.tracePath())
	require.NoError(t, err)
	assert.Less(t, info.Size(), int64(oldSize))
	assert.EqualValues(t, 0o600, info.Mode())
}

func TestQuietSpeaksOnlyOfTrouble(t *testing.T) {
	needDouble(t)
	t.Parallel()
	assert.Empty(t, record(t, host(t, "init empty=3 sync"), "--quiet").stderr())
	assert.Contains(t, record(t, host(t, "init spin=3000 _exit=0"), "--quiet").stderr(), "INCOMPLETE")
}

func TestNoGPUUsed(t *testing.T) {
	needDouble(t)
	t.Parallel()
	for name, steps := range map[string]string{"no-driver": "say=hello", "only-nvtx": "push=range pop"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := record(t, host(t, steps))
			assert.Regexp(t, `no process used a GPU: \w`, p.stderr())
			tr := p.trace()
			assert.Empty(t, tr.events)
			assert.True(t, tr.finished && tr.Lost.Complete(), "%+v", tr.Stats)
			mustRun(t, gpuprof(t), "report", "--strict", p.tracePath())
		})
	}
}
