//go:build cupti && linux && cgo

// Subscribing to CUPTI's callbacks.
//
// A subscription marks CUPTI's table of callbacks as present, and only then allocates it. By that time CUPTI is
// hearing the driver's calls. A thread that looks into the table in between follows a null pointer, or one to
// the last subscription's table. Ours is kept (see unsubscription.c), but another profiler's has been freed.
// A thread that updates graphs' nodes looks very often, and no lock of the driver's keeps it out.
//
// But whenever CUPTI hears a call, it first looks up the thread's state with pthread_getspecific. So during
// a subscription, CUPTI's calls of that function wait at our gate.

#define _GNU_SOURCE
#include <pthread.h>
#include <unistd.h>

#include "callbacks.h"
#include "guard.h"
#include "heap.h"
#include "imports.h"

static _Atomic pthread_t subscribing_thread;
static _Atomic uint64_t closed_until; // of the gate, by the latest subscription

static void *get_specific_at_gate(pthread_key_t key);
static struct brief_diversion get_specific = {"pthread_getspecific", get_specific_at_gate, pthread_getspecific};

// The thread may hold locks of the driver's. So it waits only for the subscription, and not for a later
// closing: a counted launch locks the gate with no limit, and may need those locks.
static void *get_specific_at_gate(pthread_key_t key) {
	bool is_subscribing = pthread_equal(pthread_self(), subscribing_thread);
	while (!is_subscribing && gpuprof_cupti_gate_stayed_closed(closed_until))
		gpuprof_cupti_sleep_at_gate();
	void *(*get_now)(pthread_key_t) = get_specific.theirs;
	return get_now(key);
}

static struct failure subscribe(void) {
	void *handle;
	TRY(cuptiSubscribe, &handle, (void *)gpuprof_cupti_on_callback, NULL);
	c->subscriber = handle;
	return (struct failure){0};
}

// close_and_settle gives the threads that are past the gate time to leave CUPTI. It tries again if the gate
// has opened by itself meanwhile, as in a process that is throttled.
static void close_and_settle(void) {
	enum { SETTLE_US = 500, TRIES = 3 };
	for (int try = 0; try < TRIES; try++) {
		closed_until = gpuprof_cupti_close_gate();
		usleep(SETTLE_US);
		if (gpuprof_cupti_gate_stayed_closed(closed_until))
			return;
	}
}

static struct failure subscribe_behind_gate(bool is_first) {
	// This makes CUPTI set itself up. That takes the driver's locks, which a thread at the gate may hold.
	TRY(cuptiGetThreadIdType, &(uint32_t){0});
	subscribing_thread = pthread_self();
	gpuprof_begin_diversion(c->cuptiSubscribe, &get_specific);
	// Freed memory can nearly always be read, so a later subscription is not worth a longer hold.
	if (is_first)
		close_and_settle();
	else
		closed_until = gpuprof_cupti_close_gate();
	struct failure failure = subscribe();
	gpuprof_cupti_open_gate(closed_until);
	gpuprof_end_diversion(c->cuptiSubscribe, &get_specific);
	return failure;
}

struct failure gpuprof_cupti_subscribe(void) {
	static bool has_subscribed;
	if (c->subscriber)
		return (struct failure){0};
	// No other thread can be using the driver before the first cuInit has finished.
	struct failure failure = c->initializing ? subscribe() : subscribe_behind_gate(!has_subscribed);
	has_subscribed = has_subscribed || !failure.call;
	gpuprof_cupti_divert_heap(c->library, c->cuptiSubscribe);
	return failure;
}
