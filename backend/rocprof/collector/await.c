//go:build rocm && linux && cgo

// Waits for the SDK to report work.

#include <unistd.h>

#include "state.h"

// Waiting for reports may take one part in SHARE of the program's time, with bursts of up to BURST_NS.
enum { SHARE = 100, BURST_NS = 20000000, POLL_NS = 50000, LONGEST_POLL_NS = 3 * POLL_NS };

// The time at which the waits so far will be within their share again.
static _Atomic uint64_t within_share_at;

static bool outstanding(uint16_t epoch) {
	_Atomic int32_t *left = pending(epoch);
	return left[PENDING_KERNELS] > 0 || left[PENDING_COPIES] > 0 || left[PENDING_TRACES] > 0 ||
	       left[PENDING_COUNTS] > 0;
}

// A call that waits for the GPU can return before the runtime's own thread has
// reported that work, and the program may end next, with no exit handlers.
//
// The count includes other streams' work, which may run for long. So one wait takes
// at most half of what is left of the burst.
void gpuprof_rocprof_await_work(uint16_t epoch) {
	if (!outstanding(epoch))
		return;
	uint64_t since = c->spool.now(), now = since, due = within_share_at;
	int64_t allowed = (BURST_NS - (int64_t)(due > now ? due - now : 0) / SHARE) / 2;
	if (allowed < POLL_NS)
		return;
	// A busy machine that delays this thread may be delaying the runtime's too. Such a delay counts
	// against the share, but does not end this wait.
	while (outstanding(epoch) && allowed > 0) {
		uint64_t before = now;
		usleep(POLL_NS / 1000);
		now = c->spool.now();
		allowed -= now - before < LONGEST_POLL_NS ? now - before : LONGEST_POLL_NS;
	}
	while (!atomic_compare_exchange_weak(&within_share_at, &due, (due > since ? due : since) + (now - since) * SHARE)) {
	}
}

// gpuprof_rocprof_await_idle comes before the SDK begins to serialise kernels. The SDK makes the first
// serialised kernel wait for all that are in flight, but notices only the end of a serialised one.
// So any other kernel that is in flight then would block the queue for ever.
struct roc_failure gpuprof_rocprof_await_idle(void) {
	enum { TIMEOUT_NS = 1000000000, SETTLE_US = 2000 };
	uint64_t deadline = c->spool.now() + TIMEOUT_NS;
	do {
		while (c->in_flight > 0) {
			if (c->spool.now() > deadline)
				return (struct roc_failure){"await earlier kernels", ROCPROFILER_STATUS_ERROR_CONTEXT_CONFLICT};
			usleep(POLL_NS / 1000);
		}
		if (epoch_of(c->state) > 1) // the SDK takes a kernel off its count just after reporting it
			usleep(SETTLE_US);
	} while (c->in_flight > 0); // a launch that began in the last recording may have reached the queue only now
	return SUCCESS;
}
