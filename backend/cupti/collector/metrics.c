//go:build cupti && linux && cgo

// From counters' names to the hardware's settings, and from its data to values.
// Go has checked the names.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "metrics.h"

struct metrics gpuprof_cupti_metrics;
static _Atomic bool taken;
static __thread bool holds_lock; // CUPTI may call back from within a call of ours

bool gpuprof_cupti_lock_hardware(uint64_t deadline) {
	if (holds_lock)
		return false;
	while (atomic_exchange(&taken, true)) {
		if (c->spool.now() >= deadline)
			return false;
		usleep(100);
	}
	holds_lock = true;
	return true;
}

void gpuprof_cupti_unlock_hardware(void) {
	taken = false;
	holds_lock = false;
}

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
	       size_t numMetrics;, e->host, m->names + e->first, e->count);
	PROFILE(cuptiProfilerHostConfigAddMetrics, add);
	PARAMS(measure, CUpti_Profiler_Host_GetConfigImageSize_Params, configImageSize, void *host; size_t configImageSize;
	       , e->host, 0);
	PROFILE(cuptiProfilerHostGetConfigImageSize, measure);
	e->config_size = measure.configImageSize;
	e->config = gpuprof_cupti_allocate(e->config_size);
	if (!e->config)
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
	for (uint32_t i = 0; i < m->plan.count; i++)
		values[i] = NAN;
	PARAMS(p, CUpti_Profiler_Host_EvaluateToGpuValues_Params, pMetricValues, void *host; uint8_t *image;
	       size_t image_size; size_t index; const char **names; size_t count; double *pMetricValues;
	       , e->host, e->image, e->image_size, index, m->names + e->first, e->count, values + e->first);
	PROFILE(cuptiProfilerHostEvaluateToGpuValues, p);
	return PUT(state, type, SPARE_CALL, {&reading, sizeof reading}, {values, m->plan.count * sizeof *values});
}

// There can be more samples than the ring holds, so this waits for the decoder.
bool gpuprof_cupti_put_waiting(uint32_t state, enum record_type type, const void *head, uint32_t head_size,
                               const void *rest, uint32_t rest_size) {
	const uint64_t longest_wait = 1000000000;
	static bool stuck;
	uint64_t since = 0;
	while (!PUT(state, type, SPARE_ACTIVITY, {head, head_size}, {rest, rest_size})) {
		since = since ?: c->spool.now();
		stuck = stuck || c->spool.now() - since > longest_wait;
		if (stuck)
			return false;
		usleep(500);
	}
	stuck = false;
	return true;
}
