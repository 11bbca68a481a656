//go:build rocm && linux && cgo

// Waits for the SDK to report work.

#include <unistd.h>

#include "state.h"

static struct collector *const c = &gpuprof_rocprof;

enum { SHARE = 100, ADVANCE_NS = 20000000, POLL_NS = 50000, LONGEST_POLL_NS = 3 * POLL_NS };

// The time by which the waits so far will have cost one part in SHARE.
static _Atomic uint64_t repaid;

static bool outstanding(uint16_t epoch) {
	_Atomic int32_t *left = pending(epoch);
	return left[PENDING_KERNELS] > 0 || left[PENDING_COPIES] > 0 || left[PENDING_TRACES] > 0 ||
	       left[PENDING_COUNTS] > 0;
}

// A call that waits for the GPU can return before the runtime's own thread has
// reported that work, and the program may end next, with no exit handlers.
//
// The count includes other streams' work, which may run for long. So one wait takes
// at most half of what is left of the advance.
void gpuprof_rocprof_await_work(uint16_t epoch) {
	if (!outstanding(epoch))
		return;
	uint64_t since = c->spool.now(), now = since, due = repaid;
	int64_t allowed = (ADVANCE_NS - (int64_t)(due > now ? due - now : 0) / SHARE) / 2;
	if (allowed < POLL_NS)
		return;
	// A machine that holds this thread up may be holding up the runtime's too, so
	// such time is paid for but does not end the wait.
	while (outstanding(epoch) && allowed > 0) {
		uint64_t before = now;
		usleep(POLL_NS / 1000);
		now = c->spool.now();
		allowed -= now - before < LONGEST_POLL_NS ? now - before : LONGEST_POLL_NS;
	}
	while (!atomic_compare_exchange_weak(&repaid, &due, (due > since ? due : since) + (now - since) * SHARE)) {
	}
}

// gpuprof_rocprof_await_idle comes before the SDK begins to serialise kernels. The first
// of those waits for all that the SDK has in flight, but only a serialised kernel's end
// counts there, so any other would block its queue for ever.
struct roc_failure gpuprof_rocprof_await_idle(void) {
	enum { PATIENCE_NS = 1000000000, SETTLE_US = 2000 };
	for (uint64_t deadline = c->spool.now() + PATIENCE_NS; c->in_flight > 0; usleep(POLL_NS / 1000))
		if (c->spool.now() > deadline)
			return (struct roc_failure){"await earlier kernels", ROCPROFILER_STATUS_ERROR_CONTEXT_CONFLICT};
	if (epoch_of(c->state) > 1) // the SDK takes a kernel off its count just after reporting it
		usleep(SETTLE_US);
	return (struct roc_failure){0};
}
