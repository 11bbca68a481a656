//go:build rocm && linux && cgo

// PC sampling. Each GPU has a buffer of its own, as a sample does not name its GPU.

#include <stdlib.h>
#include <unistd.h>

#include "state.h"

enum { BUFFER_SIZE = 8 << 20, SLOTS = 1024, HISTOGRAM_MAX = SLOTS / 2, SEEN = 64 };

static struct source {
	struct roc_sampler sampler;
	uint64_t buffer;
	_Atomic uint64_t dropped; // the SDK's count, which only grows
} *sources;
static uint32_t source_count;
static uint64_t context;
static pid_t owner; // the process that has the driver's sessions

// A histogram counts equal samples, so that a hot loop takes little of the ring.
struct histogram {
	uint64_t agent, samples;
	uint16_t epoch, count;
	uint16_t slots[SLOTS]; // by hash, an index in pcs plus one
	struct roc_pc pcs[HISTOGRAM_MAX];
};

static void put_histogram(struct histogram *h) {
	struct roc_pc_batch head = {c->spool.now(), h->agent};
	if (h->count &&
	    !PUT(h->epoch, ROC_RECORD_PCS, SPARE_BULK, {&head, sizeof head}, {h->pcs, h->count * sizeof *h->pcs}))
		lose_many(h->epoch, ROC_LOSS_PCS, h->samples);
	memset(h->slots, 0, sizeof h->slots);
	h->samples = h->count = 0;
}

static void add(struct histogram *h, struct roc_pc pc) {
	uint64_t at = (pc.offset ^ pc.dispatch << 24 ^ pc.code << 16 ^ (uint64_t)pc.state << 40) * 0x9e3779b97f4a7c15 >> 54;
	while (h->slots[at % SLOTS] && memcmp(&h->pcs[h->slots[at % SLOTS] - 1], &pc, offsetof(struct roc_pc, samples)))
		at++;
	uint16_t *slot = &h->slots[at % SLOTS];
	if (!*slot) {
		h->pcs[h->count] = pc;
		h->count++;
		*slot = h->count;
	}
	h->pcs[*slot - 1].samples++;
	h->samples++;
	if (h->count == HISTOGRAM_MAX)
		put_histogram(h);
}

static struct roc_pc read_sample(const struct roc_sampler *s, const unsigned char *sample) {
	struct roc_pc pc = {0};
	memcpy(&pc.dispatch, sample + s->dispatch, sizeof pc.dispatch);
	memcpy(&pc.code, sample + s->code, sizeof pc.code);
	memcpy(&pc.offset, sample + s->offset, sizeof pc.offset);
	if (s->snapshot) {
		uint32_t snapshot;
		memcpy(&snapshot, sample + s->snapshot, sizeof snapshot);
		pc.state = sample[s->issued] & s->issued_mask
		               ? ROC_STATE_ISSUED
		               : (snapshot & s->reason_mask) | (snapshot & s->pipes_mask ? 0 : ROC_STATE_NONE_ISSUED);
	}
	return pc;
}

// This runs on a thread of the SDK's, which owns the records. A code object enters the
// ring ahead of its first sample, and not at all if it has none.
static void on_samples(uint64_t unused, uint64_t buffer, void **headers, size_t count, struct source *source,
                       uint64_t dropped) {
	uint64_t earlier = atomic_exchange(&source->dropped, dropped), invalid = 0, seen[SEEN] = {0};
	uint32_t state = c->state;
	if (phase_of(state) == IDLE || !c->sampling_pcs)
		return;
	struct histogram h = {.agent = source->sampler.agent, .epoch = epoch_of(state)};
	for (size_t i = 0; i < count; i++) {
		if (FIELD(uint32_t, headers[i], record_header_t_category) != ROCPROFILER_BUFFER_CATEGORY_PC_SAMPLING)
			continue;
		if (FIELD(uint32_t, headers[i], record_header_t_kind) != source->sampler.kind) {
			invalid++;
			continue;
		}
		struct roc_pc pc = read_sample(&source->sampler, FIELD(void *, headers[i], record_header_t_payload));
		if (pc.code && seen[pc.code % SEEN] != pc.code) {
			seen[pc.code % SEEN] = pc.code;
			gpuprof_rocprof_put_one_code(h.epoch, pc.code);
		}
		add(&h, pc);
	}
	put_histogram(&h);
	lose_many(h.epoch, ROC_LOSS_INVALID_PCS, invalid);
	lose_many(h.epoch, ROC_LOSS_PCS, dropped > earlier ? dropped - earlier : 0);
}

struct roc_failure gpuprof_rocprof_configure_pcs(const struct roc_sampler *samplers, uint32_t count) {
	sources = calloc(count, sizeof *sources);
	if (!sources)
		return (struct roc_failure){"calloc", ROCPROFILER_STATUS_ERROR_OUT_OF_RESOURCES};
	source_count = count;
	owner = getpid();
	TRY(rocprofiler_create_context, &context);
	for (struct source *s = sources; s < sources + source_count; s++) {
		s->sampler = samplers[s - sources];
		TRY(rocprofiler_create_buffer, context, BUFFER_SIZE, BUFFER_SIZE / 2, ROCPROFILER_BUFFER_POLICY_LOSSLESS,
		    (void *)on_samples, s, &s->buffer);
		TRY(rocprofiler_configure_pc_sampling_service, context, s->sampler.agent, s->sampler.method, s->sampler.unit,
		    s->sampler.interval, s->buffer, 0);
	}
	return SUCCESS;
}

// A context that starts before HSA is started again with it, by the SDK.
struct roc_failure gpuprof_rocprof_start_pcs(void) {
	if (owner != getpid())
		fault("a forked child has only its parent's session of PC sampling", 0);
	c->sampling_pcs = true;
	uint32_t status = c->rocprofiler_start_context(context);
	c->sampling_pcs = !status;
	return failure_of("rocprofiler_start_context", status);
}

// A flush also drains the runtime's and the driver's buffers, which come with HSA.
void gpuprof_rocprof_flush_pcs(void) {
	if (!c->sampling_pcs)
		return;
	for (struct source *s = sources; s < sources + source_count; s++) {
		uint32_t status = c->rocprofiler_flush_buffer(s->buffer);
		if (status && status != ROCPROFILER_STATUS_ERROR_BUFFER_BUSY &&
		    status != ROCPROFILER_STATUS_ERROR_HSA_NOT_LOADED)
			fault("PC samples could not be flushed", status);
	}
	gpuprof_rocprof_release_code(false);
}

void gpuprof_rocprof_stop_pcs(bool exiting) {
	if (!c->sampling_pcs)
		return;
	uint32_t status = exiting ? 0 : c->rocprofiler_stop_context(context);
	if (status)
		fault("PC sampling could not stop", status);
	for (int half = 0; half < 2; half++)
		gpuprof_rocprof_flush_pcs();
	c->sampling_pcs = false;
	gpuprof_rocprof_release_code(true);
}
