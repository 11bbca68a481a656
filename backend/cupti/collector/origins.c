//go:build cupti && linux && cgo

// The records from which the decoder learns which code is behind a graph's node, a wait or an allocation.

#include "calls.h"
#include "inspect.h"
#include "nvtx.h"

// A graph can be captured between recordings, so a failure to get an id is reported at the end of the next one.
static _Atomic uint32_t unidentified;

void gpuprof_cupti_end_origins(void) {
	uint32_t result = atomic_exchange(&unidentified, CUPTI_SUCCESS);
	if (result != CUPTI_SUCCESS)
		gpuprof_cupti_notice(NOTICE_DETAIL_LOST, "cuptiGetGraphNodeId", result,
		                     "some of a graph's work lacks the code that captured it");
}

static void identify(void *node, uint64_t *id) {
	uint32_t result = c->cuptiGetGraphNodeId(node, id);
	if (result != CUPTI_SUCCESS && result != CUPTI_ERROR_INVALID_PARAMETER) // which says that there is no node
		unidentified = result;
}

static bool note_graph(uint32_t state, uint32_t id, const void *data) {
	const void *graph = FIELD(void *, data, CUpti_ResourceData_resourceDescriptor);
	struct node node = {.time = c->spool.now(), .thread = thread_id(), .what = id};
	if (id == CUPTI_CBID_RESOURCE_GRAPH_DESTROY_STARTING) {
		uint32_t graph_id = 0;
		c->cuptiGetGraphId(FIELD(void *, graph, CUpti_GraphData_graph), &graph_id);
		node.id = graph_id;
		return PUT(state, RECORD_NODE, SPARE_CALL, {&node, sizeof node});
	}
	identify(FIELD(void *, graph, CUpti_GraphData_node), &node.id);
	char origin[GPUPROF_ORIGIN_MAX];
	uint32_t size = 0;
	if (id != CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED)
		identify(FIELD(void *, graph, CUpti_GraphData_originalNode), &node.original);
	else if (c->spool.origin)
		size = c->spool.origin(origin, c->stacks || c->watching);
	if (!PUT(state, RECORD_NODE, SPARE_CALL, {&node, sizeof node}, {origin, size}))
		return false;
	if (id == CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED)
		gpuprof_cupti_name_node(state, node.id);
	return true;
}

void gpuprof_cupti_note_node(uint32_t state, uint32_t id, const void *data) {
	if (phase_of(state) == IDLE && !c->watching)
		return;
	if (id == CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED) {
		c->has_nodes = true;
		gpuprof_cupti_send_ranges(state);
	}
	if (!note_graph(state, id, data))
		atomic_fetch_add(&c->lost[LOSS_CALLBACKS + CUPTI_CB_DOMAIN_RESOURCE], 1);
}

HOT void gpuprof_cupti_note_origin(uint32_t state, uint32_t domain, uint32_t id, uint32_t actions, const void *data) {
	struct call call = new_call(this_caller(), domain, id);
	call.correlation = FIELD(uint32_t, data, CUpti_CallbackData_correlationId);
	call.value = gpuprof_cupti_stream_id(actions, data);
	c->waits++; // An allocation's record is finished at once, like those of work that was waited for.
	char origin[GPUPROF_ORIGIN_MAX];
	gpuprof_cupti_send_ranges(state);
	name_thread(&c->spool, state, RECORD_THREAD, call.thread, &gpuprof_cupti_caller.named, origin);
	uint32_t size = c->spool.origin ? c->spool.origin(origin, c->stacks) : 0;
	if (!PUT(state, RECORD_ORIGIN, SPARE_CALL, {&call, sizeof call}, {origin, size}))
		atomic_fetch_add(&c->lost[LOSS_CALLBACKS + CUPTI_CB_DOMAIN_DRIVER_API], 1);
}
