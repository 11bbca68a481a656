// Package cupti is the generator's profile of NVIDIA's CUPTI.
package cupti

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/gpuprof/gpuprof/gen/internal/profile"
	"github.com/gpuprof/gpuprof/internal/abi"
)

// Profile describes CUPTI.
var Profile = &profile.Profile{
	Name:  "cupti",
	Title: "CUPTI",
	Dir:   "backend/cupti",

	Headers: profile.Headers{
		Env:      "CUDA_HOME",
		Dirs:     []string{"extras/CUPTI/include", "include", "targets/*-linux/include"},
		Version:  "cupti_version.h",
		Identify: identify,

		Own: []string{"cupti_*.h", "Openacc/cupti_*.h", "Openmp/cupti_*.h"},
		Skip: map[string]string{
			"cupti_checkpoint.h":      "C++ only, and its cuptiCheckpoint functions are in another library",
			"cupti_pcsampling_util.h": "C++ only, and its CuptiUtil functions are in another library",
			"generated_*_meta.h":      "the parameters of traced calls belong to CUDA's ABI, not to CUPTI's",
		},
		// Some headers use bool or CUptiResult without declaring them, and one of
		// 12.6 to 12.9 includes C++'s <string>.
		Prelude: "#include <stdbool.h>\n#include <stddef.h>\n#include <cupti_result.h>",
		Empty:   []string{"string"},

		Constant:      regexp.MustCompile(`^CUPTI_`),
		SizeMacro:     regexp.MustCompile(`^(CUpti_\w+?)(?:_STRUCT_SIZE|Size)$`),
		Record:        regexp.MustCompile(`\bCUpti_Activity\w+`),
		Attributes:    regexp.MustCompile(`Attribute(Type)?$`),
		AttributeType: attributeType,
	},

	Status:  "CUptiResult",
	Kinds:   family("CUpti_ActivityKind", "CUPTI_ACTIVITY_KIND_"),
	Domains: family("CUpti_CallbackDomain", "CUPTI_CB_DOMAIN_"),
	Operations: map[string]profile.Family{
		"driver_api":  family("CUpti_driver_api_trace_cbid", "CUPTI_DRIVER_TRACE_CBID_"),
		"runtime_api": family("CUpti_runtime_api_trace_cbid", "CUPTI_RUNTIME_TRACE_CBID_"),
		"resource":    family("CUpti_CallbackIdResource", "CUPTI_CBID_RESOURCE_"),
		"synchronize": family("CUpti_CallbackIdSync", "CUPTI_CBID_SYNCHRONIZE_"),
		"nvtx":        family("CUpti_nvtx_api_trace_cbid", "CUPTI_CBID_NVTX_"),
		"state":       family("CUpti_CallbackIdState", "CUPTI_CBID_STATE_"),
	},

	Widener: regexp.MustCompile(`_FORCE_INT$`),
	Counter: regexp.MustCompile(`_+(SIZE|COUNT|MAX)$`),
	Padding: regexp.MustCompile(`^(pad|padding|reserved)\d*$`),
	Patches: patches,

	Naming: naming,
	Topics: []profile.Topic{
		{File: "result", Enums: regexp.MustCompile(`^CUptiResult$`)},
		{File: "driver_callbacks", Enums: regexp.MustCompile(`_driver_api_`)},
		{File: "runtime_callbacks", Enums: regexp.MustCompile(`_runtime_api_`)},
		{File: "callbacks", Enums: regexp.MustCompile(`Callback|_cbid$`)},
		{File: "activity_fields", Enums: regexp.MustCompile(`FieldIds$`)},
		{
			File:  "counters",
			Enums: regexp.MustCompile(`^CUpti_(Event|ReadEvent|Metric|DeviceAttribute|Profiler|P[Cm]Sampling|Sass)`),
		},
		{File: "activity", Enums: regexp.MustCompile(``)},
	},
	Docs: doc,

	Collector: collector,
}

func family(enum, prefix string) profile.Family {
	return profile.Family{Enum: enum, Prefix: prefix, None: "INVALID"}
}

// identify names a release by CUPTI's own version. CUDA_VERSION would not do:
// package managers mix CUPTI with the cuda.h of another release.
func identify(macros map[string]int64) (abi.Release, error) {
	version, ok := macros["CUPTI_API_VERSION"]
	if !ok {
		return abi.Release{}, errors.New("CUPTI_API_VERSION is not defined")
	}
	v := uint32(version)
	r := abi.Release{Version: v, MinVersion: v, MaxVersion: v}
	switch {
	case version < 18, version == 19: // 19 is set aside for 12.0
		return r, fmt.Errorf("%w: CUPTI_API_VERSION is %d, and support starts with CUDA 12.1",
			profile.ErrTooOld, version)
	case version == 18:
		r.Name = "12.1"
	case version <= 26:
		r.Name = fmt.Sprintf("12.%d", v-18)
	case version <= 28:
		r.Name, r.MinVersion, r.MaxVersion = "12.9", 27, 28
	case version >= 13_00_00 && version <= 99_99_99: // major, minor, update
		r.Name = fmt.Sprintf("%d.%d", v/10000, v/100%100)
		r.MinVersion = v - v%100
		r.MaxVersion = r.MinVersion + 99
	default:
		return r, fmt.Errorf("CUPTI_API_VERSION %d follows no known numbering", version)
	}
	return r, nil
}

var valueType = regexp.MustCompile(
	`(?i)\bvalue (?:is|should be) (?:an? |of type )?(?:\\ref )?(u?int\d+_t|size_t|CUpti_\w+|null terminated)`)

// attributeType reads an attribute's type from its comment, the only place that has it.
func attributeType(comment string) string {
	m := valueType.FindStringSubmatch(comment)
	switch {
	case m == nil:
		return ""
	case strings.HasPrefix(m[1], "null"):
		return "[]char"
	default:
		return m[1]
	}
}
