package cupti

import "github.com/gpuprof/gpuprof/gen/internal/profile"

// patches corrects the rules where CUPTI's headers mislead them.
var patches = []profile.Patch{
	{
		Why:        "it stays last, so each new profiler API takes its number",
		Enumerator: "CUPTI_PROFILER_UNKNOWN", Sentinel: true,
	},
	{
		Why:        "the longest period is a real setting",
		Enumerator: "CUPTI_ACTIVITY_PC_SAMPLING_PERIOD_MAX", Ordinary: true,
	},
	{
		Why:        "full utilization is a real level",
		Enumerator: "CUPTI_METRIC_VALUE_UTILIZATION_MAX", Ordinary: true,
	},

	{
		Why:        "12.4 to 13.0 have the second record but still name the first",
		Enumerator: "CUPTI_ACTIVITY_KIND_JIT", Instead: "CUpti_ActivityJit", Record: "CUpti_ActivityJit2",
	},

	{
		Why:        "the comment names no type for this count",
		Enumerator: "CUPTI_ACTIVITY_ATTR_PROFILING_SEMAPHORE_POOL_SIZE", Attribute: "uint64",
	},
	{
		Why:        "the comment gives no width for this flag",
		Enumerator: "CUPTI_EVENT_GROUP_ATTR_PROFILE_ALL_DOMAIN_INSTANCES", Attribute: "int32",
	},
	{
		Why:        "the comment names no type for the user's pointer",
		Enumerator: "CUPTI_EVENT_GROUP_ATTR_USER_DATA", Attribute: "*void",
	},
	{
		Why:        "the value is an array of event ids",
		Enumerator: "CUPTI_EVENT_GROUP_ATTR_EVENTS", Attribute: "[]uint32",
	},
	{
		Why:        "the comment gives the scope's width, not its enum",
		Enumerator: "CUPTI_EVENT_GROUP_ATTR_PROFILING_SCOPE", Attribute: "uint32:CUpti_EventProfilingScope",
	},
	{
		Why:        "the comment gives the type of the count, not of the stall-reason indexes",
		Enumerator: "CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_STALL_REASON", Attribute: "[]uint32",
	},
	{
		Why:        "the comment words the buffer's type differently",
		Enumerator: "CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SAMPLING_DATA_BUFFER", Attribute: "*void",
	},
}
