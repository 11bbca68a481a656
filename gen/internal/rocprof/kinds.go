package rocprof

import (
	"regexp"
	"strings"

	"github.com/gpuprof/gpuprof/gen/internal/profile"
)

// operations gives the operations of each buffer and callback kind, named as
// rocprofiler_query_*_tracing_kind_operation_name names them.
var operations = func() map[string]profile.Family {
	all := map[string]profile.Family{
		"ompt": {Enum: "rocprofiler_ompt_operation_t", Prefix: "ROCPROFILER_OMPT_ID_", None: "NONE", Stem: "omp_"},
	}
	// The functions of a table go by their own names: hipMalloc.
	for kind := range functionTables {
		all[kind] = profile.Family{
			Enum: "rocprofiler_" + kind + "_id_t", Prefix: "ROCPROFILER_" + strings.ToUpper(kind) + "_ID_",
			None: "NONE",
		}
	}
	for _, kind := range []string{"hip_compiler_api", "hip_runtime_api", "rocdecode_api"} {
		all[kind+"_ext"] = all[kind]
	}
	// The operations of an event keep its name: MEMORY_COPY_HOST_TO_DEVICE. KFD's keep their whole enumerator.
	for _, kind := range events {
		f := profile.Family{
			Enum: "rocprofiler_" + kind + "_operation_t", Prefix: "ROCPROFILER_", None: strings.ToUpper(kind) + "_NONE",
		}
		if strings.HasPrefix(kind, "kfd_") {
			f.Stem = f.Prefix
		}
		all[kind] = f
	}
	return all
}()

// functionTables has the kinds that trace a table of functions, and what their Go names begin with.
var functionTables = map[string]string{
	"hip_compiler_api":      "HIPCompiler",
	"hip_runtime_api":       "HIPRuntime",
	"hsa_amd_ext_api":       "HSAAMDExt",
	"hsa_core_api":          "HSACore",
	"hsa_finalize_ext_api":  "HSAFinalizeExt",
	"hsa_image_ext_api":     "HSAImageExt",
	"marker_control_api":    "MarkerControl",
	"marker_core_api":       "MarkerCore",
	"marker_core_range_api": "MarkerCoreRange",
	"marker_name_api":       "MarkerName",
	"rccl_api":              "RCCL",
	"rocdecode_api":         "ROCDecode",
	"rocjpeg_api":           "ROCJPEG",
}

// events are the other kinds that have operations.
var events = []string{
	"code_object", "hip_stream", "kernel_dispatch", "memory_allocation", "memory_copy", "page_migration",
	"runtime_initialization", "scratch_memory",
	"kfd_event_dropped_events", "kfd_event_page_fault", "kfd_event_page_migrate", "kfd_event_queue",
	"kfd_event_unmap_from_gpu", "kfd_page_fault", "kfd_page_migrate", "kfd_queue",
}

// table matches the part of a kind's name that tells one of a library's tables
// of functions from the others. They share a record.
var table = regexp.MustCompile(`^(hip|hsa|marker)_\w+_api`)

func record(kind string) string {
	return "rocprofiler_buffer_tracing_" + table.ReplaceAllString(kind, "${1}_api") + "_record_t"
}

var codeObjectPayloads = map[string]string{
	"CODE_OBJECT_LOAD": "rocprofiler_callback_tracing_code_object_load_data_t",
	"CODE_OBJECT_DEVICE_KERNEL_SYMBOL_REGISTER": "rocprofiler_callback_tracing_code_object_" +
		"kernel_symbol_register_data_t",
	"CODE_OBJECT_HOST_KERNEL_SYMBOL_REGISTER": "rocprofiler_callback_tracing_code_object_" +
		"host_kernel_symbol_register_data_t",
}

func payload(kind, operation string) string {
	if operation != "" {
		return codeObjectPayloads[operation]
	}
	return "rocprofiler_callback_tracing_" + table.ReplaceAllString(kind, "${1}_api") + "_data_t"
}
