//go:build cupti && linux && cgo

// Counters over time. A device is sampled from the process's first launch on it,
// so that the ranks of a job, which all see every device, each take their own.

#include "devices.h"
#include "hardware.h"
#include "metrics.h"

// A decode drops the samples that its image has no room for. So the image holds the samples of several
// ticks, and at longer periods those of the seconds for which a decode may be held up.
// A sample takes about 6 KiB of the image.
enum { DEVICES = 64, HARDWARE_BUFFER = 64 << 20, IMAGE_NS = 400000000, IMAGE_SAMPLES = 1024, MOST_DECODES = 4 };

enum { UNTOUCHED, FAILED, RUNNING };

static struct sampler {
	_Atomic int stage;
	void *object;
	struct evaluator evaluator;
	uint64_t since;
	bool was_full; // the last decode that gave samples had no room for more
} samplers[DEVICES];

static bool start(struct sampler *s, uint32_t device) {
	struct evaluator *e = &s->evaluator;
	e->count = m->plan.count;
	if (!gpuprof_cupti_open_evaluator(e, device, CUPTI_PROFILER_TYPE_PM_SAMPLING))
		return false;
	PARAMS(on, CUpti_PmSampling_Enable_Params, pPmSamplingObject, size_t device; void *pPmSamplingObject;
	       , device, NULL);
	PROFILE(cuptiPmSamplingEnable, on);
	s->object = on.pPmSamplingObject;
	PARAMS(set, CUpti_PmSampling_SetConfig_Params, triggerMode, void *object; size_t config_size; uint8_t *config;
	       size_t buffer; uint64_t period; uint32_t triggerMode;
	       , s->object, e->config_size, e->config, HARDWARE_BUFFER, m->plan.period,
	       CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_TIME_INTERVAL);
	PROFILE(cuptiPmSamplingSetConfig, set);
	PARAMS(measure, CUpti_PmSampling_GetCounterDataSize_Params, counterDataSize, void *object; const char **names;
	       size_t count; uint32_t samples; size_t counterDataSize;
	       , s->object, m->names, m->plan.count, IMAGE_SAMPLES + IMAGE_NS / m->plan.period, 0);
	PROFILE(cuptiPmSamplingGetCounterDataSize, measure);
	e->image_size = measure.counterDataSize;
	e->image = gpuprof_cupti_allocate(e->image_size);
	if (!e->image)
		return false;
	PARAMS(go, CUpti_PmSampling_Start_Params, pPmSamplingObject, void *pPmSamplingObject;, s->object);
	s->since = c->spool.now();
	return gpuprof_cupti_profile("cuptiPmSamplingStart", &go);
}

void gpuprof_cupti_sample_entry(uint32_t state, const void *data) {
	static __thread struct {
		uint32_t state, context;
	} seen;
	void *context = FIELD(void *, data, CUpti_CallbackData_context);
	uint32_t id = FIELD(uint32_t, data, CUpti_CallbackData_contextUid), device;
	if ((seen.state == state && seen.context == id) || !context || !gpuprof_cupti_device_of(context, &device) ||
	    device >= DEVICES)
		return;
	if (!gpuprof_cupti_lock_hardware(c->spool.now() + 2000000000))
		return;
	struct sampler *s = &samplers[device];
	if (c->state == state && s->stage == UNTOUCHED)
		s->stage = start(s, device) ? RUNNING : FAILED;
	EXIT_BEFORE_CUPTI();
	gpuprof_cupti_unlock_hardware();
	seen.state = state;
	seen.context = id;
}

// decode takes one image's worth, and reports whether there may be more.
static bool decode(uint32_t state, struct sampler *s) {
	struct evaluator *e = &s->evaluator;
	PARAMS(empty, CUpti_PmSampling_CounterDataImage_Initialize_Params, pCounterData, void *object; size_t image_size;
	       uint8_t *pCounterData;, s->object, e->image_size, e->image);
	PARAMS(take, CUpti_PmSampling_DecodeData_Params, overflow, void *object; uint8_t *image; size_t image_size;
	       uint32_t reason; uint8_t overflow;, s->object, e->image, e->image_size, 0, 0);
	PARAMS(info, CUpti_PmSampling_GetCounterDataInfo_Params, numCompletedSamples, uint8_t *image; size_t image_size;
	       size_t room; size_t begun; size_t numCompletedSamples;, e->image, e->image_size, 0, 0, 0);
	PROFILE(cuptiPmSamplingCounterDataImageInitialize, empty);
	PROFILE(cuptiPmSamplingDecodeData, take);
	PROFILE(cuptiPmSamplingGetCounterDataInfo, info);
	EXIT_BEFORE_CUPTI();
	if (info.numCompletedSamples)
		s->was_full = take.reason == CUPTI_PM_SAMPLING_DECODE_STOP_REASON_COUNTER_DATA_FULL;
	if (take.overflow)
		gpuprof_cupti_fault("the GPU's buffer of counter samples overflowed: sample less often", CUPTI_SUCCESS);
	for (size_t i = 0; i < info.numCompletedSamples; i++) {
		PARAMS(when, CUpti_PmSampling_CounterData_GetSampleInfo_Params, endTimestamp, void *object; uint8_t *image;
		       size_t image_size; size_t index; uint64_t start; uint64_t endTimestamp;
		       , s->object, e->image, e->image_size, i, 0, 0);
		PROFILE(cuptiPmSamplingCounterDataGetSampleInfo, when);
		// The first sample claims to begin long before sampling did.
		struct reading reading = {when.start > s->since ? when.start : s->since, when.endTimestamp, s - samplers,
		                          READING_WHOLE};
		gpuprof_cupti_put_reading(state, RECORD_SAMPLE, reading, e, i); // the decoder counts a gap
		EXIT_BEFORE_CUPTI();
	}
	return info.numCompletedSamples && take.reason != CUPTI_PM_SAMPLING_DECODE_STOP_REASON_END_OF_RECORDS;
}

static void drain(uint32_t state, struct sampler *s) {
	for (int i = 0; i < MOST_DECODES; i++)
		if (!decode(state, s))
			return;
}

void gpuprof_cupti_drain_samples(void) {
	for (struct sampler *s = samplers; s < samplers + DEVICES; s++)
		if (s->stage == RUNNING)
			drain(c->state, s);
}

void gpuprof_cupti_end_sampling(uint32_t state) {
	for (struct sampler *s = samplers; s < samplers + DEVICES; s++) {
		PARAMS(halt, CUpti_PmSampling_Stop_Params, pPmSamplingObject, void *pPmSamplingObject;, s->object);
		PARAMS(off, CUpti_PmSampling_Disable_Params, pPmSamplingObject, void *pPmSamplingObject;, s->object);
		if (s->stage == RUNNING && gpuprof_cupti_profile("cuptiPmSamplingStop", &halt))
			drain(state, s);
		// The decoder counts the samples that are missing between two others, but cannot see those after the last.
		if (s->was_full)
			gpuprof_cupti_fault("the last samples of counters were not read in time", CUPTI_SUCCESS);
		s->was_full = false;
		if (s->object)
			gpuprof_cupti_profile("cuptiPmSamplingDisable", &off);
		gpuprof_cupti_close_evaluator(&s->evaluator);
		s->object = NULL;
		s->stage = UNTOUCHED;
	}
}
