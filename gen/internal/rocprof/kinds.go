package rocprof

import (
	"regexp"
	"strings"

	"github.com/gpuprof/gpuprof/gen/internal/profile"
)

// operations gives the operations of each buffer and callback kind, named as
// rocprofiler_query_*_tracing_kind_operation_name names them.
var operations = map[string]profile.Family{
	"hip_compiler_api":      api("hip_compiler"),
	"hip_compiler_api_ext":  api("hip_compiler"),
	"hip_runtime_api":       api("hip_runtime"),
	"hip_runtime_api_ext":   api("hip_runtime"),
	"hsa_amd_ext_api":       api("hsa_amd_ext"),
	"hsa_core_api":          api("hsa_core"),
	"hsa_finalize_ext_api":  api("hsa_finalize_ext"),
	"hsa_image_ext_api":     api("hsa_image_ext"),
	"marker_control_api":    api("marker_control"),
	"marker_core_api":       api("marker_core"),
	"marker_core_range_api": api("marker_core_range"),
	"marker_name_api":       api("marker_name"),
	"rccl_api":              api("rccl"),
	"rocdecode_api":         api("rocdecode"),
	"rocdecode_api_ext":     api("rocdecode"),
	"rocjpeg_api":           api("rocjpeg"),

	"ompt": {Enum: "rocprofiler_ompt_operation_t", Prefix: "ROCPROFILER_OMPT_ID_", None: "NONE", Stem: "omp_"},

	"code_object":            event("code_object"),
	"hip_stream":             event("hip_stream"),
	"kernel_dispatch":        event("kernel_dispatch"),
	"memory_allocation":      event("memory_allocation"),
	"memory_copy":            event("memory_copy"),
	"page_migration":         event("page_migration"),
	"runtime_initialization": event("runtime_initialization"),
	"scratch_memory":         event("scratch_memory"),

	"kfd_event_dropped_events": kfd("kfd_event_dropped_events"),
	"kfd_event_page_fault":     kfd("kfd_event_page_fault"),
	"kfd_event_page_migrate":   kfd("kfd_event_page_migrate"),
	"kfd_event_queue":          kfd("kfd_event_queue"),
	"kfd_event_unmap_from_gpu": kfd("kfd_event_unmap_from_gpu"),
	"kfd_page_fault":           kfd("kfd_page_fault"),
	"kfd_page_migrate":         kfd("kfd_page_migrate"),
	"kfd_queue":                kfd("kfd_queue"),
}

// api is a table of functions, which go by their own names: hipMalloc.
func api(table string) profile.Family {
	return profile.Family{
		Enum:   "rocprofiler_" + table + "_api_id_t",
		Prefix: "ROCPROFILER_" + strings.ToUpper(table) + "_API_ID_",
		None:   "NONE",
	}
}

// event is a kind whose operations keep its name: MEMORY_COPY_HOST_TO_DEVICE.
func event(kind string) profile.Family {
	return profile.Family{
		Enum: "rocprofiler_" + kind + "_operation_t", Prefix: "ROCPROFILER_", None: strings.ToUpper(kind) + "_NONE",
	}
}

// kfd is a kind whose operations keep their whole enumerator.
func kfd(kind string) profile.Family {
	f := event(kind)
	f.Stem = f.Prefix
	return f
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
