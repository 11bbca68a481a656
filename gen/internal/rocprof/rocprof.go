// Package rocprof is the generator's profile of AMD's rocprofiler-sdk.
package rocprof

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/gpuprof/gpuprof/gen/internal/profile"
	"github.com/gpuprof/gpuprof/internal/abi"
)

// Profile describes rocprofiler-sdk.
var Profile = &profile.Profile{
	Name:  "rocprof",
	Title: "rocprofiler-sdk",
	Dir:   "backend/rocprof",

	Headers: profile.Headers{
		Env:      "ROCM_PATH",
		Dirs:     []string{"include"},
		Version:  "rocprofiler-sdk/version.h",
		Probes:   []string{"rocprofiler-sdk/fwd.h"},
		Identify: identify,

		Own: []string{"rocprofiler-sdk/*.h", "rocprofiler-sdk/*/*.h", "rocprofiler-sdk/experimental/*/*.h"},
		Skip: map[string]string{
			"rocprofiler-sdk/*/details/*.h":    "a copy of another project's header",
			"rocprofiler-sdk/ompt/omp-tools.h": "a copy of another project's header",
			"rocprofiler-sdk/spm.h":            "the library does not implement it",
		},
		Prelude: prelude,

		Opaque:    regexp.MustCompile(`^rocprofiler_(` + tracedLibraries + `)(_api)?_args_t$|_no_args$`),
		Callbacks: regexp.MustCompile(`^rocprofiler_`),
		Constant:  regexp.MustCompile(`^ROCPROFILER_\w+_NONE$`),
	},

	Status: "rocprofiler_status_t",
	Kinds: profile.Family{
		Enum: "rocprofiler_buffer_tracing_kind_t", Prefix: "ROCPROFILER_BUFFER_TRACING_", None: "NONE",
	},
	Domains: profile.Family{
		Enum: "rocprofiler_callback_tracing_kind_t", Prefix: "ROCPROFILER_CALLBACK_TRACING_", None: "NONE",
	},
	Operations:          operations,
	KindsHaveOperations: true,
	Record:              record,
	Payload:             payload,
	Omit: map[string]string{
		"rocprofiler_configure":        "a tool defines it, and the library calls it",
		"rocprofiler_configure_attach": "a tool defines it, and the library calls it",
	},

	Counter: regexp.MustCompile(`_LAST$`),
	Padding: regexp.MustCompile(`^(reserved(_padding|\d*)|no_args|empty)$`),
	Patches: []profile.Patch{
		{
			Why:        "it repeats the newest table, under a prefix of its own",
			Enumerator: "ROCPROFILER_TABLE_LAST", Sentinel: true,
		},
	},

	Exported: exported,
	Naming:   naming,
	Topics: []profile.Topic{
		{File: "status", Enums: regexp.MustCompile(`^rocprofiler_status_t$`)},
		{File: "hip_operations", Enums: regexp.MustCompile(`^rocprofiler_hip_`)},
		{File: "hsa_operations", Enums: regexp.MustCompile(`^rocprofiler_hsa_`)},
		{File: "operations", Enums: regexp.MustCompile(`_(api_id|operation)_t$`)},
		{File: "counters", Enums: regexp.MustCompile(`^rocprofiler_(counter|pc_sampling|thread_trace)_`)},
		{File: "tracing", Enums: regexp.MustCompile(``)},
	},
	Docs: doc,

	Collector: collector,
}

// tracedLibraries are those whose arguments belong to their own ABI. ROCTx is
// not one: its arguments are the markers.
const tracedLibraries = "hip|hipfile|hsa|ompt|rccl|rocdecode|rocjpeg|rocshmem"

// prelude makes the description independent of what is installed beside the SDK.
// The SDK lists only the operations that the HIP, HSA and RCCL at hand have. Their
// numbers never change. So the prelude first declares the arguments, which needs the
// true versions, and then claims versions that have every operation.
const prelude = `
#define __HIP_PLATFORM_AMD__ 1
#define ROCPROFILER_SDK_USE_SYSTEM_RCCL 0
#define ROCPROFILER_SDK_USE_SYSTEM_ROCDECODE 0
#define ROCPROFILER_SDK_USE_SYSTEM_ROCJPEG 0

// The parser lacks this operator, and without it HIP 7.1 declares its vector types in C++.
#define __has_attribute(name) 0

#define AMD_INTERNAL_BUILD
#include <hsa/hsa.h>
#include <rocprofiler-sdk/hsa/api_trace_version.h>
#include <rocprofiler-sdk/hsa/api_args.h>
#include <rocprofiler-sdk/hip/api_args.h>
#include <rocprofiler-sdk/rccl/api_args.h>

#undef HIP_RUNTIME_API_TABLE_STEP_VERSION
#define HIP_RUNTIME_API_TABLE_STEP_VERSION 1000
#undef HSA_AMD_EXT_API_TABLE_STEP_VERSION
#define HSA_AMD_EXT_API_TABLE_STEP_VERSION 1000
#undef RCCL_API_TRACE_VERSION_PATCH
#define RCCL_API_TRACE_VERSION_PATCH 1000
#include <rocprofiler-sdk/hip/api_id.h>
#include <rocprofiler-sdk/hsa/api_id.h>
#include <rocprofiler-sdk/rccl/api_id.h>

// 0.6 tests rocDecode's version without including the header that has it.
#include <rocprofiler-sdk/version.h>
#if ROCPROFILER_VERSION_MAJOR == 0
#define ROCDECODE_RUNTIME_API_TABLE_STEP_VERSION 1
#endif
`

// identify names a release by the SDK's version, and numbers it as the SDK does:
// 10000 times the major number, plus 100 times the minor, plus the patch.
func identify(macros map[string]int64) (abi.Release, error) {
	version := int64(0)
	for _, part := range []string{"MAJOR", "MINOR", "PATCH"} {
		n, ok := macros["ROCPROFILER_SDK_VERSION_"+part]
		if !ok {
			n, ok = macros["ROCPROFILER_VERSION_"+part]
		}
		if !ok || n < 0 || n > 99 {
			return abi.Release{}, errors.New("ROCPROFILER_VERSION_" + part + " is not a number from 0 to 99")
		}
		version = version*100 + n
	}
	v := uint32(version)
	r := abi.Release{
		Name: fmt.Sprintf("%d.%d", v/10000, v/100%100), Version: v, MinVersion: v - v%100, MaxVersion: v - v%100 + 99,
	}
	if v < 600 {
		return r, fmt.Errorf("%w: it is %s, and support starts with 0.6 (ROCm 6.4)", profile.ErrTooOld, r.Name)
	}
	// The release branch and the development branch both call themselves 1.0.0.
	if r.Name == "1.0" && macros["sizeof rocprofiler_uuid_t"] == 16 {
		r.Name += "-develop"
	}
	return r, nil
}
