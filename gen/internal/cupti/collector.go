package cupti

import "github.com/gpuprof/gpuprof/gen/internal/profile"

// collector lists what goes into backend/cupti/abi_gen.h. After a change, run
// "go generate ./...".
var collector = profile.Collector{
	Enums: []string{
		"CUptiResult",
		"CUpti_ApiCallbackSite",
		"CUpti_CallbackDomain",
		"CUpti_CallbackIdResource",
		"CUpti_CallbackIdState",
		"CUpti_ActivityFlag",
		"CUpti_ActivityThreadIdType",
	},
	Structs: []profile.CollectorStruct{
		{Name: "CUpti_CallbackData", Needs: []string{
			"callbackSite", "functionName", "functionReturnValue", "symbolName",
			"context", "contextUid", "correlationData", "correlationId",
		}},
		{Name: "CUpti_ResourceData", Needs: []string{"context", "resourceDescriptor"}},
		{Name: "CUpti_ModuleResourceData", Needs: []string{"moduleId", "cubinSize", "pCubin"}},
		{Name: "CUpti_GraphData"},
		{Name: "CUpti_SynchronizeData", Needs: []string{"context", "stream"}},
		{Name: "CUpti_NvtxData", Needs: []string{"functionName", "functionParams"}},
		{Name: "CUpti_StateData"},
	},
	Functions: []string{
		"cuptiGetVersion",
		"cuptiSubscribe",
		"cuptiUnsubscribe",
		"cuptiEnableCallback",
		"cuptiEnableDomain",
		"cuptiEnableAllDomains",
		"cuptiActivityRegisterCallbacks",
		"cuptiActivityRegisterTimestampCallback",
		"cuptiActivityEnable",
		"cuptiActivityDisable",
		"cuptiActivityFlushAll",
		"cuptiActivityGetNextRecord",
		"cuptiActivityGetNumDroppedRecords",
		"cuptiSetThreadIdType",
		"cuptiGetContextId",
		"cuptiGetDeviceId",
		"cuptiGetStreamIdEx",
		"cuptiGetGraphId",
		"cuptiGetGraphExecId",
	},
}
