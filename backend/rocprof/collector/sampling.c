//go:build rocm && linux && cgo

// Counters of whole devices, read on a period. The SDK gives totals since its
// context started.

#include <stdlib.h>

#include "state.h"

enum { RECORDS_MAX = 1 << 20 };

static uint64_t context;
static struct gpuprof_ticker *ticker;

// These belong to the ticker's thread while it runs.
static char *records;
static uint64_t room, since;
static bool restarts, counting, broken;

static void on_start(uint64_t started, uint64_t agent, uint32_t (*use)(uint64_t, uint64_t),
                     const struct roc_counter_set *set) {
	use(started, set->config);
}

struct roc_failure gpuprof_rocprof_configure_sampling(uint64_t created) {
	context = created;
	for (uint32_t i = 0; i < c->set_count; i++)
		TRY(rocprofiler_configure_device_counting_service, context, 0, c->sets[i].agent, (void *)on_start, &c->sets[i]);
	return SUCCESS;
}

// The SDK says how many records it has if they do not fit.
static uint32_t read_records(uint64_t *count) {
	for (uint64_t needed = ROC_MAX_COUNTERS;; needed = *count) {
		if (needed > room) {
			char *larger =
			    needed <= RECORDS_MAX ? realloc(records, needed * SIZEOF_rocprofiler_record_counter_t) : NULL;
			if (!larger)
				return ROCPROFILER_STATUS_ERROR_OUT_OF_RESOURCES;
			records = larger;
			room = needed;
		}
		*count = room;
		uint32_t status = c->rocprofiler_sample_device_counting_service(context, 0, 0, records, count);
		if (status != ROCPROFILER_STATUS_ERROR_OUT_OF_RESOURCES || *count <= room)
			return status;
	}
}

// A context that starts before HSA is started again with it, by the SDK.
static bool awaits_hsa(uint32_t status) {
	return status == (c->layout.before_version_1 ? ROCPROFILER_STATUS_ERROR : ROCPROFILER_STATUS_ERROR_HSA_NOT_LOADED);
}

// The SDK refuses a read during that second start. Nothing is lost, as the next read has its counts.
static void sample(bool last) {
	uint16_t epoch = epoch_of(c->state);
	uint64_t count, before = c->spool.now();
	uint32_t status = read_records(&count);
	uint64_t now = c->spool.now();
	if (!counting && (awaits_hsa(status) || (status == ROCPROFILER_STATUS_ERROR_CONTEXT_ERROR && !last))) {
		since = before;
		return;
	}
	counting = true;
	for (const struct roc_counter_set *set = c->sets; set < c->sets + c->set_count; set++) {
		struct roc_sample head = {since, now, set->agent};
		double values[ROC_MAX_COUNTERS];
		bool read = !status && gpuprof_rocprof_total(set, records, count, values);
		if (!read ||
		    !PUT(epoch, ROC_RECORD_SAMPLE, SPARE_BULK, {&head, sizeof head}, {values, set->count * sizeof *values}))
			lose(epoch, ROC_LOSS_SAMPLES);
	}
}

// Two readings of a ratio do not tell what it was between them, so if the set has
// a ratio, the counters start again after each sample.
static void tick(void) {
	if (broken)
		return;
	sample(false);
	if (!restarts || !counting)
		return;
	uint32_t status = c->rocprofiler_stop_context(context);
	if (!status)
		status = c->rocprofiler_start_context(context);
	since = c->spool.now();
	broken = status;
	if (status)
		fault("sampled counters could not start again", status);
}

struct roc_failure gpuprof_rocprof_start_sampling(const struct roc_counting *settings) {
	uint32_t status = c->rocprofiler_start_context(context);
	struct roc_failure failure = {"rocprofiler_start_context", status};
	since = c->spool.now();
	restarts = settings->restarts;
	counting = broken = false;
	if (!status || awaits_hsa(status)) {
		ticker = c->spool.start_ticker(tick, settings->period);
		failure = (struct roc_failure){ticker ? NULL : "pthread_create", ROCPROFILER_STATUS_ERROR_OUT_OF_RESOURCES};
	}
	if (failure.call) // the SDK leaves the context on
		c->rocprofiler_stop_context(context);
	return failure;
}

void gpuprof_rocprof_stop_sampling(void) {
	c->spool.stop_ticker(ticker);
	if (!broken)
		sample(true);
}
