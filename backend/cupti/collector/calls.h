// The calling thread, and the call that it is in.

#ifndef GPUPROF_CUPTI_CALLS_H
#define GPUPROF_CUPTI_CALLS_H

#include "state.h"

#pragma GCC visibility push(hidden)

// threads.c
extern __thread struct caller {
	uint32_t id;
	uint32_t runtime_launch; // correlation id of the launching runtime call in progress
	bool in_runtime_launch;
	bool made_node; // the launch in progress went into a graph
	bool notifying; // the listener's own CUDA calls do not notify it again
	bool muted;
	uint32_t *fence; // where the next callback is to put its correlation id, or NULL
	uint64_t named;  // for name_thread
} gpuprof_cupti_caller;

uint32_t gpuprof_cupti_find_thread(void);
bool gpuprof_cupti_fence(uint32_t *fence);
void gpuprof_cupti_note_seed(uint32_t state, const void *data);

static inline uint32_t thread_id(void) { return gpuprof_cupti_caller.id ?: gpuprof_cupti_find_thread(); }

// While a thread is muted its calls are ours, and their callbacks record only that they are.
static inline void mute(bool muted) { gpuprof_cupti_caller.muted = muted; }

static inline struct call new_call(uint32_t domain, uint32_t id) {
	return (struct call){.time = c->spool.now(), .thread = thread_id(), .id = id, .domain = domain};
}

// notify passes a call to the listener, and reports false if the call is the listener's own.
static inline bool notify(struct call *call, const char *text) {
	if (gpuprof_cupti_caller.notifying)
		return false;
	gpuprof_cupti_caller.notifying = true;
	c->listener(call, (char *)text);
	gpuprof_cupti_caller.notifying = false;
	return true;
}

// streams.c
enum { STREAM_PER_THREAD = 2 }; // from cuda.h
uintptr_t gpuprof_cupti_stream_of(uint32_t actions, const void *data);
void *gpuprof_cupti_kernel_of(uint32_t actions, const void *data);
// gpuprof_cupti_shape_of returns a launch's grid, block and dynamic shared memory.
enum { SHAPE_SIZE = 7 * sizeof(uint32_t) };
const uint32_t *gpuprof_cupti_shape_of(uint32_t actions, const void *data);
bool gpuprof_cupti_is_captured(uint32_t actions, const void *data);

// instants.c
// gpuprof_cupti_report_instant does what DO_RECORD and DO_NOTIFY ask of a callback that has no entry and exit.
void gpuprof_cupti_report_instant(uint32_t state, uint32_t domain, uint32_t id, uint32_t actions, const void *data,
                                  const char *text);

#pragma GCC visibility pop

#endif
