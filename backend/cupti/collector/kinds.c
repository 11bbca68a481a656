//go:build cupti && linux && cgo

// Switching CUPTI's kinds of activity record on and off.
//
// Before 13.0, disabling the kinds of GPU work can deadlock with a graph's launch, and can
// wait for the GPU with all launches locked out. Nothing tells whether that would be
// brief. So there those kinds stay on, and their records are discarded between recordings.

#include "activity.h"

static _Atomic bool wanted, enabled[PLAN_KINDS]; // a counted launch switches kinds too
static bool planned[PLAN_KINDS];                 // by the running recording
static _Atomic bool stays_on[PLAN_KINDS];
static _Atomic uint32_t staying_on; // how many are enabled

static uint32_t disable(uint32_t kind) {
	if (!enabled[kind])
		return CUPTI_SUCCESS;
	uint32_t result =
	    c->short_records ? c->cuptiActivityDisable_v2(c->subscriber, kind, NULL) : c->cuptiActivityDisable(kind);
	if (result == CUPTI_SUCCESS && atomic_exchange(&enabled[kind], false))
		staying_on -= stays_on[kind];
	return result;
}

static uint32_t note_enabled(uint32_t kind, uint32_t result) {
	if (result == CUPTI_SUCCESS && !atomic_exchange(&enabled[kind], true))
		staying_on += stays_on[kind];
	return result;
}

// A kind that is on is enabled again, as another client may have disabled it since.
static uint32_t enable(uint32_t kind, const struct plan_kind *plan) {
	stays_on[kind] = plan->stays_on;
	if (c->short_records)
		return note_enabled(kind, gpuprof_cupti_enable_short(c->subscriber, kind, &plan->form));
	return note_enabled(kind, (plan->dump ? c->cuptiActivityEnableAndDump : c->cuptiActivityEnable)(kind));
}

static bool is_in(const struct plan *plan, uint32_t kind) { return plan->kinds[kind].on && !plan->kinds[kind].apart; }

// A kind that describes objects is enabled again, so that it reports them again.
static bool is_due(const struct plan *plan, uint32_t kind) {
	return is_in(plan, kind) && (!planned[kind] || plan->kinds[kind].dump);
}

bool gpuprof_cupti_must_enable_kinds(const struct plan *plan) {
	for (uint32_t kind = 0; kind < PLAN_KINDS; kind++)
		if (is_due(plan, kind))
			return true;
	return false;
}

bool gpuprof_cupti_must_disable_kinds(const struct plan *plan) {
	for (uint32_t kind = 0; kind < PLAN_KINDS; kind++)
		if (planned[kind] && !is_in(plan, kind))
			return true;
	return false;
}

struct failure gpuprof_cupti_switch_kinds(const struct plan *plan) {
	for (uint32_t kind = 0; kind < PLAN_KINDS; kind++) {
		if (!planned[kind] || is_in(plan, kind))
			continue;
		planned[kind] = false;
		if (!stays_on[kind])
			disable(kind); // if this fails, the end of the recording tries again
	}
	for (uint32_t kind = 0; kind < PLAN_KINDS; kind++) {
		if (!is_due(plan, kind))
			continue;
		uint32_t result = enable(kind, &plan->kinds[kind]);
		if (result != CUPTI_SUCCESS)
			return (struct failure){c->short_records ? "cuptiActivityEnable_v2" : "cuptiActivityEnable", result, kind};
		planned[kind] = true;
	}
	return (struct failure){0};
}

struct failure gpuprof_cupti_enable_kinds(const struct plan *plan) {
	wanted = true;
	memset(planned, 0, sizeof planned);
	return gpuprof_cupti_switch_kinds(plan);
}

// The next recording tries again where this fails.
static void disable_where(bool staying) {
	uint32_t failure = CUPTI_SUCCESS;
	for (uint32_t kind = 0; kind < PLAN_KINDS; kind++)
		if (stays_on[kind] == staying)
			failure = disable(kind) ?: failure;
	if (failure != CUPTI_SUCCESS)
		gpuprof_cupti_notice(NOTICE_OTHER, "cuptiActivityDisable", failure,
		                     "CUPTI stays on, and may cost the program as much as a recording does");
}

void gpuprof_cupti_disable_kinds(void) {
	wanted = false;
	disable_where(false);
}

void gpuprof_cupti_disable_work_kinds(void) { disable_where(true); }

bool gpuprof_cupti_traces_work(void) { return staying_on; }

// Only a counted launch swaps kinds, so there are no short records. That launch may outlast its recording.
bool gpuprof_cupti_swap_kinds(uint32_t off, uint32_t on) {
	uint32_t result = disable(off);
	if (result == CUPTI_SUCCESS && on && !enabled[on] && wanted && phase_of(c->state) != IDLE)
		result = note_enabled(on, c->cuptiActivityEnable(on));
	if (result != CUPTI_SUCCESS)
		gpuprof_cupti_fault("CUPTI could not switch its kernel records off and on around a counted launch", result);
	return result == CUPTI_SUCCESS;
}

void gpuprof_cupti_force_record(void) {
	bool was_on = enabled[CUPTI_ACTIVITY_KIND_CONTEXT];
	note_enabled(CUPTI_ACTIVITY_KIND_CONTEXT, c->cuptiActivityEnableAndDump(CUPTI_ACTIVITY_KIND_CONTEXT));
	if (!was_on)
		disable(CUPTI_ACTIVITY_KIND_CONTEXT);
}
