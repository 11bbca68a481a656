//go:build ignore

// Takes the stack of a launch, on the program's thread. One that is known costs no lock and no system call.

#define _GNU_SOURCE
#include <errno.h>

#include "state.h"
#include "unwind.h"

// A position is what a launch knows of its stack without unwinding it.
struct position {
	const char *python_state; // NULL on a thread that Python does not know
	bool has_python_frames;
	// The native frames that count lie from start to end. End is zero if they are not on the thread's own stack.
	uintptr_t start, end;
	uint64_t key;
};

// Once Python begins to finalize, it frees the states of its daemon threads.
INLINE const char *python_state(const struct gpuprof_stacks *s) {
	return s->python.is_finalizing() ? NULL : s->python.this_thread();
}

// locate reports false if Python's frames have to be checked first.
UNSANITIZED INLINE bool locate(const struct gpuprof_stacks *s, const struct thread *t, uintptr_t start,
                               struct position *p) {
	enum python_status status = atomic_load_explicit(&s->python_status, memory_order_acquire);
	*p = (struct position){.python_state = status >= PYTHON_UNCHECKED ? python_state(s) : NULL, .start = start};
	if (p->python_state && status != PYTHON_READY)
		return false;
	const char *entry = NULL;
	if (p->python_state)
		p->key = python_hash_frames(&s->python, p->python_state, &entry);
	p->has_python_frames = p->key != 0;
	if (!atomic_load_explicit(&s->native, memory_order_relaxed)) {
		p->end = start;
	} else if (start >= t->low && start < t->high) {
		bool entered = p->has_python_frames && (uintptr_t)entry > start && (uintptr_t)entry < t->high;
		p->end = entered ? (uintptr_t)entry : t->high;
	}
	p->key = mix(p->key, p->end - start);
	return true;
}

UNSANITIZED INLINE uint32_t find(struct gpuprof_stacks *s, struct thread *t, struct position *p) {
	return p->end ? known_find(&s->known, &t->trail, &p->key, (const void *)p->start, (const void *)p->end) : 0;
}

// note_launch tells the samplers of a launch.
INLINE void note_launch(struct gpuprof_stacks *s, struct thread *t, const struct position *p) {
	atomic_store_explicit(&t->python_state, p->python_state, memory_order_relaxed);
	atomic_store_explicit(&t->launched, SINCE_SAMPLE | SINCE_PASS, memory_order_relaxed);
	if (atomic_load_explicit(&s->in_pass, memory_order_relaxed) != t->is_autograd)
		atomic_store_explicit(&s->in_pass, t->is_autograd, memory_order_relaxed);
}

// add_slot takes the offsets in words of a slot and of the one before. It reports false if there is no room.
UNSANITIZED static bool add_slot(struct slots *slots, const uint64_t *start, uint64_t offset, uint64_t before) {
	uint64_t distance = offset - before;
	if (slots->count + distance / FAR >= MAX_SLOTS)
		return false;
	for (; distance >= FAR; distance -= FAR)
		slots->distances[slots->count++] = FAR;
	slots->distances[slots->count] = distance;
	slots->low_bits[slots->count++] = start[offset];
	slots->words = add_word(slots->words, start[offset], offset);
	return true;
}

// add_native_frames reports false if a module could not be sent.
static __attribute__((noinline)) bool add_native_frames(struct gpuprof_stacks *s, const struct thread *t,
                                                        const struct position *p) {
	struct stack_head *head = &s->definition.head;
	struct unwinder u;
	unwind_from_here(&u, p->end ? t->high : 0);
	struct module *agent = gpuprof_stacks_module(s, u.pc), *m = agent;
	uint64_t offset = 0;
	while (m) {
		enum unwound result = gpuprof_unwind_step(&u, m);
		// Past the end lies the function that called the interpreter.
		if (result == UNWOUND_ALL || (result == UNWOUND_FRAME && p->end && u.slot >= p->end))
			return true;
		if (result == UNWOUND_FAILED || head->native_frames == MAX_NATIVE_FRAMES)
			break;
		if (u.slot > p->start) { // else it is of a frame that only a new stack has
			uint64_t before = offset;
			offset = (u.slot - p->start) / sizeof(uint64_t);
			if (!add_slot(&s->slots, (const uint64_t *)p->start, offset, before))
				break;
		}
		m = gpuprof_stacks_module(s, u.pc - 1);
		if (m && u.pc - m->bias > UINT32_MAX)
			break;
		if (m && m != agent && !gpuprof_stacks_add_native(s, m, u.pc))
			return false;
	}
	head->flags |= NATIVE_CUT;
	return true;
}

