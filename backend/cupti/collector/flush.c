//go:build cupti && linux && cgo

// Getting records out of CUPTI while a recording runs. No flush here is forced:
// that would destroy the records of queued work.

#define _GNU_SOURCE
#include <unistd.h>

#include "state.h"

static struct collector *const c = &gpuprof_cupti;

uint32_t gpuprof_cupti_flush(uint32_t flags) {
	uint32_t result = c->cuptiActivityFlushAll(flags);
	if (result != CUPTI_SUCCESS)
		gpuprof_cupti_fault("cuptiActivityFlushAll failed", result);
	return result;
}

bool gpuprof_cupti_drain(uint64_t before, uint64_t deadline) {
	enum { POLL_US = 200 };
	for (gpuprof_cupti_flush(0); gpuprof_cupti_oldest_buffer() < before; gpuprof_cupti_flush(0)) {
		if (c->spool.now() >= deadline)
			return false;
		usleep(POLL_US);
	}
	return true;
}

// Reading CUPTI's count of dropped records resets it.
void gpuprof_cupti_count_drops(void) {
	size_t dropped = 0;
	uint32_t result = c->cuptiActivityGetNumDroppedRecords(NULL, 0, &dropped);
	if (result != CUPTI_SUCCESS)
		gpuprof_cupti_fault("cuptiActivityGetNumDroppedRecords failed", result);
	c->lost[LOSS_VENDOR] += dropped;
}

bool gpuprof_cupti_put_losses(uint32_t spare) {
	bool all = true;
	for (uint64_t source = 0; source < LOSS_SOURCES; source++) {
		struct loss loss = {source, c->lost[source] ? atomic_exchange(&c->lost[source], 0) : 0};
		if (loss.count && !put(c->state, RECORD_LOSS, spare, &loss, sizeof loss, NULL, 0)) {
			c->lost[source] += loss.count;
			all = false;
		}
	}
	return all;
}

struct moment gpuprof_cupti_moment(void) {
	struct moment moment = {.time = c->spool.now()};
	if (!gpuprof_cupti_fence(&moment.fence))
		gpuprof_cupti_fault("CUPTI stopped calling back: another profiler may have taken it over", CUPTI_SUCCESS);
	return moment;
}

static void flush_and_tell(uint32_t state, struct moment moment) {
	gpuprof_cupti_flush(0);
	moment.other = gpuprof_cupti_oldest_buffer();
	gpuprof_cupti_count_drops();
	// A tick vouches for what came before it.
	if (gpuprof_cupti_put_losses(SPARE_CALL))
		put(state, RECORD_TICK, SPARE_CALL, &moment, sizeof moment, NULL, 0);
}

void gpuprof_cupti_tick(void) {
	gpuprof_cupti_pace_buffers();
	gpuprof_cupti_drain_pcs(NULL, 0);
	flush_and_tell(c->state, gpuprof_cupti_moment());
}

// gpuprof_cupti_settle flushes on the program's thread, which may end the process
// next, if it can afford to. It spends a hundredth of the time
// since the collector was attached, and an advance that covers a short program.
void gpuprof_cupti_settle(uint32_t state) {
	enum { SHARE = 100, ADVANCE_NS = 5000000 };
	static _Atomic uint64_t spent;
	uint64_t now = c->spool.now();
	if (spent > ADVANCE_NS + (now - c->since) / SHARE)
		return;
	flush_and_tell(state, (struct moment){.time = now});
	spent += c->spool.now() - now;
}
