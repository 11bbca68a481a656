//go:build cupti && linux && cgo

// From counters' names to the hardware's settings, and from its data to values.
// Go has checked the names.

#define _GNU_SOURCE
#include "metrics.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static struct collector *const c = &gpuprof_cupti;
struct metrics gpuprof_cupti_metrics;
static struct metrics *const m = &gpuprof_cupti_metrics;
static _Atomic bool taken;
static __thread bool has_turn; // CUPTI may call back from within a call of ours

bool gpuprof_cupti_take_turn(uint64_t deadline) {
	if (has_turn)
		return false;
	for (; atomic_exchange(&taken, true); usleep(100))
		if (c->spool.now() >= deadline)
			return false;
	return has_turn = true;
}

void gpuprof_cupti_give_turn(void) { has_turn = taken = false; }

// Releases before 12.6 have none of these functions, so none is looked up in advance.
bool gpuprof_cupti_profile(const char *function, void *params) {
	uint32_t (*call)(void *) = dlsym(c->library, function);
	uint32_t result = call ? call(params) : CUPTI_ERROR_NOT_SUPPORTED;
	if (result != CUPTI_SUCCESS) {
		char text[256];
		snprintf(
		    text, sizeof text,
		    "%s failed: the GPU may lack what was asked for, or another process or context may be using its counters",
		    function);
		gpuprof_cupti_fault(text, result);
	}
	return result == CUPTI_SUCCESS;
}

void *gpuprof_cupti_allocate(size_t size) {
	void *memory = calloc(1, size);
	if (!memory)
		gpuprof_cupti_fault("there was no memory for counters", CUPTI_ERROR_OUT_OF_MEMORY);
	return memory;
}

bool gpuprof_cupti_open_evaluator(struct evaluator *e, uint32_t device, uint32_t profiler) {
	PARAMS(chip, CUpti_Device_GetChipName_Params, pChipName, size_t device; const char *pChipName;, device, NULL);
	size_t initialize[2] = {2 * sizeof(size_t)}; // it has no member of its own
	PROFILE(cuptiProfilerInitialize, initialize);
	PROFILE(cuptiDeviceGetChipName, chip);
	PARAMS(host, CUpti_Profiler_Host_Initialize_Params, pHostObject, uint32_t profiler; const char *chip;
	       void *availability; void *pHostObject;, profiler, chip.pChipName, NULL, NULL);
	PROFILE(cuptiProfilerHostInitialize, host);
	e->host = host.pHostObject;
	PARAMS(add, CUpti_Profiler_Host_ConfigAddMetrics_Params, numMetrics, void *host; const char **names;
	       size_t numMetrics;, e->host, m->names, m->plan.count);
	PROFILE(cuptiProfilerHostConfigAddMetrics, add);
	PARAMS(measure, CUpti_Profiler_Host_GetConfigImageSize_Params, configImageSize, void *host; size_t configImageSize;
	       , e->host, 0);
	PROFILE(cuptiProfilerHostGetConfigImageSize, measure);
	if (!(e->config = gpuprof_cupti_allocate(e->config_size = measure.configImageSize)))
		return false;
	PARAMS(get, CUpti_Profiler_Host_GetConfigImage_Params, pConfigImage, void *host; size_t config_size;
	       uint8_t *pConfigImage;, e->host, e->config_size, e->config);
	return gpuprof_cupti_profile("cuptiProfilerHostGetConfigImage", &get);
}

void gpuprof_cupti_close_evaluator(struct evaluator *e) {
	PARAMS(p, CUpti_Profiler_Host_Deinitialize_Params, pHostObject, void *pHostObject;, e->host);
	if (e->host)
		gpuprof_cupti_profile("cuptiProfilerHostDeinitialize", &p);
	free(e->config);
	free(e->image);
	*e = (struct evaluator){0};
}

bool gpuprof_cupti_put_reading(uint32_t state, enum record_type type, struct reading reading, struct evaluator *e,
                               size_t index) {
	double values[MAX_METRICS];
	PARAMS(p, CUpti_Profiler_Host_EvaluateToGpuValues_Params, pMetricValues, void *host; uint8_t *image;
	       size_t image_size; size_t index; const char **names; size_t count; double *pMetricValues;
	       , e->host, e->image, e->image_size, index, m->names, m->plan.count, values);
	PROFILE(cuptiProfilerHostEvaluateToGpuValues, p);
	return put(state, type, SPARE_CALL, &reading, sizeof reading, values, m->plan.count * sizeof *values);
}

// A recording can end while a launch has the turn, to start a sampler or to count a kernel.
// What that launch leaves on is switched off as soon as the turn is free.
static _Atomic uint32_t overdue; // the state of that recording, or zero
static struct gpuprof_ticker *overdue_ticker;

bool gpuprof_cupti_is_overdue(void) { return overdue; }

// end_overdue needs the turn.
static void end_overdue(void) {
	uint32_t state = atomic_exchange(&overdue, 0);
	if (!state)
		return;
	gpuprof_cupti_end_pcs(state);
	gpuprof_cupti_end_counting();
	gpuprof_cupti_end_sampling(state);
}

static void try_overdue(void) {
	if (!overdue || !gpuprof_cupti_take_turn(0))
		return;
	end_overdue();
	gpuprof_cupti_give_turn();
}

// A kernel that never ends keeps the turn, and the counters with it.
bool gpuprof_cupti_begin_metrics(const struct plan *whole) {
	// A module's callback may have the turn, or a sampler that is starting or stopping.
	const uint64_t module_ns = 100000000, sampler_ns = 2000000000;
	const struct plan_metrics *plan = &whole->metrics;
	bool needs_turn = plan->count || whole->pcs.period;
	if (!gpuprof_cupti_take_turn(c->spool.now() + (needs_turn ? sampler_ns : module_ns)))
		return !needs_turn;
	if (overdue_ticker)
		c->spool.stop_ticker(overdue_ticker);
	overdue_ticker = NULL;
	end_overdue();

	gpuprof_cupti_plan_pcs(&whole->pcs);
	m->plan = *plan;
	const char *name = m->plan.names;
	for (uint32_t i = 0; i < plan->count; i++, name += strlen(name) + 1)
		m->names[i] = name;
	if (plan->count)
		gpuprof_cupti_reset_counting();
	gpuprof_cupti_give_turn();
	return true;
}

void gpuprof_cupti_end_metrics(uint64_t deadline, enum metrics_ending ending) {
	enum { RETRY_NS = 20000000 };
	if (!gpuprof_cupti_take_turn(deadline)) {
		gpuprof_cupti_fault("a launch was still collecting counters, or starting to sample, when the recording ended",
		                    CUPTI_SUCCESS);
		overdue = c->state;
		if (ending == END_ALL && !overdue_ticker)
			overdue_ticker =
			    c->spool.start_ticker(try_overdue, RETRY_NS); // if this fails, the next start does the same
		return;
	}
	if (ending != EXIT_AMID_WORK)
		gpuprof_cupti_end_pcs(c->state);
	if (ending == END_ALL)
		gpuprof_cupti_end_counting();
	gpuprof_cupti_end_sampling(c->state);
	gpuprof_cupti_give_turn();
}
