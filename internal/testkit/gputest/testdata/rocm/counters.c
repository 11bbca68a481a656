// The GPUs' counters, and configurations of them. Values are made up: each wave and
// each nanosecond of a kernel adds a fixed amount. With $DOUBLE_UNKNOWN_GPU, the GPU
// of that number has none.

#include "rocm.h"

#include <ctype.h>

enum { CONSTANT = 1, DERIVED = 2, FIRST_COUNTER = 101, MAX_CONFIGS = 64, DIMENSION_BITS = 48, NODE_SHIFT = 18 };

struct info {
	uint64_t id;
	const char *name, *description, *block, *expression;
	uint8_t flags;
};

#define SQ(name, per_wave) {#name, "SQ", "", "", per_wave, 0}
#define TCC(name, per_wave) {#name, "TCC", "", "", per_wave, 0}

// The first four are also thread trace's.
static const struct counter {
	const char *name, *block, *expression;
	const char *needs; // the hardware counters of a derived one, each between spaces
	double per_wave, per_ns;
} counters[] = {
    SQ(SQ_WAVES, 1),
    SQ(SQ_INSTS_VALU, 40),
    SQ(SQ_INSTS_SALU, 8),
    {"SQ_BUSY_CYCLES", "SQ", "", "", 0, 1},
    {"SQ_WAVES_sum", "", "reduce(SQ_WAVES,sum)", " SQ_WAVES ", 1, 0},
    TCC(TCC_HIT, 3),
    TCC(TCC_MISS, 1),
    TCC(TCC_EA_RDREQ, 8),
    TCC(TCC_EA_RDREQ_32B, 0),
    TCC(TCC_EA_WRREQ, 4),
    TCC(TCC_EA_WRREQ_64B, 4),
    SQ(SQ_WAVE_CYCLES, 104),
    SQ(SQ_INSTS_VALU_ADD_F16, 0),
    SQ(SQ_INSTS_VALU_MUL_F16, 0),
    SQ(SQ_INSTS_VALU_FMA_F16, 0),
    SQ(SQ_INSTS_VALU_MFMA_MOPS_F16, 2),
    SQ(SQ_INSTS_VALU_ADD_F32, 1),
    SQ(SQ_INSTS_VALU_MUL_F32, 0),
    SQ(SQ_INSTS_VALU_FMA_F32, 1),
    SQ(SQ_INSTS_VALU_MFMA_MOPS_F32, 0),
    SQ(SQ_INSTS_VALU_ADD_F64, 0),
    SQ(SQ_INSTS_VALU_MUL_F64, 1),
    SQ(SQ_INSTS_VALU_FMA_F64, 0),
    SQ(SQ_INSTS_VALU_MFMA_MOPS_F64, 0),
    {"GRBM_COUNT", "GRBM", "", "", 0, 1},
    {"FETCH_SIZE", "", "(64*reduce(TCC_EA_RDREQ,sum)-32*reduce(TCC_EA_RDREQ_32B,sum))/1024",
     " TCC_EA_RDREQ TCC_EA_RDREQ_32B ", 0.5, 0},
    {"WRITE_SIZE", "", "(reduce(TCC_EA_WRREQ,sum)+reduce(TCC_EA_WRREQ_64B,sum))/32", " TCC_EA_WRREQ TCC_EA_WRREQ_64B ",
     0.25, 0},
    // Both amounts make a ratio: the first over the second.
    {"OccupancyPercent", "", "400*reduce(SQ_WAVE_CYCLES,sum)/reduce(GRBM_COUNT,max)/3328",
     " SQ_WAVE_CYCLES GRBM_COUNT ", 12.5, 1},
    {"simd_count", "", "", "", 0, 0},
};
enum { COUNTERS = sizeof counters / sizeof *counters };

static struct config {
	_Atomic uint64_t agent; // zero while it is free
	size_t count;
	uint64_t ids[COUNTERS];
} configs[MAX_CONFIGS];

static bool has_file(const char *folder, const char *name) {
	char path[4096];
	snprintf(path, sizeof path, "%s/%s", folder, name);
	return !access(path, F_OK);
}

// From 1.3 on the file has another name, and the variable is a list.
void need_definitions(void) {
	const char *variable = getenv("ROCPROFILER_METRICS_PATH") ?: "";
	if (release() < RELEASE_1_3) {
		if (!has_file(variable, "counter_defs.yaml"))
			die("counter_defs.yaml is missing");
		return;
	}
	char *list = strdup(variable), *rest, *folder = strtok_r(list, ":", &rest);
	while (folder && !has_file(folder, "config.yaml"))
		folder = strtok_r(NULL, ":", &rest);
	if (!folder)
		die("config.yaml is missing");
	free(list);
}

// As in ROCm 7.2, the upper half of a counter's id is its agent's node plus one.
static uint64_t with_agent(uint32_t id, uint64_t node) { return release() >= RELEASE_1_1 ? (node + 1) << 32 | id : id; }

static uint32_t index_of(uint64_t id) { return (uint32_t)id - FIRST_COUNTER; }

