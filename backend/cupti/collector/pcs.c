//go:build cupti && linux && cgo

// PC sampling. A context is sampled from its first launch or capture, until it is
// destroyed or the recording ends. Starting and stopping take a third of a second
// each, so neither is done in between. A GPU samples one context at a time: trying a
// second shuts CUPTI down, in either mode, and trying it from another process can cause a hang.

#include <stdlib.h>
#include <unistd.h>

#include "calls.h"
#include "devices.h"
#include "hardware.h"
#include "metrics.h"

static struct plan_pcs plan;

enum { CONTEXTS = 64, MOST_REASONS = 256, BRIEF_NS = 100000000, SECOND_NS = 1000000000 };
enum { WORKER_MS = 5 }; // how often CUPTI empties the GPU's buffer: 100 by default
static const uint64_t longest_wait = 10000000000;

// The array of these has the stride of the loaded release.
struct pc_data {
	size_t size;
	uint64_t crc, offset;
	uint32_t function_index, unused;
	char *function; // CUPTI always gives the same address for one function
	size_t count;
	struct stall *stalls;
	uint32_t correlation; // from 12.4
};
_Static_assert(offsetof(struct pc_data, stalls) == OFFSET_CUpti_PCSamplingPCData_stallReason, "CUPTI's layout");

struct pc_buffer {
	size_t size, room;
	uint64_t total, dropped;
	size_t count, remaining;
	uint64_t range;
	char *pcs;
	uint64_t foreign;
	uint8_t full;
};
_Static_assert(offsetof(struct pc_buffer, full) == OFFSET_CUpti_PCSamplingData_hardwareBufferFull, "CUPTI's layout");

static struct sampler {
	void *_Atomic context; // or the sampler itself, once it is abandoned
	uint32_t id, device, reasons;
	struct claim claim;
	bool enabled, running;
	// CUPTI fills the first at any time, and copies from there to the second.
	struct pc_buffer theirs, ours;
} samplers[CONTEXTS];

// How many sampled contexts have been destroyed, each of which frees its GPU for another.
static _Atomic uint32_t released;

static bool lock_within(uint64_t wait_ns) { return gpuprof_cupti_lock_hardware(c->spool.now() + wait_ns); }

void gpuprof_cupti_plan_pcs(const struct plan_pcs *p) { plan = *p; }

static bool call(const char *function, struct sampler *s) {
	PARAMS(p, CUpti_PCSamplingEnableParams, ctx, void *ctx;, s->context);
	return gpuprof_cupti_profile(function, &p);
}

static struct pc_data *pc_at(struct pc_buffer *b, size_t i) { return (struct pc_data *)(b->pcs + i * plan.stride); }

static bool make_buffer(struct pc_buffer *b, uint32_t reasons) {
	*b = (struct pc_buffer){.size = sizeof *b, .room = plan.per_drain};
	b->pcs = gpuprof_cupti_allocate(b->room * (plan.stride + reasons * sizeof(struct stall)));
	if (!b->pcs)
		return false;
	for (size_t i = 0; i < b->room; i++) {
		pc_at(b, i)->size = plan.stride;
		pc_at(b, i)->stalls = (struct stall *)pc_at(b, b->room) + i * reasons;
	}
	return true;
}

static bool is_wanted(const char *name) {
	for (const char *wanted = plan.reasons; *wanted; wanted += strlen(wanted) + 1)
		if (!strcmp(wanted, name))
			return true;
	return !*plan.reasons;
}

// choose_reasons tells the decoder their names, and leaves the chosen ones' indexes.
static bool choose_reasons(uint32_t state, struct sampler *s, uint32_t *indexes, size_t *chosen) {
	static struct stall_reason reasons[MOST_REASONS];
	char *names[MOST_REASONS];
	size_t count = 0;
	PARAMS(measure, CUpti_PCSamplingGetNumStallReasonsParams, numStallReasons, void *context; size_t *numStallReasons;
	       , s->context, &count);
	PROFILE(cuptiPCSamplingGetNumStallReasons, measure);
	if (count > MOST_REASONS)
		count = MOST_REASONS;
	s->reasons = count;
	for (size_t i = 0; i < count; i++)
		names[i] = reasons[i].name;
	PARAMS(get, CUpti_PCSamplingGetStallReasonsParams, stallReasons, void *context; size_t count; uint32_t *indexes;
	       char **stallReasons;, s->context, count, indexes, names);
	PROFILE(cuptiPCSamplingGetStallReasons, get);
	for (size_t i = 0; i < count; i++) {
		reasons[i].index = indexes[i];
		if (is_wanted(names[i]))
			indexes[(*chosen)++] = indexes[i];
	}
	struct pc_context context = {s->id, s->device};
	if (gpuprof_cupti_put_waiting(state, RECORD_PC_CONTEXT, &context, sizeof context, reasons, count * sizeof *reasons))
		return true;
	gpuprof_cupti_fault("the decoder was too far behind for PC sampling to start", CUPTI_SUCCESS);
	return false;
}

#define ATTRIBUTE(name, ...)                                                 \
	{                                                                        \
		CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_##name, 0, { __VA_ARGS__ } \
	}

