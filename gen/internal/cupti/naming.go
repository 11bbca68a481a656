package cupti

import (
	"regexp"

	"github.com/gpuprof/gpuprof/gen/internal/profile"
)

// naming decides exported names, which are promised for good: an entry may be
// added only if it renames nothing. Generation checks that.
var naming = profile.Naming{
	Prefix: regexp.MustCompile(`^(CUPTI_|CUpti_?|cupti)`),
	Words: profile.Words(`
		API ARGB BW CBL CDP CIG CMP CPU CRC CUDA CUPTI DP ECC FP GPU HES HP HW ID IPC IR JIT MIG MPS NPU NUMA
		NVLink NVSwitch NVTX NVVM OpenACC OpenMP P2P PC PCIe PM PTX SASS SLI SM SMSP SP SW TC TPC TPCs UM UUID UVM WSL
		AtoA AtoD AtoH DtoA DtoD DtoH HtoA HtoD HtoH PtoP
		CBID CommandList ID:IDS CUDevice GeForce GraphExec GraphNode OptIn SysClk`),
	Exact: map[string]string{
		"CUpti_driver_api_trace_cbid":  "DriverCallbackID",
		"CUpti_runtime_api_trace_cbid": "RuntimeCallbackID",
		"CUpti_nvtx_api_trace_cbid":    "NVTXCallbackID",
		"CUpti_CallbackIdResource":     "ResourceCallbackID",
		"CUpti_CallbackIdSync":         "SynchronizeCallbackID",
		"CUpti_CallbackIdState":        "StateCallbackID",

		"CUpti_OpenAccConstructKind": "OpenACCConstructKind",
		"CUpti_OpenAccEventKind":     "OpenACCEventKind",
		"CUpti_OpenMpEventKind":      "OpenMPEventKind",
		// The usual name is that of CUPTI_METRIC_PROPERTY_DEVICE_CLASS.
		"CUpti_MetricPropertyDeviceClass": "MetricDeviceClass",

		// Without their enum's name these would say too little.
		"CUPTI_Range_INVALID":     "ProfilerRangeInvalid",
		"CUPTI_AutoRange":         "ProfilerRangeAuto",
		"CUPTI_UserRange":         "ProfilerRangeUser",
		"CUPTI_Replay_INVALID":    "ProfilerReplayInvalid",
		"CUPTI_ApplicationReplay": "ProfilerReplayApplication",
		"CUPTI_KernelReplay":      "ProfilerReplayKernel",
		"CUPTI_UserReplay":        "ProfilerReplayUser",

		"CUPTI_PROFILER_RANGE_PROFILING": "ProfilerAPIRangeProfiling",
		"CUPTI_PROFILER_PC_SAMPLING":     "ProfilerAPIPCSampling",
		"CUPTI_PROFILER_PM_SAMPLING":     "ProfilerAPIPMSampling",
		"CUPTI_PROFILER_SASS_METRICS":    "ProfilerAPISASSMetrics",

		"CUcontext":   "cuContext",
		"CUstream":    "cuStream",
		"CUgraph":     "cuGraph",
		"CUgraphExec": "cuGraphExec",
		"CUgraphNode": "cuGraphNode",
	},
	Stems: []profile.Stem{
		{C: "CUPTI_CB_DOMAIN_", Go: "CallbackDomain"},
		{C: "CUPTI_DRIVER_TRACE_CBID_", Go: "DriverCallback"},
		{C: "CUPTI_RUNTIME_TRACE_CBID_", Go: "RuntimeCallback"},
		{C: "CUPTI_CBID_NVTX_", Go: "NVTXCallback"},
		{C: "CUPTI_CBID_RESOURCE_", Go: "ResourceCallback"},
		{C: "CUPTI_CBID_SYNCHRONIZE_", Go: "SynchronizeCallback"},
		{C: "CUPTI_CBID_STATE_", Go: "StateCallback"},
	},
}
