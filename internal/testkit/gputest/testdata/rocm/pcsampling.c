// PC sampling. The first GPU has both methods and the second only host trap, but only
// the first $DOUBLE_SAMPLED_GPUS have any. Every dispatch gives the same five samples.

#include "rocm.h"

enum { STOCHASTIC = 1, HOST_TRAP, CYCLES = 2, MICROSECONDS, POWER_OF_TWO = 1 };

struct configuration {
	uint64_t size;
	uint32_t method, unit;
	uint64_t least, most, flags;
};

static const struct configuration configurations[] = {
    {sizeof *configurations, HOST_TRAP, MICROSECONDS, 1, UINT64_MAX, 0},
    {sizeof *configurations, STOCHASTIC, CYCLES, 256, 1 << 20, POWER_OF_TWO},
};

static struct session {
	const struct context *context;
	struct configuration configuration;
	uint64_t buffer;
} sessions[MAX_GPUS];

static _Atomic uint32_t invalid, dropped, spread;

// double_lose_samples adds so many invalid samples, and drops, to each dispatch.
void double_lose_samples(uint32_t invalid_samples, uint32_t dropped_samples) {
	invalid = invalid_samples;
	dropped = dropped_samples;
}

// double_spread_samples adds a sample at each of so many instructions.
void double_spread_samples(uint32_t instructions) { spread = instructions; }

uint64_t double_sampling_interval(int gpu) { return sessions[gpu].configuration.least; }

bool pc_sampling_reserved(void) { return sessions[0].context || sessions[1].context; }

static uint32_t check(uint64_t gpu) {
	const char *beta = getenv("ROCPROFILER_PC_SAMPLING_BETA_ENABLED"), *sampled = getenv("DOUBLE_SAMPLED_GPUS");
	if (!beta || (!atoi(beta) && strcasecmp(beta, "on")))
		return NOT_IMPLEMENTED;
	if (gpu >= (uint64_t)gpus())
		return AGENT_NOT_FOUND;
	need_driver();
	return sampled && (int)gpu >= atoi(sampled) ? NOT_AVAILABLE : SUCCESS;
}

static size_t methods(uint64_t gpu) { return gpu ? 1 : 2; }

// A GPU that is being sampled offers nothing else.
uint32_t rocprofiler_query_pc_sampling_agent_configurations(uint64_t agent,
                                                            uint32_t (*callback)(const void *, size_t, void *),
                                                            void *data) {
	MAY_FAIL();
	uint64_t gpu = agent - GPU_AGENT(0);
	return check(gpu)
	           ?: sessions[gpu].context ? callback(&sessions[gpu].configuration, 1, data)
	                                    : callback(configurations, methods(gpu), data);
}

uint32_t rocprofiler_configure_pc_sampling_service(uint64_t context, uint64_t agent, uint32_t method, uint32_t unit,
                                                   uint64_t interval, uint64_t buffer, int32_t flags) {
	MAY_FAIL();
	uint64_t gpu = agent - GPU_AGENT(0);
	if (check(gpu))
		return check(gpu);
	if (locked())
		return CONFIGURATION_LOCKED;
	if (!find_context(context))
		return CONTEXT_NOT_FOUND;
	if (!buffer_exists(buffer))
		return BUFFER_NOT_FOUND;
	if (sessions[gpu].context)
		return ALREADY_CONFIGURED;
	for (const struct configuration *c = configurations; c < configurations + methods(gpu) && !flags; c++) {
		if (c->method == method && c->unit == unit && interval >= c->least && interval <= c->most &&
		    !(c->flags && interval & (interval - 1))) {
			sessions[gpu] =
			    (struct session){find_context(context), {c->size, method, unit, interval, interval, c->flags}, buffer};
			return SUCCESS;
		}
	}
	return ERROR;
}

struct wave {
	uint64_t offset;
	bool issued;
	uint32_t snapshot;
};

static void report(const struct session *s, const struct kernel *k, uint64_t dispatch, uint64_t correlation,
                   struct wave wave) {
	bool stochastic = s->configuration.method == STOCHASTIC;
	struct payload p;
	begin_payload(&p, stochastic ? 104 : 88);
	SET(p, stochastic ? 24 : 16, uint64_t, k->module);
	SET(p, stochastic ? 32 : 24, uint64_t, k->entry + wave.offset);
	SET(p, stochastic ? 72 : 48, uint64_t, dispatch);
	SET(p, stochastic ? 80 : 56, uint64_t, correlation);
	if (stochastic) {
		SET(p, 10, uint8_t, wave.issued | 1 << 1); // a vector instruction
		SET(p, 96, uint32_t, wave.snapshot);
	}
	report_sample(s->buffer, stochastic ? 3 : release() == RELEASE_0_6 ? 1 : 2, &p);
}

void sample_dispatch(int gpu, const struct kernel *k, uint64_t dispatch, uint64_t correlation) {
	enum {
		ALU_DEPENDENCY = 2,
		WAITCNT,
		VECTOR_ISSUED = 1 << 5,
		BRANCH_ISSUED = 1 << 14,
		VECTOR_STALLED = 1 << 16,
		INVALID = 1
	};
	static const struct wave waves[] = {
	    {0x10, false, WAITCNT},
	    {0x14, false, ALU_DEPENDENCY | VECTOR_ISSUED},
	    {0x10, false, WAITCNT | VECTOR_STALLED},
	    {0x10, true, VECTOR_ISSUED},
	    {0x10, false, WAITCNT | BRANCH_ISSUED},
	};
	const struct session *s = &sessions[gpu];
	if (!s->context || !s->context->active)
		return;
	drop_samples(s->buffer, dropped);
	for (size_t i = 0; i < sizeof waves / sizeof *waves; i++)
		report(s, k, dispatch, correlation, waves[i]);
	for (uint32_t i = 0; i < spread; i++)
		report(s, k, dispatch, correlation, (struct wave){4 * i, true, VECTOR_ISSUED});
	struct payload p;
	begin_payload(&p, 8);
	for (uint32_t i = 0; i < invalid && s->configuration.method == STOCHASTIC; i++)
		report_sample(s->buffer, INVALID, &p);
}