static bool start(uint32_t state, struct sampler *s) {
	uint32_t indexes[MOST_REASONS];
	size_t chosen = 0;
	s->enabled = call("cuptiPCSamplingEnable", s);
	if (!s->enabled || !choose_reasons(state, s, indexes, &chosen) || !make_buffer(&s->theirs, s->reasons) ||
	    !make_buffer(&s->ours, s->reasons))
		return false;
	struct {
		uint32_t type, status;
		uint64_t data[3];
	} attributes[] = {
	    ATTRIBUTE(SAMPLING_PERIOD, plan.period),
	    ATTRIBUTE(STALL_REASON, chosen, (uintptr_t)indexes),
	    ATTRIBUTE(SCRATCH_BUFFER_SIZE, plan.scratch_buffer),
	    ATTRIBUTE(HARDWARE_BUFFER_SIZE, plan.hardware_buffer),
	    ATTRIBUTE(COLLECTION_MODE, plan.serialize ? CUPTI_PC_SAMPLING_COLLECTION_MODE_KERNEL_SERIALIZED
	                                              : CUPTI_PC_SAMPLING_COLLECTION_MODE_CONTINUOUS),
	    ATTRIBUTE(WORKER_THREAD_PERIODIC_SLEEP_SPAN, WORKER_MS),
	    ATTRIBUTE(ENABLE_START_STOP_CONTROL, 1),
	    ATTRIBUTE(SAMPLING_DATA_BUFFER, (uintptr_t)&s->theirs),
	};
	PARAMS(set, CUpti_PCSamplingConfigurationInfoParams, pPCSamplingConfigurationInfo, void *context; size_t count;
	       void *pPCSamplingConfigurationInfo;, s->context, sizeof attributes / sizeof *attributes, attributes);
	PROFILE(cuptiPCSamplingSetConfigurationAttribute, set);
	for (size_t i = 0; i < set.count; i++) {
		if (attributes[i].status != CUPTI_SUCCESS) {
			gpuprof_cupti_fault("CUPTI refused a setting of PC sampling", attributes[i].status);
			return false;
		}
	}
	return call("cuptiPCSamplingStart", s);
}

static bool put_pcs(uint32_t state, struct sampler *s) {
	enum { LONGEST_NAME = 64 << 10 };
	for (size_t i = 0; i < s->ours.count && i < s->ours.room; i++) {
		struct pc_data *pc = pc_at(&s->ours, i), *last = i ? pc_at(&s->ours, i - 1) : NULL;
		if (!last || last->crc != pc->crc || last->function != pc->function) {
			struct pc_function f = {pc->crc, c->spool.now(), s->id, 0};
			if (!gpuprof_cupti_send_cubin(state, pc->crc) ||
			    !gpuprof_cupti_put_waiting(state, RECORD_PC_FUNCTION, &f, sizeof f, pc->function,
			                               pc->function ? strnlen(pc->function, LONGEST_NAME) : 0))
				return false;
		}
		struct pc head = {pc->offset, plan.stride > offsetof(struct pc_data, correlation) ? pc->correlation : 0, 0};
		size_t count = pc->count < s->reasons ? pc->count : s->reasons;
		if (!gpuprof_cupti_put_waiting(state, RECORD_PC, &head, sizeof head, pc->stalls, count * sizeof *pc->stalls))
			return false;
	}
	return true;
}

// fetch takes one buffer's worth, and reports whether there may be more.
static bool fetch(uint32_t state, struct sampler *s) {
	struct pc_buffer *b = &s->ours;
	*b = (struct pc_buffer){.size = b->size, .room = b->room, .pcs = b->pcs};
	PARAMS(get, CUpti_PCSamplingGetDataParams, pcSamplingData, void *context; void *pcSamplingData;, s->context, b);
	uint32_t result = c->cuptiPCSamplingGetData(&get);
	bool full = b->full || result == CUPTI_ERROR_OUT_OF_MEMORY;
	if (result != CUPTI_SUCCESS && !full) {
		gpuprof_cupti_fault("cuptiPCSamplingGetData failed: another process may be using the GPU's counters", result);
		return false;
	}
	if (!b->count && !b->total && !b->remaining && !full)
		return false;
	struct pc_totals totals = {b->total, b->dropped, b->foreign, s->id, full ? PCS_OVERFLOWED : 0};
	if (!put_pcs(state, s) || !PUT(state, RECORD_PC_TOTALS, SPARE_CALL, {&totals, sizeof totals}))
		gpuprof_cupti_fault("the decoder fell too far behind the PC samples", CUPTI_SUCCESS);
	EXIT_BEFORE_CUPTI();
	return b->count || b->total || b->remaining;
}

// drain reports false if samples were still coming after the given time.
static bool drain(uint32_t state, struct sampler *s, uint64_t wait_ns) {
	for (uint64_t deadline = c->spool.now() + wait_ns; s->running && s->context != s && fetch(state, s);)
		if (c->spool.now() > deadline)
			return false;
	return true;
}