static bool add_python_frames(struct gpuprof_stacks *s, const struct thread *t, const char *state) {
	// This takes long enough for the main thread to begin to finalize Python, and to free another thread's state.
	bool is_safe = t->id == (uint32_t)getpid() || !s->can_copy;
	return gpuprof_stacks_add_python(s, is_safe ? copy_directly : copy_through_kernel, state, t->handle);
}

UNSANITIZED static uint32_t learn_locked(struct gpuprof_stacks *s, struct thread *t, uintptr_t start,
                                         struct position *p) {
	gpuprof_stacks_refresh(s);
	if (!locate(s, t, start, p)) {
		gpuprof_stacks_check_python(s, p->python_state);
		locate(s, t, start, p);
	}
	if (t->is_autograd && !s->in_pass)
		gpuprof_stacks_sample_waiters(s);
	note_launch(s, t, p);
	gpuprof_stacks_begin(s);
	uint64_t first_key = p->key;
	uint32_t number = find(s, t, p);
	if (number)
		return number;
	s->slots.count = s->slots.words = 0;
	if ((p->has_python_frames && !add_python_frames(s, t, p->python_state)) ||
	    (s->native && !add_native_frames(s, t, p)))
		return 0;
	number = gpuprof_stacks_define(s);
	if (number && p->end)
		gpuprof_known_add(&s->known, p->key, first_key, number, &s->slots);
	return number;
}

// learn returns the number of any stack, or zero if it cannot be sent.
static __attribute__((noinline, cold)) uint32_t learn(struct gpuprof_stacks *s, uintptr_t start) {
	int error = errno, cancellation;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
	uint32_t number = 0;
	if (gpuprof_stacks_lock(s)) {
		struct thread *t = pthread_getspecific(s->thread_key) ?: gpuprof_stacks_add_thread(s);
		if (t)
			number = learn_locked(s, t, start, &(struct position){0});
		pthread_mutex_unlock(&s->lock);
	}
	pthread_setcancelstate(cancellation, NULL);
	errno = error;
	return number;
}

// recall returns the number of a known stack, or zero if the launch needs the lock.
UNSANITIZED INLINE uint32_t recall(struct gpuprof_stacks *s, struct thread *t, uintptr_t start) {
	known_prefetch(&s->known, &t->trail);
	uint64_t loads = atomic_load_explicit(&s->loads, memory_order_acquire);
	struct position p;
	if (*atomic_load_explicit(&s->load_counter, memory_order_relaxed) != loads || !locate(s, t, start, &p))
		return 0;
	if (t->is_autograd && !atomic_load_explicit(&s->in_pass, memory_order_relaxed))
		return 0;
	note_launch(s, t, &p);
	return find(s, t, &p);
}

HOT UNSANITIZED __attribute__((noinline)) uint32_t gpuprof_stacks_take(struct gpuprof_stacks *s, void *buffer) {
	uintptr_t start = (uintptr_t)__builtin_frame_address(0);
	struct thread *t = pthread_getspecific(s->thread_key);
	uint32_t number = t ? recall(s, t, start) : 0;
	struct reference reference = {.flags = REFERENCE_FLAG, .stack = number ?: learn(s, start)};
	memcpy(buffer, &reference, sizeof reference);
	return sizeof reference;
}
