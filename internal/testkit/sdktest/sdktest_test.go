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
		{
			Release: "13.2", Include: install("13.2", "include", "cupti_version.h"),
			Lib: install("13.2", "lib", "libcupti.so"),
		},
		{Release: "13.10", Lib: install("13.10", "lib", "libcupti.so.13")},
	}, Releases(t))
}

func TestROCm(t *testing.T) {
	cache, opt := t.TempDir(), t.TempDir()
	t.Setenv("GPUPROF_SDK_CACHE", cache)
	t.Setenv("ROCM_PATH", filepath.Join(opt, "missing"))
	defer func(pattern string) { systemROCm = pattern }(systemROCm)
	systemROCm = filepath.Join(opt, "rocm*")
	assert.Empty(t, ROCm(t))

	install := func(dir, file string) string {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, file)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(dir, file), nil, 0o644))
		return dir
	}
	const header, library = "rocprofiler-sdk/version.h", "librocprofiler-sdk.so.1"
	want := []SDK{
		{Release: "0.6", Include: install(cache+"/rocprof/0.6/include", header)},
		{Release: "own", Lib: install(opt+"/own/lib", library)},
		{Release: "rocm", Include: opt + "/rocm/include", Lib: opt + "/rocm/lib"},
	}
	install(opt+"/rocm-7.0/include", header)
	install(opt+"/rocm-7.0/lib", library)
	install(opt+"/rocm-5.7/lib", "librocprofiler64.so")
	require.NoError(t, os.Symlink("rocm-7.0", opt+"/rocm"))
	t.Setenv("ROCM_PATH", opt+"/own")
	assert.Equal(t, want, ROCm(t))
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
