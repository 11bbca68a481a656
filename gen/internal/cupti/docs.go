package cupti

import "strings"

// doc returns the sentence that follows an enum's Go name, or "" if none is written.
func doc(enum string) string {
	if record, ok := strings.CutSuffix(enum, "FieldIds"); ok {
		return "selects a field for a user-defined " + strings.TrimPrefix(record, "CUpti_Activity") + " record."
	}
	return docs[enum]
}

var docs = map[string]string{
	"CUptiResult": "is the status that a CUPTI function returns. Success is one of its values, so it is not an error.",

	"CUpti_ApiCallbackSite":        "tells whether a callback comes before or after the traced call.",
	"CUpti_CallbackDomain":         "is a group of callbacks with its own range of ids.",
	"CUpti_CallbackIdResource":     "identifies a step in the life of a context, stream, module or graph.",
	"CUpti_CallbackIdState":        "identifies a notice from CUPTI about its own health.",
	"CUpti_CallbackIdSync":         "identifies a finished wait for a stream or a context.",
	"CUpti_driver_api_trace_cbid":  "identifies a function of the CUDA driver, in callbacks and in records.",
	"CUpti_nvtx_api_trace_cbid":    "identifies an NVTX function in callbacks.",
	"CUpti_runtime_api_trace_cbid": "identifies a function of the CUDA runtime, in callbacks and in records.",

	"CUpti_ActivityAttribute":       "selects a setting of the activity API.",
	"CUpti_ActivityComputeApiKind":  "tells whether a context uses CUDA directly or through MPS.",
	"CUpti_ActivityEnvironmentKind": "tells which sensors an environment record reports.",
	"CUpti_ActivityFlag": "is a bit or a mask in a record's flags. " +
		"Its meaning depends on the kind of record.",
	"CUpti_ActivityInstructionClass": "groups machine instructions by what they do.",
	"CUpti_ActivityJitEntryType":     "tells what a just-in-time compilation translated.",
	"CUpti_ActivityJitOperationType": "tells whether the driver compiled code or used its cache.",
	"CUpti_ActivityKind": "is a kind of buffered record, and the unit in which " +
		"recording is turned on.",
	"CUpti_ActivityLaunchType": "tells ordinary kernel launches from cooperative and " +
		"other special ones.",
	"CUpti_ActivityMemcpyKind": "is the direction of a copy, among host (H), device (D), " +
		"array (A) and peer (P).",
	"CUpti_ActivityMemoryKind":                   "is the sort of memory that an operation touches.",
	"CUpti_ActivityMemoryOperationType":          "tells an allocation from a release.",
	"CUpti_ActivityMemoryPoolOperationType":      "tells what happened to a memory pool.",
	"CUpti_ActivityMemoryPoolType":               "tells whether a memory pool is the process's own.",
	"CUpti_ActivityObjectKind":                   "tells what a record's object id refers to.",
	"CUpti_ActivityOverheadKind":                 "is a cause of time spent in CUPTI or the driver.",
	"CUpti_ActivityPCSamplingPeriod":             "is a preset interval for PC sampling through the activity API.",
	"CUpti_ActivityPCSamplingStallReason":        "tells why a warp sampled through the activity API was waiting.",
	"CUpti_ActivityPartitionedGlobalCacheConfig": "tells whether a kernel uses partitioned caching of global memory.",
	"CUpti_ActivityPreemptionKind":               "tells whether a preempted block was saved or restored.",
	"CUpti_ActivityStreamFlag":                   "tells how a stream was created.",
	"CUpti_ActivitySynchronizationType":          "tells what a synchronization waited for.",
	"CUpti_ActivityThreadIdType":                 "chooses between pthread ids and the system's thread ids in records.",
	"CUpti_ActivityUnifiedMemoryAccessType":      "is the sort of access behind a unified-memory page fault.",
	"CUpti_ActivityUnifiedMemoryCounterKind":     "is a sort of unified-memory event.",
	"CUpti_ActivityUnifiedMemoryCounterScope":    "tells which devices a unified-memory counter covers.",
	"CUpti_ActivityUnifiedMemoryMigrationCause":  "tells why unified-memory pages moved.",
	"CUpti_ActivityUnifiedMemoryRemoteMapCause":  "tells why unified-memory pages were mapped from afar and not moved.",
	"CUpti_ChannelType":                          "is the sort of hardware channel that carried a piece of work.",
	"CUpti_ComputeEngineCtxSwitchOperationType":  "tells whether a context gained or lost the compute engine.",
	"CUpti_ConfidentialComputeRotationEventType": "is a step in changing the keys of confidential computing.",
	"CUpti_ContextCigMode":                       "tells whether a context runs inside a graphics context.",
	"CUpti_DevType":                              "is the sort of device at one end of an NVLink.",
	"CUpti_DeviceGraphLaunchMode":                "tells how device code launched a graph.",
	"CUpti_DeviceVirtualizationMode":             "tells how a GPU is presented to a virtual machine, if at all.",
	"CUpti_EnvironmentClocksThrottleReason":      "is a bit that tells why a GPU lowered its clocks.",
	"CUpti_ExternalCorrelationKind":              "selects one of the stacks of ids that a client can attach to calls.",
	"CUpti_FuncShmemLimitConfig": "tells whether a kernel asked for more than the default " +
		"shared memory.",
	"CUpti_LinkFlag":             "is a bit that tells what an NVLink can do.",
	"CUpti_NvtxExtPayloadType":   "tells what a registered NVTX payload description defines.",
	"CUpti_OpenAccConstructKind": "is the OpenACC directive behind an event.",
	"CUpti_OpenAccEventKind":     "is a sort of event in an OpenACC runtime.",
	"CUpti_OpenMpEventKind":      "is a sort of event in an OpenMP runtime.",
	"CUpti_PcieDeviceType":       "tells a GPU from a bridge in the PCIe topology.",
	"CUpti_PcieGen":              "is a generation of PCIe.",

	"CUpti_DeviceAttribute":            "selects a property of a device in the legacy event API.",
	"CUpti_DeviceAttributeDeviceClass": "is a device's product line, as the legacy event API gives it.",
	"CUpti_EventAttribute":             "selects a property of a legacy event.",
	"CUpti_EventCategory":              "groups legacy events by what they count.",
	"CUpti_EventCollectionMethod":      "tells how the events of a legacy domain are counted.",
	"CUpti_EventCollectionMode":        "tells whether legacy events are counted all the time or per kernel.",
	"CUpti_EventDomainAttribute":       "selects a property of a domain of legacy events.",
	"CUpti_EventGroupAttribute":        "selects a property of a group of legacy events.",
	"CUpti_EventProfilingScope":        "tells whether a legacy event is counted per context or per device.",
	"CUpti_MetricAttribute":            "selects a property of a legacy metric.",
	"CUpti_MetricCategory":             "groups legacy metrics by what they measure.",
	"CUpti_MetricCollectionScope":      "tells whether a metric is collected per context or per device.",
	"CUpti_MetricEvaluationMode": "is a bit that tells whether a legacy metric is computed per " +
		"instance or in total.",
	"CUpti_MetricPropertyDeviceClass": "is a device's product line, as an input to a legacy metric.",
	"CUpti_MetricPropertyID":          "identifies an input to a legacy metric that is not an event.",
	"CUpti_MetricType":                "tells whether a metric is a counter, a ratio or a throughput.",
	"CUpti_MetricValueKind": "tells how to read the value of a legacy metric or of a " +
		"marker's payload.",
	"CUpti_MetricValueUtilizationLevel":          "is a named point on the utilization scale of 0 to 10.",
	"CUpti_PCSamplingCollectionMode":             "tells whether PC sampling lets kernels overlap.",
	"CUpti_PCSamplingConfigurationAttributeType": "selects a setting of PC sampling.",
	"CUpti_PCSamplingOutputDataFormat":           "is the form in which PC samples are delivered.",
	"CUpti_PmSampling_DecodeStopReason":          "tells why decoding of counter samples ended.",
	"CUpti_PmSampling_HardwareBuffer_AppendMode": "tells which counter samples survive when the hardware's " +
		"buffer is full.",
	"CUpti_PmSampling_TriggerMode": "tells whether the interval between counter samples is in " +
		"cycles or in time.",
	"CUpti_ProfilerRange":                 "tells whether each kernel is a range or the client marks them.",
	"CUpti_ProfilerReplayMode":            "tells who repeats the work when counters need several passes.",
	"CUpti_ProfilerType":                  "tells the host API which collector it prepares for.",
	"CUpti_Profiler_API":                  "names the profiling API whose support is asked about.",
	"CUpti_Profiler_Support_Level":        "tells whether some aspect of a system allows profiling.",
	"CUpti_ReadEventFlags":                "holds options for reading legacy events.",
	"CUpti_SassMetrics_OutputGranularity": "is the hardware unit by which per-instruction metrics are reported.",
}
