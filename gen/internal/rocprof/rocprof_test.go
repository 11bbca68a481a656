package rocprof

import (
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/gen/internal/catalog"
	"github.com/gpuprof/gpuprof/gen/internal/description"
	"github.com/gpuprof/gpuprof/gen/internal/profile"
	"github.com/gpuprof/gpuprof/internal/abi"
)

func TestIdentify(t *testing.T) {
	macros := func(prefix string, major, minor, patch, uuid int64) map[string]int64 {
		return map[string]int64{
			prefix + "VERSION_MAJOR": major, prefix + "VERSION_MINOR": minor, prefix + "VERSION_PATCH": patch,
			"sizeof rocprofiler_uuid_t": uuid,
		}
	}
	for want, headers := range map[abi.Release]map[string]int64{
		{Name: "0.6", Version: 600, MinVersion: 600, MaxVersion: 699}: macros("ROCPROFILER_", 0, 6, 0, 8),
		{Name: "1.0", Version: 10000, MinVersion: 10000,
			MaxVersion: 10099}: macros("ROCPROFILER_SDK_", 1, 0, 0, 8),
		{Name: "1.0-develop", Version: 10000, MinVersion: 10000,
			MaxVersion: 10099}: macros("ROCPROFILER_SDK_", 1, 0, 0, 16),
		{Name: "1.3", Version: 10305, MinVersion: 10300, MaxVersion: 10399}: macros("ROCPROFILER_SDK_", 1, 3, 5, 16),
	} {
		got, err := identify(headers)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	_, err := identify(macros("ROCPROFILER_", 0, 5, 0, 0))
	assert.ErrorIs(t, err, profile.ErrTooOld)
	_, err = identify(macros("ROCPROFILER_", 1, 100, 0, 0))
	assert.ErrorContains(t, err, "ROCPROFILER_VERSION_MINOR is not a number from 0 to 99")
	_, err = identify(nil)
	assert.ErrorContains(t, err, "ROCPROFILER_VERSION_MAJOR")
}

func TestNaming(t *testing.T) {
	for c, want := range map[string]string{
		"rocprofiler_status_t":                                       "Status",
		"rocprofiler_hip_runtime_api_id_t":                           "HIPRuntimeOperation",
		"ROCPROFILER_BUFFER_TRACING_HIP_RUNTIME_API":                 "BufferTracingHIPRuntimeAPI",
		"ROCPROFILER_HIP_RUNTIME_API_ID_NONE":                        "HIPRuntimeNone",
		"ROCPROFILER_HIP_COMPILER_API_ID___hipPushCallConfiguration": "HIPCompilerInternalHipPushCallConfiguration",
		"ROCPROFILER_HSA_CORE_API_ID_hsa_shut_down":                  "HSACoreHsaShutDown",
		"ROCPROFILER_MARKER_CORE_RANGE_API_ID_roctxMarkA":            "MarkerCoreRangeRoctxMarkA",
	} {
		assert.Equal(t, want, naming.Exported(c))
	}
	assert.Equal(t, "contextID", naming.Unexported("rocprofiler_context_id_t"))
}

func TestProfileMatchesDescription(t *testing.T) {
	text, err := os.ReadFile("../../abi/rocprof.abi")
	require.NoError(t, err)
	d, err := description.Parse("rocprof.abi", text)
	require.NoError(t, err)
	c, err := catalog.New(Profile, d)
	require.NoError(t, err)

	var exported []string
	for _, e := range c.Exported() {
		exported = append(exported, e.Name)
	}
	assert.Subset(t, exported, slices.Collect(maps.Keys(docs)), "a sentence is for no exported enum")
	for kind, family := range operations {
		assert.Contains(t, exported, family.Enum, kind)
	}
	for _, e := range c.Enums {
		for _, k := range e.Constants {
			assert.NotRegexp(t, `_LAST$`, k.Name, "a sentinel needs a patch")
		}
	}
}
