package sdktest

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSharedPathSkipsInCIOnlyWithoutTheFolder(t *testing.T) {
	t.Setenv("CI", "true")
	parent := t.TempDir()
	require.NoError(t, os.MkdirAll(filepath.Join(parent, "clone", "package"), 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(parent, "clone", "go.mod"), nil, 0o644))
	t.Chdir(filepath.Join(parent, "clone", "package"))
	ending := func() string {
		o := &outcome{TB: t}
		SharedPath(o, "input")
		require.NotEmpty(t, o.calls)
		return o.calls[0]
	}
	assert.Equal(t, "skipped: needs ../shared/input beside the checkout", ending())

	require.NoError(t, os.Mkdir(filepath.Join(parent, "shared"), 0o755))
	assert.Contains(t, ending(), "fail: cannot skip in CI")

	require.NoError(t, os.WriteFile(filepath.Join(parent, "shared", "input"), []byte("text"), 0o644))
	assert.Equal(t, "text", string(ReadShared(t, "input")))
}
