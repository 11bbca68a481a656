//go:build cupti && linux && cgo

// What the driver tells of the program's work. A fault takes the times of all that CUPTI has not yet
// completed. A call that failed gives the error, and a wait that succeeded shows which work had finished.

#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "calls.h"

// Without such a record, more work is under suspicion, and nothing is lost.
static void put_outcome(uint32_t state, const struct call_outcome *outcome) {
	PUT(state, RECORD_OUTCOME, outcome->result ? SPARE_CALL : SPARE_ACTIVITY, {outcome, sizeof *outcome});
}

HOT bool gpuprof_cupti_note_wait(uint32_t state, uint32_t id, uint32_t actions, const void *data) {
	struct call_outcome wait = {
	    .correlation = FIELD(uint32_t, data, CUpti_CallbackData_correlationId),
	    .function = id,
	    .result = *FIELD(uint32_t *, data, CUpti_CallbackData_functionReturnValue),
	    .context = FIELD(uint32_t, data, CUpti_CallbackData_contextUid),
	};
	if (!wait.result)
		wait.stream = gpuprof_cupti_stream_id(actions, data);
	put_outcome(state, &wait);
	return !wait.result;
}

// Reading a limit waits for nothing and breaks no capture, but fails once the context has.
static struct failure read_limit_of(void *context) {
	enum { STACK_SIZE = 0 }; // of CUlimit
	uint32_t (*get_limit)(size_t *, int) = dlsym(c->driver, "cuCtxGetLimit");
	if (!get_limit)
		return (struct failure){0};
	TRY(cuCtxPushCurrent_v2, context);
	uint32_t result = get_limit(&(size_t){0}, STACK_SIZE);
	c->cuCtxPopCurrent_v2(&context);
	return (struct failure){"cuCtxGetLimit", result, 0};
}

// Only a primary context can be kept from being destroyed meanwhile.
static struct failure try_primary_context(int device) {
	int is_active;
	void *context;
	DRIVER(cuDevicePrimaryCtxGetState, (int, uint32_t *, int *), device, &(uint32_t){0}, &is_active);
	if (!is_active)
		return (struct failure){0};
	DRIVER(cuDevicePrimaryCtxRetain, (void **, int), &context, device);
	struct failure failure = read_limit_of(context);
	DRIVER(cuDevicePrimaryCtxRelease_v2, (int), device);
	return failure;
}

static struct failure try_devices(void) {
	int count;
	DRIVER(cuDeviceGetCount, (int *), &count);
	for (int ordinal = 0, device; ordinal < count; ordinal++) {
		DRIVER(cuDeviceGet, (int *, int), &device, ordinal);
		struct failure failure = try_primary_context(device);
		if (failure.result)
			return failure;
	}
	return (struct failure){0};
}

static _Atomic bool is_asking;

static void *ask(void *state) {
	mute(true);
	struct call_outcome outcome = {.result = try_devices().result};
	if (outcome.result)
		put_outcome((uintptr_t)state, &outcome);
	is_asking = false;
	return NULL;
}

// A call of the program's that waits for hung work may hold a lock of the driver's. So the question has a
// thread of its own, which takes no signals, and is given only a moment.
void gpuprof_cupti_ask_for_errors(void) {
	enum { PATIENCE_NS = 100000000, POLL_US = 100 };
	if (atomic_exchange(&is_asking, true))
		return;
	sigset_t all, before;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	pthread_t thread;
	int error = pthread_create(&thread, NULL, ask, (void *)(uintptr_t)c->state);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (error) {
		is_asking = false;
		return;
	}
	pthread_detach(thread);
	for (uint64_t deadline = c->spool.now() + PATIENCE_NS; is_asking && c->spool.now() < deadline;)
		usleep(POLL_US);
}
