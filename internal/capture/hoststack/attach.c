//go:build ignore

// Sets up the stacks of a spool, and keeps them right as threads end and the process forks.

#define _GNU_SOURCE
#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>

#include "state.h"

// Each vendor has a spool of its own.
enum { SPOOLS = 2 };
static struct gpuprof_stacks *_Atomic all[SPOOLS];

static HOT uint32_t first_origin(void *buffer, bool stack) { return stack ? gpuprof_stacks_take(all[0], buffer) : 0; }
static uint32_t second_origin(void *buffer, bool stack) { return stack ? gpuprof_stacks_take(all[1], buffer) : 0; }

// The holder of the lock may never let go, if a signal handler has taken over its thread. Then only
// one wait is in vain.
bool gpuprof_stacks_lock(struct gpuprof_stacks *s) {
	struct timespec deadline;
	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline.tv_sec += s->lock_is_stuck ? 0 : 1;
	int error = pthread_mutex_timedlock(&s->lock, &deadline);
	s->lock_is_stuck = error;
	return !error;
}

static void find_stack(struct thread *t) {
	// With no limit on its size, the main thread's stack is said to reach down to the heap.
	enum { DEEPEST = 1 << 30 };
	pthread_attr_t attributes;
	void *low = NULL;
	size_t size = 0;
	if (!pthread_getattr_np(pthread_self(), &attributes)) {
		pthread_attr_getstack(&attributes, &low, &size);
		pthread_attr_destroy(&attributes);
	}
	t->high = (uintptr_t)low + size;
	t->low = t->high - (size < DEEPEST ? size : DEEPEST);
}

// PyTorch runs backward passes on threads that it names so.
static bool is_autograd(void) {
	static const char prefix[] = "pt_autograd_";
	char name[16] = "";
	prctl(PR_GET_NAME, name);
	return !strncmp(name, prefix, sizeof prefix - 1);
}

struct thread *gpuprof_stacks_add_thread(struct gpuprof_stacks *s) {
	struct thread *t = s->threads;
	while (t && t->alive)
		t = t->next;
	if (!t) {
		t = aligned_alloc(_Alignof(struct thread), sizeof *t);
		if (!t)
			return NULL;
		*t = (struct thread){.next = s->threads};
		s->threads = t;
	}
	find_stack(t);
	t->id = syscall(SYS_gettid);
	t->handle = pthread_self();
	t->python_state = NULL;
	t->is_autograd = is_autograd();
	t->alive = !pthread_setspecific(s->thread_key, t);
	return t->alive ? t : NULL;
}

static void end_thread(void *thread) { ((struct thread *)thread)->alive = false; }

// A fork waits for the lock. Its holder may also hold one of the dynamic loader's, which the child would
// never get.
static __thread bool held_for_fork[SPOOLS];

static void before_fork(void) {
	for (int i = 0; i < SPOOLS; i++)
		held_for_fork[i] = all[i] && gpuprof_stacks_lock(all[i]);
}

static void in_parent(void) {
	for (int i = 0; i < SPOOLS; i++)
		if (held_for_fork[i])
			pthread_mutex_unlock(&all[i]->lock);
}

static void in_child(void) {
	for (int i = 0; i < SPOOLS; i++) {
		struct gpuprof_stacks *s = all[i];
		if (!s)
			continue;
		s->lock = (pthread_mutex_t)PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
		for (struct thread *t = s->threads; t; t = t->next)
			t->alive = false;
		pthread_setspecific(s->thread_key, NULL);
	}
}

// Pages that are never touched take no memory.
static struct gpuprof_stacks *create(const struct gpuprof_spool *spool) {
	struct gpuprof_stacks *s = mmap(NULL, sizeof *s, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (s == MAP_FAILED)
		return NULL;
	int error = pthread_key_create(&s->thread_key, end_thread);
	if (error) {
		munmap(s, sizeof *s);
		errno = error;
		return NULL;
	}
	s->lock = (pthread_mutex_t)PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
	s->spool = spool;
	s->loader_data = gpuprof_module_loader_data();
	gpuprof_stacks_refresh(s);
	return s;
}

// index_of returns the place in all of a spool's stacks, which it makes if need be, or -1.
static int index_of(const struct gpuprof_spool *spool) {
	static _Atomic int count;
	for (int i = 0; i < SPOOLS; i++)
		if (all[i] && all[i]->spool == spool)
			return i;
	struct gpuprof_stacks *s = count < SPOOLS ? create(spool) : NULL;
	if (!s)
		return -1;
	int i = count++;
	all[i] = s;
	if (i == 0)
		pthread_atfork(before_fork, in_parent, in_child);
	return i;
}

struct gpuprof_stacks *gpuprof_stacks_attach(struct gpuprof_spool *spool, uint32_t mode) {
	int i = index_of(spool);
	if (i < 0)
		return NULL;
	if (!gpuprof_stacks_lock(all[i])) {
		errno = EBUSY;
		return NULL;
	}
	struct gpuprof_stacks *s = all[i];
	gpuprof_stacks_forget(s); // a child's spool has none of its parent's definitions
	s->native = mode == MODE_ALL;
	pthread_mutex_unlock(&s->lock);
	spool->origin = i == 0 ? first_origin : second_origin;
	return s;
}
