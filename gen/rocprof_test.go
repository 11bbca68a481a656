package main

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/gen/internal/cheader"
	"github.com/gpuprof/gpuprof/gen/internal/description"
	"github.com/gpuprof/gpuprof/gen/internal/rocprof"
	"github.com/gpuprof/gpuprof/internal/testkit/sdktest"
)

// describedROCm returns the installed include folder of each described release, by name.
func describedROCm(t *testing.T) map[string]string {
	t.Helper()
	if testing.Short() {
		t.Skip("parses real headers")
	}
	needCompiler(t)
	d, dirs := checkedIn(t, rocprof.Profile), map[string]string{}
	for _, sdk := range sdktest.ROCm(t) {
		if sdk.Include == "" {
			continue
		}
		source, err := cheader.Open(rocprof.Profile, []string{sdk.Include})
		require.NoError(t, err)
		if id, err := source.Identify(); err != nil || d.Index(id.Name) < 0 {
			t.Logf("%s is not described: release %q, error %v", sdk.Include, id.Name, err)
		} else if dirs[id.Name] == "" {
			dirs[id.Name] = sdk.Include
		}
	}
	if len(dirs) == 0 {
		t.Skip("no described release of rocprofiler-sdk has its headers installed")
	}
	return dirs
}

func TestRocprofDescriptionMatchesHeaders(t *testing.T) {
	d := checkedIn(t, rocprof.Profile)
	for release, dir := range describedROCm(t) {
		t.Run(release, func(t *testing.T) {
			t.Parallel()
			source, err := cheader.Open(rocprof.Profile, []string{dir})
			require.NoError(t, err)
			r, err := source.Read()
			require.NoError(t, err)
			assert.Empty(t, description.Diff(d.Releases[d.Index(release)], r))
		})
	}
}

func TestUpgradeFromROCmPath(t *testing.T) {
	const release = "1.0-develop"
	dir := describedROCm(t)[release]
	if dir == "" {
		t.Skip("the headers of rocprofiler-sdk " + release + " are not installed")
	}
	d, file := checkedIn(t, rocprof.Profile), descriptionOf(rocprof.Profile)
	d.Releases = d.Releases[:d.Index(release)+1]
	want := string(d.Marshal())
	d.Releases = slices.Delete(d.Releases, d.Index(release), len(d.Releases))

	c := newCheckout(t, rocprof.Profile)
	writeFile(t, c.path(file), string(d.Marshal()))
	t.Setenv("ROCM_PATH", filepath.Dir(dir))
	assert.Contains(t, strings.Split(c.mustEmit(), "\n"), "  struct rocprofiler_uuid_t size=8 -> size=16")
	assert.True(t, want == c.read(file), "the description differs from the one checked in")
	assert.Equal(t, "rocprofiler-sdk 1.0-develop is already described.\n", c.mustEmit())
}

// HIP 7.1 takes a compiler that lacks __has_attribute for one of C++.
func TestHIPHeadersThatNeedHasAttribute(t *testing.T) {
	needCompiler(t)
	dir := t.TempDir()
	for name, text := range map[string]string{
		"hsa/hsa.h": "",
		"rocprofiler-sdk/hsa/api_trace_version.h": "",
		"rocprofiler-sdk/hsa/api_args.h":          "",
		"rocprofiler-sdk/hsa/api_id.h":            "",
		"rocprofiler-sdk/hip/api_id.h":            "",
		"rocprofiler-sdk/rccl/api_args.h":         "",
		"rocprofiler-sdk/rccl/api_id.h":           "",
		"rocprofiler-sdk/version.h": "#define ROCPROFILER_VERSION_MAJOR 1\n#define ROCPROFILER_VERSION_MINOR 1\n" +
			"#define ROCPROFILER_VERSION_PATCH 0\n",
		"rocprofiler-sdk/hip/api_args.h": `#pragma once
#if !defined(__has_attribute)
template <typename T> struct pair { T x, y; };
#elif !__has_attribute(ext_vector_type)
typedef struct { int x, y; } pair;
#endif
typedef struct { pair size; } rocprofiler_extent_t;`,
	} {
		writeFile(t, filepath.Join(dir, name), text+"\n")
	}
	source, err := cheader.Open(rocprof.Profile, []string{dir})
	require.NoError(t, err)
	r, err := source.Read()
	require.NoError(t, err)
	assert.Equal(t, "1.1", r.Name)
}

func TestOldROCmIsIgnored(t *testing.T) {
	needCompiler(t)
	c, file := newCheckout(t, rocprof.Profile), descriptionOf(rocprof.Profile)
	writeFile(t, c.path(file), readFile(t, "../"+file))
	home := t.TempDir()
	t.Setenv("ROCM_PATH", home)
	writeFile(t, filepath.Join(home, "include/hip/hip_version.h"), "")
	assert.Regexp(t, `^Ignoring ROCM_PATH: no headers of rocprofiler-sdk`, c.mustEmit())

	writeFile(t, filepath.Join(home, "include/rocprofiler-sdk/version.h"),
		"#define ROCPROFILER_VERSION_MAJOR 0\n#define ROCPROFILER_VERSION_MINOR 5\n#define "+
			"ROCPROFILER_VERSION_PATCH 0\n")
	assert.Regexp(t, `^Ignoring ROCM_PATH: .*too old: it is 0\.5`, c.mustEmit())
	assert.FileExists(t, c.path("backend/rocprof/status_gen.go"))
}
