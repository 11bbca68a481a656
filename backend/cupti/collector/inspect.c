//go:build cupti && linux && cgo

// The driver's calls whose arguments tell something about later work.

#include "activity.h"
#include "inspect.h"

// The start of CUgraphNodeParams.
struct node_parameters {
	int32_t type, reserved[3];
	void *of_kernel;
};

static void inspect_node(uint32_t state, const struct node_parameters *p) {
	enum { KERNEL_NODE = 0 };
	if (p && p->type == KERNEL_NODE)
		gpuprof_cupti_expect_node(state, &p->of_kernel);
}

void gpuprof_cupti_inspect_entry(uint32_t state, uint32_t actions, const void *data) {
	const void *const *arguments = FIELD(void *, data, CUpti_CallbackData_functionParams);
	switch (actions & DO_INSPECT) {
	case INSPECT_FLAGS:
		gpuprof_cupti_inspect_instantiation((uintptr_t)arguments[2]);
		break;
	case INSPECT_FLAGS_IN_STRUCT:
		if (arguments[2]) // the struct begins with the flags
			gpuprof_cupti_inspect_instantiation(*(const uint64_t *)arguments[2]);
		break;
	case INSPECT_KERNEL_NODE:
		gpuprof_cupti_expect_node(state, arguments[4]);
		break;
	case INSPECT_NODE:
		inspect_node(state, arguments[4]);
		break;
	case INSPECT_NODE_V2:
		inspect_node(state, arguments[5]);
		break;
	case INSPECT_CHANGE:
		gpuprof_cupti_invalidate_nodes(state);
		break;
	}
}

void gpuprof_cupti_inspect_exit(uint32_t actions, const void *data) {
	gpuprof_cupti_expect_no_node();
	if ((actions & DO_INSPECT) == INSPECT_UNIFIED_MEMORY &&
	    *FIELD(uint32_t *, data, CUpti_CallbackData_functionReturnValue) == 0) {
		gpuprof_cupti_note_unified_memory();
		gpuprof_cupti_trace_migrations();
	}
}
