//go:build rocm && linux && cgo

// The SDK's lists, which it hands to a C function.

#include <sys/stat.h>

#include "collector_state.h"

static struct collector *const c = &gpuprof_rocprof;

struct list {
	void *items;
	size_t count, room;
};

// Agents and counters both come as words, after one argument that is not needed.
static uint32_t collect(uint64_t unused, const void *items, size_t count, struct list *list) {
	(void)unused;
	list->count = count < list->room ? count : list->room;
	if (list->count)
		memcpy(list->items, items, list->count * sizeof(uint64_t));
	return ROCPROFILER_STATUS_SUCCESS;
}

int gpuprof_rocprof_agents(const void **agents, uint64_t least_size) {
	struct list list = {agents, 0, ROC_AGENTS};
	c->rocprofiler_query_available_agents(ROCPROFILER_AGENT_INFO_VERSION_0, (void *)collect, least_size, &list);
	return list.count;
}

int gpuprof_rocprof_counters(uint64_t agent, uint64_t *counters) {
	struct list list = {counters, 0, ROC_COUNTERS};
	c->rocprofiler_iterate_agent_supported_counters(agent, (void *)collect, &list);
	return list.count;
}

// This asks through libc, as the SDK does.
bool gpuprof_rocprof_has_topology(void) { return stat("/sys/class/kfd/kfd/topology/nodes", &(struct stat){0}) == 0; }
