//go:build cupti && linux && cgo

// What keeps a program safe from CUPTI 12.9. There, a graph that runs beside another
// stream's kernels can fault or hang the GPU, when CUPTI reuses one of its device buffers.
// So a launch that could bring that about ends the tracing of GPU work, for good.
//
// Disabling the kinds waits for the GPU with all launches locked out, so it is done only
// when the GPU is idle. That can be known because the kinds have been on ever since the
// first recording: all work that is not done has a record in a buffer that CUPTI holds.
// After a forced flush, that holds again only once the program has waited for its work.

#include <pthread.h>

#include "activity.h"
#include "calls.h"
#include "guard.h"

enum { RETRY_NS = 5000000, SHORT_WORK_NS = 20000000, LONGEST_PAUSE_NS = 1000000000 };

enum { CONTEXTS = 32, STREAMS = 16, SEVERAL = 2 };

// The streams with kernels or graphs that the program has not waited for. Contexts that share
// an entry only end the tracing sooner than they need to.
static struct context {
	struct stream {
		uintptr_t identity; // or zero, or SEVERAL in the last place once there are too many
		uint64_t last_launch;
		bool has_graph;
	} streams[STREAMS];
} contexts[CONTEXTS];
static _Atomic uint64_t launches;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; // for contexts

static _Atomic bool overlapped;
static _Atomic uint64_t first_closing; // of the gate, by the launch that was about to overlap

bool gpuprof_cupti_has_overlapped(void) { return overlapped; }

static void switch_off_if_idle(uint64_t until) {
	if (!gpuprof_cupti_await_launches(until) || !gpuprof_cupti_drain(UINT64_MAX, until))
		return;
	gpuprof_cupti_lock_gate();
	bool idle = !c->flush_was_forced && gpuprof_cupti_gate_stayed_closed(until) && gpuprof_cupti_await_launches(0);
	if (idle)
		gpuprof_cupti_disable_work_kinds();
	gpuprof_cupti_unlock_gate();
}

// After the first try, the gate is closed only when no work has been waiting for long.
static void try_to_switch_off(void) {
	static uint64_t next_try;
	uint64_t until = atomic_exchange(&first_closing, 0), now = c->spool.now();
	if (!until) {
		if (!gpuprof_cupti_traces_work() || c->flush_was_forced || now < next_try)
			return;
		gpuprof_cupti_flush(0);
		if (gpuprof_cupti_oldest_buffer() < now - SHORT_WORK_NS)
			return;
		until = gpuprof_cupti_close_gate();
		next_try = now + LONGEST_PAUSE_NS;
	}
	switch_off_if_idle(until);
	gpuprof_cupti_open_gate(until);
}

static void end_tracing(uint32_t state) {
	if (atomic_exchange(&overlapped, true))
		return;
	first_closing = gpuprof_cupti_close_gate();
	gpuprof_cupti_put_observation(state, SAW_OVERLAP);
	if (!c->spool.start_ticker(try_to_switch_off, RETRY_NS))
		overlapped = false; // the next such launch tries again
}

static struct stream *streams_of(const void *data) {
	return contexts[FIELD(uint32_t, data, CUpti_CallbackData_contextUid) % CONTEXTS].streams;
}

// What a thread saw as it began to wait for the GPU.
static __thread uint64_t launches_before_wait;
static __thread bool forced_before_wait;

// A thread's own stream is known by an address of the thread's. The result is never zero:
// the legacy stream's other handle is 1.
static uintptr_t identity_of(uint32_t actions, const void *data) {
	uintptr_t stream = gpuprof_cupti_stream_of(actions, data);
	return stream == STREAM_PER_THREAD ? (uintptr_t)&launches_before_wait : stream | 1;
}

// note_launch reports whether a graph may now run beside another stream's work.
static bool note_launch(struct stream *streams, uintptr_t identity, bool is_graph) {
	struct stream *own = NULL, *unused = NULL;
	bool overlaps = false;
	for (struct stream *s = streams; s < streams + STREAMS; s++) {
		if (s->identity == identity)
			own = s;
		else if (!s->identity)
			unused = unused ?: s;
		else if (is_graph || s->has_graph)
			overlaps = true;
	}
	struct stream *s = own ?: unused ?: &streams[STREAMS - 1];
	*s = (struct stream){own || unused ? identity : SEVERAL, ++launches, s->has_graph || is_graph};
	return overlaps;
}

void gpuprof_cupti_overlap_entry(uint32_t state, uint32_t actions, const void *data) {
	if (actions & WAITS) {
		launches_before_wait = launches;
		forced_before_wait = c->flush_was_forced;
		return;
	}
	if (!gpuprof_cupti_traces_work() || gpuprof_cupti_is_captured(actions, data))
		return;
	pthread_mutex_lock(&lock);
	bool overlaps = note_launch(streams_of(data), identity_of(actions, data), actions & LAUNCHES_GRAPH);
	pthread_mutex_unlock(&lock);
	if (overlaps)
		end_tracing(state);
}

static bool has_waited_for_all(void) {
	for (struct context *context = contexts; context < contexts + CONTEXTS; context++)
		for (int i = 0; i < STREAMS; i++)
			if (context->streams[i].identity)
				return false;
	return true;
}

// A wait for a stream, or for its context, shows that its earlier work has ended.
void gpuprof_cupti_overlap_exit(uint32_t actions, const void *data) {
	if (!(actions & WAITS))
		return;
	bool whole_context = !(actions & STREAM_MASK);
	struct stream *streams = streams_of(data);
	pthread_mutex_lock(&lock);
	for (struct stream *s = streams; s < streams + STREAMS; s++)
		if (s->last_launch <= launches_before_wait && (whole_context || s->identity == identity_of(actions, data)))
			*s = (struct stream){0};
	if (forced_before_wait && (whole_context || has_waited_for_all()))
		c->flush_was_forced = false;
	pthread_mutex_unlock(&lock);
}
