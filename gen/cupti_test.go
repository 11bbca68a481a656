package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/gen/internal/catalog"
	"github.com/gpuprof/gpuprof/gen/internal/cheader"
	"github.com/gpuprof/gpuprof/gen/internal/cupti"
	"github.com/gpuprof/gpuprof/gen/internal/description"
	"github.com/gpuprof/gpuprof/gen/internal/model"
	"github.com/gpuprof/gpuprof/internal/testkit/sdktest"
)

const cuptiDescription = "gen/abi/cupti.abi"

// installedHeaders returns the include folder of each installed release, by name.
func installedHeaders(t *testing.T) map[string]string {
	t.Helper()
	if testing.Short() {
		t.Skip("parses real headers")
	}
	needCompiler(t)
	dirs := map[string]string{}
	for _, sdk := range sdktest.Releases(t) {
		if sdk.Include != "" {
			dirs[sdk.Release] = sdk.Include
		}
	}
	if len(dirs) == 0 {
		sdktest.Skip(t, "no CUPTI headers are installed")
	}
	return dirs
}

func TestOrderOfAddingDoesNotMatter(t *testing.T) {
	want := checkedIn(t, cupti.Profile)
	newestFirst := slices.Clone(want.Releases)
	slices.Reverse(newestFirst)
	middle := len(newestFirst) / 2
	for _, order := range [][]*model.Release{
		newestFirst, slices.Concat(want.Releases[middle:], want.Releases[:middle]),
	} {
		d := description.New()
		for _, r := range order {
			require.NoError(t, catalog.Add(cupti.Profile, d, r))
		}
		d.Pins = want.Pins // the one thing that may depend on the order
		assert.True(t, string(want.Marshal()) == string(d.Marshal()), "starting with %s", order[0].Name)
	}
}

func TestDescriptionMatchesHeaders(t *testing.T) {
	d := checkedIn(t, cupti.Profile)
	for release, dir := range installedHeaders(t) {
		t.Run(release, func(t *testing.T) {
			t.Parallel()
			source, err := cheader.Open(cupti.Profile, []string{dir})
			require.NoError(t, err)
			r, err := source.Read()
			require.NoError(t, err)
			require.Equal(t, release, r.Name)
			i := d.Index(release)
			require.GreaterOrEqual(t, i, 0, "the release is installed but not described")
			assert.Empty(t, description.Diff(d.Releases[i], r))
		})
	}
}

func TestUpgrade(t *testing.T) {
	const release = "13.2"
	dir := installedHeaders(t)[release]
	if dir == "" {
		sdktest.Skip(t, "the headers of CUPTI "+release+" are not installed")
	}
	d := checkedIn(t, cupti.Profile)
	d.Releases = d.Releases[:d.Index(release)+1]
	want := string(d.Marshal())
	d.Releases = d.Releases[:d.Index(release)]

	// Before the upgrade, the collector could not ask for what it brings.
	p, last := *cupti.Profile, d.Releases[len(d.Releases)-1]
	p.Collector.Structs = slices.DeleteFunc(slices.Clone(p.Collector.Structs), func(entry string) bool {
		name, _, _ := strings.Cut(entry, ":")
		return last.Structs[name] == nil
	})
	p.Collector.Functions = slices.DeleteFunc(slices.Clone(p.Collector.Functions), func(name string) bool {
		return last.Functions[name] == nil
	})
	c := newCheckout(t, &p)
	writeFile(t, c.path(cuptiDescription), string(d.Marshal()))
	c.mustEmit()
	require.NotContains(t, c.read("backend/cupti/activity_gen.go"), "ActivityKindGreenContext")
	writeFile(t, c.path("backend/cupti/decode.go"), `package cupti

var kinds = []ActivityKind{
	ActivityKindConcurrentKernel,
	ActivityKindNVLink,
}

const subscriber = "CUpti_SubscriberParams"
`)

	// As a toolkit lays it out.
	home := t.TempDir()
	require.NoError(t, os.Symlink(dir, filepath.Join(home, "include")))
	t.Setenv("CUDA_HOME", home)
	out := c.mustEmit()
	for _, line := range []string{
		"Added, against 13.1:",
		"  value CUpti_ActivityKind CUPTI_ACTIVITY_KIND_GREEN_CONTEXT 59",
		"  func cuptiIsTracingSessionRunning (*uint8) uint32:CUptiResult",
		"  record CUpti_ActivityKind CUPTI_ACTIVITY_KIND_NVLINK CUpti_ActivityNvLink4 -> CUpti_ActivityNvLink5",
		"  field CUpti_ActivityNvLink3 bandwidth offset=120 size=8 uint64 -> offset=88 size=8 uint64",
		"  structsize CUpti_SubscriberParams 32 -> 40",
		"  const CUPTI_INVALID_STREAM_ID 4294967295 -> 0",
		"  KERNEL_FIELD_MAX: sentinel: marks the end of its enum",
	} {
		assert.Contains(t, strings.Split(out, "\n"), line)
	}
	_, uses, _ := strings.Cut(out, "Hand-written code that uses what was removed or changed:\n")
	assert.Equal(t, `  backend/cupti/decode.go:5: CUPTI_ACTIVITY_KIND_NVLINK
  backend/cupti/decode.go:8: CUpti_SubscriberParams
`, uses)
	assert.True(t, want == c.read(cuptiDescription), "the description differs from the one checked in")
	assert.Contains(t, c.read("backend/cupti/activity_gen.go"), "ActivityKindGreenContext")

	assert.Equal(t, "CUPTI 13.2 is already described.\n", c.mustEmit())
}

func TestOldToolkitIsIgnored(t *testing.T) {
	needCompiler(t)
	c := newCheckout(t, cupti.Profile)
	writeFile(t, c.path(cuptiDescription), readFile(t, "../"+cuptiDescription))
	home := t.TempDir()
	writeFile(t, filepath.Join(home, "extras/CUPTI/include/cupti_version.h"), "#define CUPTI_API_VERSION 15\n")
	t.Setenv("CUDA_HOME", home)
	assert.Regexp(t, `^Ignoring CUDA_HOME: .*too old: CUPTI_API_VERSION is 15`, c.mustEmit())
	assert.FileExists(t, c.path("backend/cupti/result_gen.go"))
}
