//go:build cupti && linux && cgo

// Getting records out of CUPTI while a recording runs. No flush here is forced:
// that would destroy the records of queued work.

#define _GNU_SOURCE
#include <unistd.h>

#include "activity.h"
#include "calls.h"

uint32_t gpuprof_cupti_flush(uint32_t flags) {
	uint64_t began = c->spool.now();
	uint32_t result = c->cuptiActivityFlushAll(flags);
	c->flushed_at = began;
	if (result != CUPTI_SUCCESS)
		gpuprof_cupti_fault("cuptiActivityFlushAll failed", result);
	return result;
}

bool gpuprof_cupti_drain(uint64_t before, uint64_t deadline) {
	enum { POLL_US = 200 };
	gpuprof_cupti_flush(0);
	while (gpuprof_cupti_oldest_buffer() < before) {
		if (c->spool.now() >= deadline)
			return false;
		usleep(POLL_US);
		gpuprof_cupti_flush(0);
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

static bool put_loss(uint64_t source, uint64_t count, uint32_t spare) {
	struct loss loss = {source, count};
	return PUT(c->state, RECORD_LOSS, spare, {&loss, sizeof loss});
}

bool gpuprof_cupti_put_losses(uint32_t spare) { return drain_losses(c->lost, LOSS_SOURCES, spare, put_loss); }

struct moment gpuprof_cupti_moment(void) {
	struct moment moment = {.time = c->spool.now()};
	if (!gpuprof_cupti_fence(&moment.fence))
		gpuprof_cupti_fault("CUPTI stopped calling back: another profiler may have taken it over", CUPTI_SUCCESS);
	return moment;
}

void gpuprof_cupti_flush_and_tick(uint32_t state, struct moment moment) {
	gpuprof_cupti_flush(0);
	moment.other = gpuprof_cupti_oldest_buffer();
	gpuprof_cupti_count_drops();
	// The decoder takes a tick to mean that it has been told of every earlier loss.
	if (gpuprof_cupti_put_losses(SPARE_CALL))
		PUT(state, RECORD_TICK, SPARE_CALL, {&moment, sizeof moment});
}

// time_for_flushes is how long the program's threads may have flushed by now. A small allowance covers a short
// program however that ends. Only a process whose ending the agent cannot hear goes on paying.
static uint64_t time_for_flushes(void) {
	enum { ALLOWANCE_NS = 2000000, UNHEARD_ALLOWANCE_NS = 5000000, SHARE = 100 };
	return c->hears_endings ? ALLOWANCE_NS : UNHEARD_ALLOWANCE_NS + (c->spool.now() - c->since) / SHARE;
}

// gpuprof_cupti_flush_after_wait follows the program's wait for the GPU, because the process may end next.
HOT void gpuprof_cupti_flush_after_wait(uint32_t state) {
	// On a busy machine one flush can use up the whole allowance, so the first few do not depend on it.
	enum { SURE_FLUSHES = 8 };
	static _Atomic uint64_t flushes, spent;
	c->waits++;
	if (flushes >= SURE_FLUSHES && spent > time_for_flushes())
		return;
	flushes++;
	uint64_t now = c->spool.now();
	gpuprof_cupti_flush_and_tick(state, (struct moment){.time = now});
	spent += c->spool.now() - now;
}
