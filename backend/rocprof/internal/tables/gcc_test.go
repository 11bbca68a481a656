package tables

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/abi"
	"github.com/gpuprof/gpuprof/internal/testkit/sdktest"
)

// run compiles a program of testdata with the given flags, and returns its output.
func run(t *testing.T, source string, flags []string, args ...string) string {
	t.Helper()
	if _, err := exec.LookPath("gcc"); err != nil {
		sdktest.Skip(t, "gcc is not installed")
	}
	program := filepath.Join(t.TempDir(), "program")
	out, err := exec.CommandContext(t.Context(), "gcc",
		append([]string{"-o", program, "testdata/" + source}, flags...)...).CombinedOutput()
	require.NoError(t, err, "%s", out)
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Stderr = &stderr
	out, err = cmd.Output()
	require.NoError(t, err, "%s", &stderr)
	return string(out)
}

// prelude includes the headers. Like the tables, it takes every operation that
// the SDK knows, and not only those of the HIP and HSA installed beside it.
const prelude = `#define __HIP_PLATFORM_AMD__ 1
#define ROCPROFILER_SDK_USE_SYSTEM_RCCL 0
#define ROCPROFILER_SDK_USE_SYSTEM_ROCDECODE 0
#define ROCPROFILER_SDK_USE_SYSTEM_ROCJPEG 0
#define AMD_INTERNAL_BUILD
#include <hsa/hsa.h>
#include <rocprofiler-sdk/hsa/api_trace_version.h>
#include <rocprofiler-sdk/hsa/api_args.h>
#include <rocprofiler-sdk/hip/api_args.h>
#include <rocprofiler-sdk/rccl/api_args.h>
#undef HIP_RUNTIME_API_TABLE_STEP_VERSION
#undef HSA_AMD_EXT_API_TABLE_STEP_VERSION
#define HIP_RUNTIME_API_TABLE_STEP_VERSION 1000
#define HSA_AMD_EXT_API_TABLE_STEP_VERSION 1000
#undef RCCL_API_TRACE_VERSION_PATCH
#define RCCL_API_TRACE_VERSION_PATCH 1000
#include <rocprofiler-sdk/version.h>
#if ROCPROFILER_VERSION_MAJOR == 0
#define ROCDECODE_RUNTIME_API_TABLE_STEP_VERSION 1
#endif
#include <rocprofiler-sdk/rocprofiler.h>
#include <rocprofiler-sdk/registration.h>
#if ROCPROFILER_VERSION_MAJOR == 0
#include <rocprofiler-sdk/amd_detail/thread_trace.h>
#else
#include <rocprofiler-sdk/experimental/thread_trace.h>
#endif
#if __has_include(<rocprofiler-sdk/experimental/registration.h>)
#include <rocprofiler-sdk/experimental/registration.h>
#endif`

// TestTablesAgreeWithGCC has gcc check every number in the tables against each
// installed release's real headers.
func TestTablesAgreeWithGCC(t *testing.T) {
	if testing.Short() {
		t.Skip("compiles real headers")
	}
	sdks := slices.DeleteFunc(sdktest.ROCm(t), func(sdk sdktest.SDK) bool { return sdk.Include == "" })
	if len(sdks) == 0 {
		t.Skip("the headers of rocprofiler-sdk are not installed")
	}
	for _, sdk := range sdks {
		t.Run(sdk.Release, func(t *testing.T) {
			t.Parallel()
			var version uint32
			var agentSize int
			_, err := fmt.Sscan(run(t, "release.c", []string{"-isystem", sdk.Include}), &version, &agentSize)
			require.NoError(t, err)
			v, ok := ABI.Select(version)
			if !ok || !v.Exact {
				t.Skipf("version %d is not described", version)
			}
			v, ok = v.WithSize("rocprofiler_agent_v0_t", agentSize)
			require.True(t, ok, "no described release of version %d has an agent of %d bytes", version, agentSize)
			t.Logf("%s is release %s", sdk.Include, v.Release.Name)
			compareWithGCC(t, v, sdk.Include)
		})
	}
}

func compareWithGCC(t *testing.T, v abi.View, include string) {
	var p sdktest.Program
	p.Printf("%s", prelude)
	structs := 0
	for _, row := range ABI.Structs {
		if l, ok := v.Struct(row.Name); ok {
			p.Layout(l)
			structs++
		}
	}
	require.Greater(t, structs, 70)
	for _, row := range ABI.Enums {
		if values := v.Enum(row.Name); values != nil {
			p.Enum(row.Name, values)
		}
	}
	for _, row := range ABI.Constants {
		if n, ok := v.Constant(row.Name); ok {
			p.Printf("CHECK((long long)(%s) == %d)", row.Name, n)
		}
	}
	for _, k := range v.Kinds() {
		p.Printf("CHECK(ROCPROFILER_BUFFER_TRACING_%s == %d)", strings.ToUpper(k.Name), k.ID)
	}
	for _, d := range v.Domains() {
		p.Printf("CHECK(ROCPROFILER_CALLBACK_TRACING_%s == %d)", strings.ToUpper(d.Name), d.ID)
	}

	missing, err := p.Run(t, include)
	require.NoError(t, err)
	assert.NotEmpty(t, missing, "gcc names at least the sentinels")
	for _, name := range missing {
		assert.Regexp(t, `_LAST$`, name, "the tables lack this enumerator")
	}
}