uint32_t rocprofiler_iterate_agent_supported_counters(uint64_t agent,
                                                      uint32_t (*callback)(uint64_t, uint64_t *, size_t, void *),
                                                      void *data) {
	MAY_FAIL();
	if (agent - CPU_AGENT > (uint64_t)gpus())
		return AGENT_NOT_FOUND;
	need_definitions();
	const char *unknown = getenv("DOUBLE_UNKNOWN_GPU");
	if (agent == CPU_AGENT || (unknown && agent == GPU_AGENT(atoi(unknown))))
		return ARCHITECTURE_NOT_SUPPORTED;
	uint64_t ids[COUNTERS];
	for (int i = 0; i < COUNTERS; i++)
		ids[i] = with_agent(FIRST_COUNTER + i, agent - CPU_AGENT);
	return callback(agent, ids, COUNTERS, data);
}

// rocprofiler_query_counter_info knows only the first form of the answer, which
// is asked for as 1.
uint32_t rocprofiler_query_counter_info(uint64_t id, uint32_t version, struct info *info) {
	MAY_FAIL();
	if (version != 1)
		return INCOMPATIBLE_ABI;
	if (index_of(id) >= COUNTERS)
		return COUNTER_NOT_FOUND;
	const struct counter *c = &counters[index_of(id)];
	*info = (struct info){id,       c->name,       "One of the\ndouble's.",
	                      c->block, c->expression, *c->expression ? DERIVED : *c->block ? 0 : CONSTANT};
	return SUCCESS;
}

static int registers_needed(const char *block, const uint64_t *ids, size_t count) {
	int needed = 0;
	for (const struct counter *c = counters; c < counters + COUNTERS; c++) {
		char word[64];
		snprintf(word, sizeof word, " %s ", c->name);
		bool used = false;
		for (size_t i = 0; i < count; i++)
			used |= &counters[index_of(ids[i])] == c || strstr(counters[index_of(ids[i])].needs, word);
		needed += used && !strcmp(c->block, block);
	}
	return needed;
}

static uint32_t create_config(uint64_t agent, const uint64_t *ids, size_t count, uint64_t *id) {
	MAY_FAIL_AS("rocprofiler_create_counter_config");
	if (agent - GPU_AGENT(0) >= (uint64_t)gpus())
		return AGENT_NOT_FOUND;
	need_definitions();
	if (*id || count > COUNTERS)
		die("the double neither extends a configuration nor takes a counter twice");
	for (size_t i = 0; i < count; i++)
		if (index_of(ids[i]) >= COUNTERS)
			return COUNTER_NOT_FOUND;
	if (registers_needed("SQ", ids, count) > 8 || registers_needed("TCC", ids, count) > 4)
		return EXCEEDS_HARDWARE;
	for (struct config *c = configs; c < configs + MAX_CONFIGS; c++) {
		if (atomic_compare_exchange_strong(&c->agent, &(uint64_t){0}, agent)) {
			memcpy(c->ids, ids, (c->count = count) * sizeof *ids);
			return *id = 1 + (c - configs), SUCCESS;
		}
	}
	return OUT_OF_RESOURCES;
}

static uint32_t destroy_config(uint64_t id) {
	if (find_config(id))
		configs[id - 1].agent = 0;
	return injected("rocprofiler_destroy_counter_config");
}

uint32_t live_configs(void) {
	uint32_t count = 0;
	for (const struct config *c = configs; c < configs + MAX_CONFIGS; c++)
		count += c->agent != 0;
	return count;
}

// 1.0 renamed these two.
typedef void any(void);
static any *resolve_create(void) { return release() == RELEASE_0_6 ? NULL : (any *)create_config; }
static any *resolve_destroy(void) { return release() == RELEASE_0_6 ? NULL : (any *)destroy_config; }
static any *resolve_old_create(void) { return release() == RELEASE_0_6 ? (any *)create_config : NULL; }
static any *resolve_old_destroy(void) { return release() == RELEASE_0_6 ? (any *)destroy_config : NULL; }
any rocprofiler_create_counter_config __attribute__((ifunc("resolve_create")));
any rocprofiler_destroy_counter_config __attribute__((ifunc("resolve_destroy")));
any rocprofiler_create_profile_config __attribute__((ifunc("resolve_old_create")));
any rocprofiler_destroy_profile_config __attribute__((ifunc("resolve_old_destroy")));

const struct config *find_config(uint64_t id) {
	return id - 1 < MAX_CONFIGS && configs[id - 1].agent ? &configs[id - 1] : NULL;
}

// A hardware counter has a record for each instance of its block.
size_t read_counters(const struct config *config, struct activity a, struct counter_record *records) {
	size_t count = 0;
	for (size_t i = 0; i < config->count; i++) {
		const struct counter *c = &counters[index_of(config->ids[i])];
		int instances = !strcmp(c->block, "SQ") ? SHADER_ENGINES : !strcmp(c->block, "TCC") ? 32 : 1;
		double waves = c->per_wave * a.waves, time = c->per_ns * a.ns;
		double total = c->per_wave && time ? waves / time : waves + time;
		// The record of an expression that begins with a constant has the constant's node, which is 0.
		uint64_t node = isdigit(*c->expression) ? 0 : config->agent - CPU_AGENT;
		uint64_t id = config->ids[i] << DIMENSION_BITS | node << NODE_SHIFT;
		for (int n = 0; n < instances; n++)
			records[count++] =
			    (struct counter_record){.id = id | n, .value = total / instances, .agent = config->agent};
	}
	return count;
}

uint32_t rocprofiler_query_record_counter_id(uint64_t record, uint64_t *id) {
	MAY_FAIL();
	*id = with_agent(record >> DIMENSION_BITS, record >> NODE_SHIFT & 63);
	return SUCCESS;
}
