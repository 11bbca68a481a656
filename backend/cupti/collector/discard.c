//go:build cupti && linux && cgo

// Keeping CUPTI 12's buffers moving between recordings, while its kinds stay on. It gives
// them back in order, so one kernel that runs on holds up all of them. Once they have run
// out, CUPTI flushes ever more slowly, and has none for the next recording.

#include "activity.h"

enum { PERIOD_NS = 100000000, MOST_LENT = 64 };

static struct gpuprof_ticker *ticker;

// This destroys the records of running work, but that work belongs to no recording.
static void force_back(void) {
	uint64_t now = c->spool.now();
	c->flush_was_forced = true;
	gpuprof_cupti_flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
	gpuprof_cupti_abandon_buffers(now - PERIOD_NS); // any that are left have gone to another client
}

static void tick(void) {
	gpuprof_cupti_pace_buffers();
	if (gpuprof_cupti_lent_buffers() > MOST_LENT)
		force_back();
}

void gpuprof_cupti_begin_discarding(void) {
	if (gpuprof_cupti_traces_work())
		ticker = c->spool.start_ticker(tick, PERIOD_NS); // without one, the next start still gets the buffers back
}

void gpuprof_cupti_end_discarding(void) {
	if (ticker)
		c->spool.stop_ticker(ticker);
	ticker = NULL;
}

void gpuprof_cupti_discard_older_work(void) {
	if (!gpuprof_cupti_traces_work())
		return;
	uint64_t now = c->spool.now();
	gpuprof_cupti_flush(0);
	if (gpuprof_cupti_oldest_buffer() < now - PERIOD_NS)
		force_back();
}