static void finish(uint32_t state, struct sampler *s) {
	if (s->context == s) {
		if (s->running) // its context was destroyed
			gpuprof_cupti_unclaim_gpu(&s->claim);
		return;
	}
	if (s->running && call("cuptiPCSamplingStop", s) && drain(state, s, longest_wait))
		PUT(state, RECORD_PC_TOTALS, SPARE_NONE,
		    {&(struct pc_totals){.context = s->id, .flags = PCS_LAST}, sizeof(struct pc_totals)});
	s->running = false;
	// A CUPTI that is still on can write to its buffer, which must then stay, as must the claim.
	if (s->enabled && !call("cuptiPCSamplingDisable", s)) {
		s->context = s;
	} else {
		gpuprof_cupti_unclaim_gpu(&s->claim);
		free(s->theirs.pcs);
		free(s->ours.pcs);
		*s = (struct sampler){0};
	}
}

static struct sampler *find(const void *context) {
	for (struct sampler *s = samplers; s < samplers + CONTEXTS; s++)
		if (s->context == context)
			return s;
	return NULL;
}

static void begin(uint32_t state, void *context, uint32_t id) {
	uint32_t device;
	if (!gpuprof_cupti_device_of(context, &device))
		return;
	struct sampler *s = find(NULL);
	for (struct sampler *other = samplers; other < samplers + CONTEXTS; other++)
		if (other->running && other->context != other && other->device == device)
			s = NULL;
	if (!s) {
		PUT(state, RECORD_PC_TOTALS, SPARE_NONE,
		    {&(struct pc_totals){.context = id, .flags = PCS_SKIPPED}, sizeof(struct pc_totals)});
		return;
	}
	for (struct sampler *other = samplers; other < samplers + CONTEXTS; other++)
		if (other != s && other->claim.held && other->device == device) { // one that failed, or was abandoned
			s->claim = other->claim;
			other->claim.held = false;
		}
	if (!s->claim.held && !gpuprof_cupti_claim_gpu(device, &s->claim)) {
		gpuprof_cupti_fault("a context was traced but not sampled, because another process was sampling its GPU",
		                    CUPTI_SUCCESS);
		return;
	}
	s->id = id;
	s->device = device;
	s->context = context;
	s->running = start(state, s);
	if (!s->enabled)
		gpuprof_cupti_unclaim_gpu(&s->claim);
	EXIT_BEFORE_CUPTI();
}

void gpuprof_cupti_pcs_entry(uint32_t state, uint32_t actions, const void *data) {
	static __thread struct {
		uint32_t state, context, released;
	} seen;
	void *context = FIELD(void *, data, CUpti_CallbackData_context);
	uint32_t id = FIELD(uint32_t, data, CUpti_CallbackData_contextUid);
	if ((seen.state == state && seen.context == id && seen.released == released) || !context)
		return;
	// Starting would break a capture that is older than the recording.
	if ((actions & HAS_SYMBOL && gpuprof_cupti_is_captured(actions, data)) || !lock_within(longest_wait))
		return;
	if (c->state == state && !find(context))
		begin(state, context, id);
	seen.state = state;
	seen.context = id;
	seen.released = released;
	gpuprof_cupti_unlock_hardware();
}

// A caller that does not get the lock leaves the samples to the next tick.
void gpuprof_cupti_drain_pcs(void *context, uint64_t wait_ns) {
	if (!lock_within(wait_ns))
		return;
	for (struct sampler *s = samplers; s < samplers + CONTEXTS; s++)
		if (!context || s->context == context)
			drain(c->state, s, BRIEF_NS);
	gpuprof_cupti_unlock_hardware();
}

// CUPTI gives up a module's samples when the next one is loaded in its place.
void gpuprof_cupti_on_module(const void *data, bool loaded) {
	gpuprof_cupti_note_cubin(FIELD(void *, data, CUpti_ResourceData_resourceDescriptor), loaded);
	if (!lock_within(BRIEF_NS))
		return;
	void *context = FIELD(void *, data, CUpti_ResourceData_context);
	struct sampler *s = context ? find(context) : NULL;
	if (s)
		drain(c->state, s, SECOND_NS);
	gpuprof_cupti_trim_cubins(c->state, false);
	gpuprof_cupti_unlock_hardware();
}

void gpuprof_cupti_release_pcs(void *context) {
	struct sampler *s = context ? find(context) : NULL;
	if (!s)
		return;
	// The thread that holds the hardware lock may be waiting for a lock of the driver's that this one holds.
	if (!lock_within(2 * SECOND_NS)) {
		atomic_compare_exchange_strong(&s->context, &context, s);
		return;
	}
	if (s->context == context)
		finish(c->state, s);
	released++;
	gpuprof_cupti_unlock_hardware();
}

void gpuprof_cupti_unclaim_gpus(void) {
	for (struct sampler *s = samplers; s < samplers + CONTEXTS; s++)
		gpuprof_cupti_unclaim_gpu(&s->claim);
}

void gpuprof_cupti_end_pcs(uint32_t state) {
	if (!plan.period)
		return;
	for (struct sampler *s = samplers; s < samplers + CONTEXTS; s++)
		finish(state, s);
	gpuprof_cupti_trim_cubins(state, true);
}
