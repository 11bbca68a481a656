package rocprof

func doc(enum string) string { return docs[enum] }

// docs holds the sentence that follows each exported enum's Go name.
var docs = map[string]string{
	"rocprofiler_status_t": "is the status that a rocprofiler-sdk function returns. " +
		"Success is one of its values, so it is not an error.",

	"rocprofiler_agent_type_t": "tells a CPU from a GPU.",
	"rocprofiler_buffer_category_t": "says which service wrote a buffered record, " +
		"and so which enum its kind is from.",
	"rocprofiler_buffer_policy_t":       "says what happens to a record when its buffer is full.",
	"rocprofiler_buffer_tracing_kind_t": "is a kind of buffered trace record, with its own range of operations.",
	"rocprofiler_callback_phase_t": "tells whether a callback comes at the start or the end of " +
		"what it reports.",
	"rocprofiler_callback_tracing_kind_t":    "is a group of callbacks with its own range of operations.",
	"rocprofiler_code_object_storage_type_t": "says whether a code object was loaded from a file or from memory.",
	"rocprofiler_scratch_alloc_flag_t":       "is a bit that describes an allocation of scratch memory.",

	"rocprofiler_hip_compiler_api_id_t": "identifies a HIP function that compiled code calls to register or " +
		"launch a kernel.",
	"rocprofiler_hip_runtime_api_id_t": "identifies a function of the HIP runtime. " +
		"A library built with an older HIP lacks the last ones.",
	"rocprofiler_hsa_amd_ext_api_id_t": "identifies a function of AMD's extension to HSA. " +
		"A library built with an older HSA lacks the last ones.",
	"rocprofiler_hsa_core_api_id_t":         "identifies a function of the HSA runtime.",
	"rocprofiler_hsa_finalize_ext_api_id_t": "identifies a function of HSA's finalizer extension.",
	"rocprofiler_hsa_image_ext_api_id_t":    "identifies a function of HSA's image extension.",
	"rocprofiler_marker_control_api_id_t":   "identifies a ROCTx function that pauses or resumes profiling.",
	"rocprofiler_marker_core_api_id_t": "identifies a ROCTx function that sets a mark, " +
		"or starts or ends a range.",
	"rocprofiler_marker_core_range_api_id_t": "identifies a ROCTx mark or range, where a range is one operation " +
		"from start to end.",
	"rocprofiler_marker_name_api_id_t": "identifies a ROCTx function that names a thread, a device or a stream.",
	"rocprofiler_ompt_operation_t":     "identifies an event of the OpenMP tools interface.",
	"rocprofiler_rccl_api_id_t":        "identifies a function of RCCL, the collective communication library.",
	"rocprofiler_rocdecode_api_id_t":   "identifies a function of rocDecode, the video decoder.",
	"rocprofiler_rocjpeg_api_id_t":     "identifies a function of rocJPEG, the image decoder.",

	"rocprofiler_code_object_operation_t": "tells the loading of a code object from the registration of " +
		"one of its kernels.",
	"rocprofiler_hip_stream_operation_t":      "identifies a step in the life of a HIP stream.",
	"rocprofiler_kernel_dispatch_operation_t": "tells the queueing of a kernel from its completion.",
	"rocprofiler_memory_allocation_operation_t": "says whether memory was allocated or freed, " +
		"and through which interface.",
	"rocprofiler_memory_copy_operation_t": "is the direction of a copy.",
	"rocprofiler_page_migration_operation_t": "identifies an event of the kernel driver. " +
		"Later releases have the KFD kinds instead.",
	"rocprofiler_runtime_initialization_operation_t": "names the runtime that has started.",
	"rocprofiler_scratch_memory_operation_t":         "says what happened to a queue's scratch memory.",

	"rocprofiler_kfd_event_dropped_events_operation_t": "is the one operation of the kernel driver's report that " +
		"it lost events.",
	"rocprofiler_kfd_event_page_fault_operation_t":     "identifies the start or the end of a page fault.",
	"rocprofiler_kfd_event_page_migrate_operation_t":   "gives the cause of a migration that starts, or marks its end.",
	"rocprofiler_kfd_event_queue_operation_t":          "gives the cause of a queue's eviction, or marks its return.",
	"rocprofiler_kfd_event_unmap_from_gpu_operation_t": "says why memory was unmapped from a GPU.",
	"rocprofiler_kfd_page_fault_operation_t": "gives the access that caused a whole page fault, " +
		"and how it was resolved.",
	"rocprofiler_kfd_page_migrate_operation_t": "gives the cause of a whole migration.",
	"rocprofiler_kfd_queue_operation_t":        "says why a queue spent some time evicted.",

	"rocprofiler_counter_flag_t": "modifies a call that samples or defines counters.",
	"rocprofiler_counter_record_kind_t": "tells a counter's value from the header of a " +
		"dispatch's values.",
	"rocprofiler_pc_sampling_instruction_not_issued_reason_t": "says why a sampled wave issued no instruction.",
	"rocprofiler_pc_sampling_instruction_type_t":              "is the class of a sampled instruction.",
	"rocprofiler_pc_sampling_method_t": "says whether the hardware or a trap from the host " +
		"takes samples.",
	"rocprofiler_pc_sampling_record_kind_t":     "says which struct holds a PC sample.",
	"rocprofiler_pc_sampling_unit_t":            "is the unit of the interval between PC samples.",
	"rocprofiler_thread_trace_control_flags_t":  "is a tool's answer to whether a dispatch gets a thread trace.",
	"rocprofiler_thread_trace_parameter_type_t": "selects a setting of thread trace.",
}
