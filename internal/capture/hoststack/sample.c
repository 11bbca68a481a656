//go:build ignore

// Reads the Python stacks of other threads: now and then, and as a backward pass begins. Those threads run
// on meanwhile and may free what is being read, so every read goes through the kernel.

#define _GNU_SOURCE
#include <stdlib.h>

#include "state.h"
#include "writer.h"

// Each kind of reading takes at most one part in this many of one processor's time.
static const uint64_t time_share = 100;
// These bound the mean period, around which each one varies.
static const uint64_t shortest_period = 10000000, longest_period = 1000000000;
// A thread is sampled only if it has launched nothing for this long.
static const uint64_t shortest_pause = 100000;

// keep_steady_frames drops the inner frames that were read under a caller which has moved on since.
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

// try_thread makes the definition of a thread's Python stack.
static bool try_thread(struct gpuprof_stacks *s, const struct thread *t) {
	gpuprof_stacks_begin(s);
	if (!gpuprof_stacks_add_python(s, copy_through_kernel, t->python_state, t->handle))
		return false;
	keep_steady_frames(s);
	return true;
}

static void sample_thread(struct gpuprof_stacks *s, const struct thread *t, uint64_t now, uint64_t period) {
	// A busy thread often changes a frame while it is read. Without more tries it would be sampled less.
	enum { TRIES = 4 };
	bool read = false;
	for (int i = 0; i < TRIES && !read; i++)
		read = try_thread(s, t);
	if (!read || !s->definition.head.python_frames)
		return;
	struct sample_record sample = {now, period, t->id, gpuprof_stacks_define(s)};
	if (sample.stack)
		SPOOL_PUT(s->spool, 0, RECORD_SAMPLE, 4 * SPARE_CALL, {&sample, sizeof sample});
}

static bool can_sample(const struct gpuprof_stacks *s) {
	return s->python_status == PYTHON_READY && s->can_copy && !s->python.is_finalizing();
}

static uint64_t processor_time(void) {
	struct timespec t;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t);
	return (uint64_t)t.tv_sec * 1000000000 + t.tv_nsec;
}

// A timer reads two clocks. The wall's goes on while a thread waits its turn, and in some sandboxes the
// processor's moves in steps of 10 ms.
struct timer {
	uint64_t wall, processor;
};

static struct timer start_timer(void) { return (struct timer){gpuprof_now(), processor_time()}; }

static uint64_t smaller(uint64_t a, uint64_t b) { return a < b ? a : b; }

static uint64_t time_since(struct timer t) { return smaller(gpuprof_now() - t.wall, processor_time() - t.processor); }

// clear_launched clears each thread's SINCE_SAMPLE, and reports whether a Python thread had that set.
static bool clear_launched(struct gpuprof_stacks *s) {
	bool has_launched = false;
	if (pthread_mutex_trylock(&s->lock))
		return false;
	for (struct thread *t = s->threads; t; t = t->next)
		if (atomic_fetch_and(&t->launched, ~SINCE_SAMPLE) & SINCE_SAMPLE && t->python_state)
			has_launched = true;
	pthread_mutex_unlock(&s->lock);
	return has_launched;
}

static void sample_quiet_threads(struct gpuprof_stacks *s, uint64_t now) {
	if (pthread_mutex_trylock(&s->lock))
		return;
	for (struct thread *t = can_sample(s) ? s->threads : NULL; t; t = t->next)
		if (t->alive && t->python_state && !(t->launched & SINCE_SAMPLE))
			sample_thread(s, t, now, now - s->last_sample);
	pthread_mutex_unlock(&s->lock);
}

// With even periods, samples would fall in step with a program's loop, and favour some parts of its pauses.
static uint64_t vary(struct gpuprof_stacks *s, uint64_t mean) {
	enum { LEAST_PERCENT = 10, MOST_PERCENT = 190 };
	return mean * (LEAST_PERCENT + rand_r(&s->seed) % (MOST_PERCENT - LEAST_PERCENT + 1)) / 100;
}

// A round of samples takes two calls if threads are launching. The second finds which of them have paused.
uint64_t gpuprof_stacks_sample(struct gpuprof_stacks *s, uint64_t now) {
	if (s->python_status == PYTHON_ABSENT || s->python_status == PYTHON_REFUSED)
		return UINT64_MAX;
	if (now < s->next_sample)
		return s->next_sample;
	// After a break, as between two recordings, nothing is known of what the threads did meanwhile.
	bool after_break = now - s->next_sample > longest_period / 10;
	if (!s->awaits_pauses && !after_break) {
		s->awaits_pauses = clear_launched(s);
		if (s->awaits_pauses) {
			s->next_sample = now + shortest_pause;
			return s->next_sample;
		}
	}
	s->awaits_pauses = false;
	struct timer timer = start_timer();
	if (!after_break)
		sample_quiet_threads(s, now);
	uint64_t period = smaller(time_since(timer) * time_share, longest_period);
	s->last_sample = now;
	s->next_sample = now + vary(s, period > shortest_period ? period : shortest_period);
	return s->next_sample;
}

void gpuprof_stacks_sample_waiters(struct gpuprof_stacks *s) {
	// A time without passes is saved up, to a limit.
	const uint64_t most_saved = longest_period;
	uint64_t now = gpuprof_now();
	if (now < s->next_waiters || !can_sample(s))
		return;
	struct timer timer = start_timer();
	for (struct thread *t = s->threads; t; t = t->next) {
		bool launched = atomic_fetch_and(&t->launched, ~SINCE_PASS) & SINCE_PASS;
		if (t->alive && t->python_state && launched && !t->is_autograd)
			sample_thread(s, t, now, 0);
	}
	s->next_waiters = now - smaller(now - s->next_waiters, most_saved) + time_since(timer) * time_share;
}
