//go:build cupti && linux && cgo

// Beginning and ending the counters and the PC sampling of a recording.

#include "hardware.h"
#include "metrics.h"

// A recording can end while a launch holds the hardware lock, to start a sampler or to count a kernel.
// What that launch leaves on is switched off as soon as the lock is free.
static _Atomic uint32_t overdue; // the state of that recording, or zero
static struct gpuprof_ticker *overdue_ticker;

bool gpuprof_cupti_is_overdue(void) { return overdue; }

// end_overdue needs the hardware lock.
static void end_overdue(void) {
	uint32_t state = atomic_exchange(&overdue, 0);
	if (!state)
		return;
	gpuprof_cupti_end_pcs(state);
	gpuprof_cupti_end_counting();
	gpuprof_cupti_end_sampling(state);
}

static void try_overdue(void) {
	if (!overdue || !gpuprof_cupti_lock_hardware(0))
		return;
	end_overdue();
	gpuprof_cupti_unlock_hardware();
}

// This fails if the plan needs the hardware lock, and a counted kernel that has not ended still holds it.
bool gpuprof_cupti_begin_metrics(const struct plan *whole) {
	// A module's callback may hold the hardware lock, or a sampler that is starting or stopping.
	const uint64_t module_ns = 100000000, sampler_ns = 2000000000;
	const struct plan_metrics *plan = &whole->metrics;
	bool needs_lock = plan->count || whole->pcs.period;
	if (!gpuprof_cupti_lock_hardware(c->spool.now() + (needs_lock ? sampler_ns : module_ns)))
		return !needs_lock;
	if (overdue_ticker)
		c->spool.stop_ticker(overdue_ticker);
	overdue_ticker = NULL;
	end_overdue();

	gpuprof_cupti_plan_pcs(&whole->pcs);
	m->plan = *plan;
	const char *name = m->plan.names;
	for (uint32_t i = 0; i < plan->count; i++) {
		m->names[i] = name;
		name += strlen(name) + 1;
	}
	if (plan->count)
		gpuprof_cupti_reset_counting();
	gpuprof_cupti_unlock_hardware();
	return true;
}

void gpuprof_cupti_end_metrics(uint64_t deadline, enum metrics_ending ending) {
	enum { RETRY_NS = 20000000 };
	if (!gpuprof_cupti_lock_hardware(deadline)) {
		gpuprof_cupti_fault("a launch was still collecting counters, or starting to sample, when the recording ended",
		                    CUPTI_SUCCESS);
		overdue = c->state;
		// If there can be no ticker, the next start does its job.
		if (ending == END_ALL && !overdue_ticker)
			overdue_ticker = c->spool.start_ticker(try_overdue, RETRY_NS);
		return;
	}
	if (ending != EXIT_AMID_WORK)
		gpuprof_cupti_end_pcs(c->state);
	if (ending == END_ALL)
		gpuprof_cupti_end_counting();
	gpuprof_cupti_end_sampling(c->state);
	gpuprof_cupti_unlock_hardware();
}
