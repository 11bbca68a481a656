//go:build rocm && linux && cgo

// The set of counters that each GPU counts, and the totals of the SDK's records of them.

#include <stdlib.h>

#include "state.h"

static struct roc_failure create(const struct roc_counter_set *set, uint64_t *config) {
	*config = 0; // the SDK would take any other value for a configuration to add to
	if (c->rocprofiler_create_counter_config)
		TRY(rocprofiler_create_counter_config, set->agent, (void *)set->ids, set->count, config);
	else if (c->rocprofiler_create_profile_config)
		TRY(rocprofiler_create_profile_config, set->agent, (void *)set->ids, set->count, config);
	else
		return (struct roc_failure){"rocprofiler_create_counter_config", ROCPROFILER_STATUS_ERROR_NOT_IMPLEMENTED};
	return SUCCESS;
}

struct roc_failure gpuprof_rocprof_try_counters(const struct roc_counter_set *set) {
	uint64_t config;
	REQUIRE(create(set, &config));
	uint32_t (*destroy)(uint64_t) = c->rocprofiler_destroy_counter_config ?: c->rocprofiler_destroy_profile_config;
	if (destroy)
		destroy(config);
	return SUCCESS;
}

struct roc_failure gpuprof_rocprof_configure_sets(const struct roc_counter_set *sets, uint32_t count) {
	c->sets = malloc(count * sizeof *sets);
	if (!c->sets)
		return (struct roc_failure){"malloc", ROCPROFILER_STATUS_ERROR_OUT_OF_RESOURCES};
	memcpy(c->sets, sets, count * sizeof *sets);
	c->set_count = count;
	for (uint32_t i = 0; i < count; i++)
		REQUIRE(create(&c->sets[i], &c->sets[i].config));
	return SUCCESS;
}

const struct roc_counter_set *gpuprof_rocprof_set_of(uint64_t agent) {
	for (uint32_t i = 0; i < c->set_count; i++)
		if (c->sets[i].agent == agent)
			return &c->sets[i];
	return NULL;
}

// ROCm 7.2 puts an agent into the upper half of a counter's id. In the record of an expression that
// begins with a constant, that is not the agent that counted.
static bool same_counter(uint64_t a, uint64_t b) { return (uint32_t)a == (uint32_t)b; }

// gpuprof_rocprof_total folds each counter's dimensions into one value, and reports
// whether every counter had a record. The records may be of several agents.
bool gpuprof_rocprof_total(const struct roc_counter_set *set, const void *records, size_t count, double *values) {
	uint32_t instances[ROC_MAX_COUNTERS] = {0}, at = 0;
	memset(values, 0, set->count * sizeof *values);
	for (size_t i = 0; i < count; i++) {
		const char *record = (const char *)records + i * SIZEOF_rocprofiler_record_counter_t;
		uint64_t id = 0;
		if (FIELD(uint64_t, record, record_counter_t_agent_id_handle) != set->agent)
			continue;
		uint32_t status = c->rocprofiler_query_record_counter_id(FIELD(uint64_t, record, record_counter_t_id), &id);
		if (status)
			return false;
		// One counter's records are together, so the search starts where it last ended.
		for (uint32_t tried = 0; tried < set->count && !same_counter(set->ids[at], id); tried++)
			at = (at + 1) % set->count;
		if (same_counter(set->ids[at], id)) {
			values[at] += FIELD(double, record, record_counter_t_counter_value);
			instances[at]++;
		}
	}
	for (uint32_t i = 0; i < set->count; i++) {
		if (!instances[i])
			return false;
		if (set->averaged[i])
			values[i] /= instances[i];
	}
	return true;
}
