//go:build cupti && linux && cgo

// The callbacks that have no entry and exit, as events and as notifications.

#include "calls.h"

static void describe_resource(uint32_t state, struct instant *instant, const void *data) {
	void *context = FIELD(void *, data, CUpti_ResourceData_context);
	const void *resource = FIELD(void *, data, CUpti_ResourceData_resourceDescriptor);
	uint32_t object = 0, result = CUPTI_SUCCESS;
	switch (instant->call.id) {
	case CUPTI_CBID_RESOURCE_MODULE_LOADED:
	case CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING:
		result = c->cuptiGetContextId(context, &instant->call.value);
		object = FIELD(uint32_t, resource, CUpti_ModuleResourceData_moduleId);
		instant->bytes = FIELD(size_t, resource, CUpti_ModuleResourceData_cubinSize);
		break;
	case CUPTI_CBID_RESOURCE_GRAPH_CREATED:
	case CUPTI_CBID_RESOURCE_GRAPH_DESTROY_STARTING:
		result = c->cuptiGetGraphId(FIELD(void *, resource, CUpti_GraphData_graph), &object);
		break;
	case CUPTI_CBID_RESOURCE_GRAPHEXEC_CREATED:
		if (c->cuptiGetGraphExecId)
			result = c->cuptiGetGraphExecId(FIELD(void *, resource, CUpti_GraphData_graphExec), &object);
		break;
	}
	instant->object = object;
	static _Atomic uint32_t told; // the state of the last recording that got this notice
	if (result != CUPTI_SUCCESS && atomic_exchange(&told, state) != state)
		gpuprof_cupti_notice(NOTICE_DETAIL_LOST, "Asking CUPTI for an id", result,
		                     "some events of modules or graphs lack their context or graph");
}

void gpuprof_cupti_report_instant(uint32_t state, uint32_t domain, uint32_t id, uint32_t actions, const void *data,
                                  const char *text) {
	struct instant instant = {.call = new_call(this_caller(), domain, id)};
	if (actions & DO_RECORD) {
		if (domain == CUPTI_CB_DOMAIN_RESOURCE)
			describe_resource(state, &instant, data);
		if (!PUT(state, RECORD_INSTANT, SPARE_CALL, {&instant, sizeof instant}))
			atomic_fetch_add(&c->lost[LOSS_CALLBACKS + domain], 1);
	}
	if (actions & DO_NOTIFY)
		notify(&instant.call, text);
}
