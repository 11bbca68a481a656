package cupti

import (
	"os"
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/gen/internal/description"
	"github.com/gpuprof/gpuprof/gen/internal/model"
	"github.com/gpuprof/gpuprof/gen/internal/profile"
	"github.com/gpuprof/gpuprof/internal/abi"
)

func TestIdentify(t *testing.T) {
	for _, want := range []abi.Release{
		{Name: "12.1", Version: 18, MinVersion: 18, MaxVersion: 18},
		{Name: "12.3", Version: 21, MinVersion: 21, MaxVersion: 21},
		{Name: "12.9", Version: 27, MinVersion: 27, MaxVersion: 28},
		{Name: "13.0", Version: 130001, MinVersion: 130000, MaxVersion: 130099},
		{Name: "14.10", Version: 141000, MinVersion: 141000, MaxVersion: 141099},
	} {
		got, err := identify(map[string]int64{"CUPTI_API_VERSION": int64(want.Version)})
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	_, err := identify(map[string]int64{"CUPTI_API_VERSION": 17})
	assert.ErrorIs(t, err, profile.ErrTooOld)
	_, err = identify(map[string]int64{"CUPTI_API_VERSION": 29})
	assert.ErrorContains(t, err, "no known numbering")
	_, err = identify(nil)
	assert.ErrorContains(t, err, "not defined")
}

func TestNaming(t *testing.T) {
	for c, want := range map[string]string{
		"CUptiResult":                                        "Result",
		"CUpti_ActivityPCSamplingPeriod":                     "ActivityPCSamplingPeriod",
		"CUpti_PmSampling_TriggerMode":                       "PMSamplingTriggerMode",
		"CUpti_ActivityApiFieldIds":                          "ActivityAPIFieldID",
		"CUPTI_ACTIVITY_KIND_MEMCPY2":                        "ActivityKindMemcpy2",
		"CUPTI_ACTIVITY_MEMCPY_KIND_HTOD":                    "ActivityMemcpyKindHtoD",
		"CUPTI_CB_DOMAIN_DRIVER_API":                         "CallbackDomainDriverAPI",
		"CUPTI_DRIVER_TRACE_CBID_cuMemcpyHtoD_v2_ptds":       "DriverCallbackCuMemcpyHtoDV2Ptds",
		"CUPTI_RUNTIME_TRACE_CBID___cudaLaunchKernel_v13000": "RuntimeCallbackInternalCudaLaunchKernelV13000",
	} {
		assert.Equal(t, want, naming.Exported(c))
	}
	for c, want := range map[string]string{
		"cuptiGetContextId":     "getContextID",
		"cuptiPCSamplingEnable": "pcSamplingEnable",
		"cuptiSubscribe_v2":     "subscribeV2",
	} {
		assert.Equal(t, want, naming.Unexported(c))
	}
	assert.Equal(t, "typeArg", naming.Local("type"))
}

func described(t *testing.T) []*model.Release {
	t.Helper()
	text, err := os.ReadFile("../../abi/cupti.abi")
	require.NoError(t, err)
	d, err := description.Parse("cupti.abi", text)
	require.NoError(t, err)
	return d.Releases
}

func TestEveryPatchHasAnEffect(t *testing.T) {
	releases := described(t)
	for i, patch := range patches {
		without := *Profile
		without.Patches = slices.Delete(slices.Clone(patches), i, i+1)
		assert.True(t, slices.ContainsFunc(releases, func(r *model.Release) bool {
			a, err := Profile.Refine(r)
			require.NoError(t, err)
			b, err := without.Refine(r)
			require.NoError(t, err)
			return !reflect.DeepEqual(a.Enums, b.Enums)
		}), "the patch for %s changes no release", patch.Enumerator)
	}
}

func TestDocsNameRealEnums(t *testing.T) {
	releases := described(t)
	for name := range docs {
		assert.True(t, slices.ContainsFunc(releases, func(r *model.Release) bool { return r.Enums[name] != nil }), name)
	}
}
