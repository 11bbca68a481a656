// The calling thread, and the call that it is in.

#ifndef GPUPROF_CUPTI_CALLS_H
#define GPUPROF_CUPTI_CALLS_H

#include "state.h"

#pragma GCC visibility push(hidden)

// presence.c
// Only the thread that has taken an entry writes its marks.
struct presence {
	// The epoch of a recording, above the number of its launch calls that the thread is in.
	_Alignas(128) _Atomic uint32_t launches;
	_Atomic uint32_t gate;       // see guard.c
	void *_Atomic listens_under; // the subscriber, while the thread is in the listener
	_Atomic bool is_taken;
	struct presence *next;
};

static inline uint16_t launches_in(uint32_t mark, uint32_t state) {
	return epoch_of(mark) == epoch_of(state) ? mark : 0;
}

struct presence *gpuprof_cupti_find_presence(void);
// gpuprof_cupti_is_launching reports whether a launch call of the recording that has a state has not returned.
bool gpuprof_cupti_is_launching(uint32_t state);
// gpuprof_cupti_is_past_gate reports whether a thread has a mark of the gate's.
bool gpuprof_cupti_is_past_gate(uint32_t mark);
bool gpuprof_cupti_is_listening(const void *subscriber);

struct known_stream {
	uintptr_t handle;
	uint32_t context, generation, id;
};

// threads.c
// A caller has all that a launch needs to know of its thread in its first cache line.
extern __thread struct caller {
	_Alignas(64) uint32_t id;
	uint32_t runtime_call; // correlation id of the reported runtime call in progress
	uint32_t guarded_call; // correlation id of the call that is past the gate
	bool in_runtime_call;
	bool in_runtime_launch; // that call is reported as a launch
	bool must_flush;        // when that call returns
	bool made_node;         // the launch in progress went into a graph
	bool is_counting;       // it gets counters
	bool notifying;         // the listener's own CUDA calls do not notify it again
	bool muted;
	uint32_t records_to_prefetch; // see prefetch_record
	const uint8_t *next_record;
	uint32_t *fence; // where the next callback is to put its correlation id, or NULL
	uint64_t named;  // for name_thread
	struct presence *presence;
	struct stack *ranges;            // see markers.c
	struct known_stream last_stream; // see streams.c
} gpuprof_cupti_caller;

// this_caller looks the variable up, which in the agent takes a call. The compiler would repeat that for each use.
static inline struct caller *this_caller(void) {
	struct caller *me = &gpuprof_cupti_caller;
	__asm__("" : "+r"(me));
	return me;
}

static inline struct presence *presence_of(struct caller *me) { return me->presence ?: gpuprof_cupti_find_presence(); }

uint32_t gpuprof_cupti_find_thread(void);
bool gpuprof_cupti_fence(uint32_t *fence);
void gpuprof_cupti_note_seed(uint32_t state, const void *data);
void gpuprof_cupti_forget_seeds(void);

static inline uint32_t id_of_caller(const struct caller *me) { return me->id ?: gpuprof_cupti_find_thread(); }
static inline uint32_t thread_id(void) { return id_of_caller(&gpuprof_cupti_caller); }

// While a thread is muted its calls are ours, and their callbacks record only that they are.
static inline void mute(bool muted) { gpuprof_cupti_caller.muted = muted; }

// A kernel's record takes at most about this many bytes of a buffer.
enum { KERNEL_RECORD_SIZE = 224 };

// prefetch_record brings the place of a coming record into the cache. Another core has zeroed the thread's
// buffer, and CUPTI would wait for each line while the driver holds a lock that all launches need.
// A wrong guess does no harm.
static inline void prefetch_record(struct caller *me) {
	if (!me->records_to_prefetch)
		return;
	me->records_to_prefetch--;
	me->next_record += KERNEL_RECORD_SIZE;
	for (int at = 0; at < KERNEL_RECORD_SIZE; at += 64)
		prefetch_for_write(me->next_record + at);
}

// expect_records tells prefetch_record of the thread's new buffer. The call in progress writes its first record.
static inline void expect_records(const uint8_t *buffer, size_t size) {
	struct caller *me = this_caller();
	me->next_record = buffer;
	me->records_to_prefetch = size / KERNEL_RECORD_SIZE;
}

static inline struct call new_call(const struct caller *me, uint32_t domain, uint32_t id) {
	return (struct call){.time = c->spool.now(), .thread = id_of_caller(me), .id = id, .domain = domain};
}

// notify passes a call to the listener, and reports false if the call is the listener's own.
static inline bool notify(struct call *call, const char *text) {
	struct caller *me = this_caller();
	if (me->notifying)
		return false;
	struct presence *p = presence_of(me);
	me->notifying = true;
	atomic_store_explicit(&p->listens_under, c->subscriber, memory_order_relaxed);
	c->listener(call, (char *)text);
	atomic_store_explicit(&p->listens_under, NULL, memory_order_release);
	me->notifying = false;
	return true;
}

// streams.c
enum { STREAM_PER_THREAD = 2 }; // from cuda.h
uintptr_t gpuprof_cupti_stream_of(uint32_t actions, const void *data);
void *gpuprof_cupti_kernel_of(uint32_t actions, const void *data);
// gpuprof_cupti_shape_of returns a launch's grid, block and dynamic shared memory.
const uint32_t *gpuprof_cupti_shape_of(uint32_t actions, const void *data);
// gpuprof_cupti_stream_id returns the id that CUPTI's records give the call's stream, or zero if it has none.
uint32_t gpuprof_cupti_stream_id(uint32_t actions, const void *data);
bool gpuprof_cupti_is_captured(uint32_t actions, const void *data);

// outcomes.c
// gpuprof_cupti_note_wait follows a wait's exit, and reports whether that succeeded.
bool gpuprof_cupti_note_wait(uint32_t state, uint32_t id, uint32_t actions, const void *data);
// gpuprof_cupti_ask_for_errors tells the decoder of a fault that the program may not have heard of.
void gpuprof_cupti_ask_for_errors(void);

// instants.c
// gpuprof_cupti_report_instant does what DO_RECORD and DO_NOTIFY ask of a callback that has no entry and exit.
void gpuprof_cupti_report_instant(uint32_t state, uint32_t domain, uint32_t id, uint32_t actions, const void *data,
                                  const char *text);

#pragma GCC visibility pop

#endif
