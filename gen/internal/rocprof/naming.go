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
	name := func(kind, stem string) {
		n.Exact[operations[kind].Enum] = stem + "Operation"
		n.Stems = append(n.Stems, profile.Stem{C: operations[kind].Prefix, Go: stem})
	}
	name("ompt", "OMPT")
	for kind, stem := range functionTables { // No prefix begins another, so their order does not matter.
		name(kind, stem)
	}
	return n
}()
