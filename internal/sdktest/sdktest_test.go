package sdktest

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestReleases(t *testing.T) {
	cache := t.TempDir()
	t.Setenv("GPUPROF_SDK_CACHE", cache)
	assert.Empty(t, Releases(t))

	install := func(release, folder, file string) string {
		dir := filepath.Join(cache, "cupti", release, "targets", "x86_64-linux", folder)
		require.NoError(t, os.MkdirAll(dir, 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(dir, file), nil, 0o644))
		return dir
	}
	install("12.0", "include", "unrelated.h")
	install("13.10", "include", "cuda.h")
	assert.Equal(t, []SDK{
		{Release: "13.2", Include: install("13.2", "include", "cupti_version.h"), Lib: install("13.2", "lib", "libcupti.so")},
		{Release: "13.10", Lib: install("13.10", "lib", "libcupti.so.13")},
	}, Releases(t))
}

// outcome records how a test would have ended, without ending it.
type outcome struct {
	testing.TB
	calls []string
}

func (o *outcome) Fatalf(format string, args ...any) {
	o.calls = append(o.calls, "fail: "+fmt.Sprintf(format, args...))
}

func (o *outcome) Skipf(format string, args ...any) {
	o.calls = append(o.calls, fmt.Sprintf(format, args...))
}

func TestSkip(t *testing.T) {
	for ci, want := range map[string]string{"": "skipped: no gcc", "true": "fail: cannot skip in CI: no gcc"} {
		t.Setenv("CI", ci)
		o := &outcome{TB: t}
		Skip(o, "no gcc")
		assert.Equal(t, want, o.calls[0])
	}
}
