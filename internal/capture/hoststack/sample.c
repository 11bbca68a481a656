//go:build ignore

// Samples the Python stacks of launching threads, from the agent's own thread. Those threads run on
// meanwhile and may free what is being read, so every read goes through the kernel.

#define _GNU_SOURCE
#include "state.h"
#include "writer.h"

// The period grows where sampling would otherwise take more than a hundredth of one processor.
static const uint64_t shortest_period = 10000000, longest_period = 1000000000, idle_share = 100;

// keep_steady_frames drops the inner frames that were read under a caller which has moved on since. What
// remains is a stack that the thread really had.
static void keep_steady_frames(struct gpuprof_stacks *s) {
	const struct python_stack *stack = &s->python_stack;
	uint32_t first = stack->count;
	bool moved = false;
	while (first > 0 && !moved &&
	       gpuprof_python_is_still(&s->python, copy_through_kernel, &stack->places[first - 1], &moved))
		first--;
	struct definition *d = &s->definition;
	d->head.python_frames = stack->count - first;
	memmove(d->python, d->python + first, d->head.python_frames * sizeof *d->python);
}

// try_thread returns the number of a thread's Python stack, or zero.
static uint32_t try_thread(struct gpuprof_stacks *s, const struct thread *t) {
	struct python_stack *stack = &s->python_stack;
	gpuprof_stacks_begin(s);
	if (!gpuprof_python_walk(&s->python, copy_through_kernel, t->python_state, t->handle, stack))
		return 0;
	s->definition.head.flags |= stack->cut ? PYTHON_CUT : 0;
	for (uint32_t i = 0; i < stack->count; i++)
		if (!gpuprof_stacks_add_python(s, copy_through_kernel, &stack->places[i]))
			return 0;
	keep_steady_frames(s);
	return s->definition.head.python_frames ? gpuprof_stacks_define(s) : 0;
}

static void sample_thread(struct gpuprof_stacks *s, const struct thread *t, uint64_t now, uint64_t period) {
	// A busy thread often changes a frame while it is read. Without more tries it would be sampled less.
	enum { TRIES = 4 };
	struct sample_record sample = {.time = now, .period = period, .thread = t->id};
	for (int i = 0; i < TRIES && !sample.stack; i++)
		sample.stack = try_thread(s, t);
	if (sample.stack)
		SPOOL_PUT(s->spool, 0, RECORD_SAMPLE, 4 * SPARE_CALL, {&sample, sizeof sample});
}

static uint64_t processor_time(void) {
	struct timespec t;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t);
	return (uint64_t)t.tv_sec * 1000000000 + t.tv_nsec;
}

uint64_t gpuprof_stacks_sample(struct gpuprof_stacks *s, uint64_t now) {
	if (s->python_status == PYTHON_ABSENT || s->python_status == PYTHON_REFUSED)
		return UINT64_MAX;
	if (now < s->next_sample)
		return s->next_sample;
	// After a pause, as between two recordings, nothing is known of what the threads did meanwhile.
	bool paused = now - s->next_sample > longest_period / 10;
	uint64_t began = processor_time();
	if (!pthread_mutex_trylock(&s->lock)) {
		bool readable = s->python_status == PYTHON_READY && s->can_copy && !s->python.is_finalizing();
		for (struct thread *t = s->threads; readable && t; t = t->next) {
			bool launched = atomic_exchange(&t->launched, false);
			if (t->alive && t->python_state && !launched && !paused)
				sample_thread(s, t, now, now - s->last_sample);
		}
		pthread_mutex_unlock(&s->lock);
	}
	uint64_t period = (processor_time() - began) * idle_share;
	s->last_sample = now;
	s->next_sample = now + (period < shortest_period  ? shortest_period
	                        : period < longest_period ? period
	                                                  : longest_period);
	return s->next_sample;
}
