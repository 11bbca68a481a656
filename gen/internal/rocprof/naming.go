package rocprof

import (
	"regexp"

	"github.com/gpuprof/gpuprof/gen/internal/profile"
)

// exported lists the enums that get a Go type. Each is promised for good, so
// beyond operations a new release exports nothing until it is named here.
var exported = regexp.MustCompile(`^rocprofiler_(` +
	`status|\w+_api_id|\w+_operation|` +
	`(buffer|callback)_tracing_kind|buffer_category|buffer_policy|callback_phase|` +
	`agent_type|code_object_storage_type|scratch_alloc_flag|` +
	`counter_(flag|record_kind)|` +
	`pc_sampling_(method|unit|record_kind|instruction_type|instruction_not_issued_reason)|` +
	`thread_trace_(parameter_type|control_flags)` +
	`)_t$`)

// naming decides exported names, which are promised for good: an entry may be
// added only if it renames nothing. Generation checks that.
var naming = func() profile.Naming {
	n := profile.Naming{
		Prefix: regexp.MustCompile(`^(ROCPROFILER_|rocprofiler_)|_t$`),
		Words: profile.Words(`
			ABI ALU AMD API AQL AST ATT CPU CRIU CU GPU HIP HSA HW ID KFD LDS MMU OMPT PC RCCL SIMD SVM TTM VALU VMem
			ROCDecode ROCJPEG UserPtr PageFault`),
		Exact: map[string]string{},
	}
	// ROCPROFILER_HIP_RUNTIME_API_ID_hipMalloc is HIPRuntimeHipMalloc, of type HIPRuntimeOperation.
	for _, api := range []struct{ kind, name string }{
		{"hip_compiler_api", "HIPCompiler"},
		{"hip_runtime_api", "HIPRuntime"},
		{"hsa_amd_ext_api", "HSAAMDExt"},
		{"hsa_core_api", "HSACore"},
		{"hsa_finalize_ext_api", "HSAFinalizeExt"},
		{"hsa_image_ext_api", "HSAImageExt"},
		{"marker_control_api", "MarkerControl"},
		{"marker_core_api", "MarkerCore"},
		{"marker_core_range_api", "MarkerCoreRange"},
		{"marker_name_api", "MarkerName"},
		{"ompt", "OMPT"},
		{"rccl_api", "RCCL"},
		{"rocdecode_api", "ROCDecode"},
		{"rocjpeg_api", "ROCJPEG"},
	} {
		family := operations[api.kind]
		n.Exact[family.Enum] = api.name + "Operation"
		n.Stems = append(n.Stems, profile.Stem{C: family.Prefix, Go: api.name})
	}
	return n
}()
