//go:build (cupti || rocm) && linux && cgo

// The thread on which a collector flushes its vendor's buffers.

#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "spool.h"

struct gpuprof_ticker {
	pthread_mutex_t lock;
	pthread_cond_t wake; // on CLOCK_MONOTONIC
	pthread_t thread;
	bool stopping;
	void (*tick)(void);
	uint64_t period_ns;
};

static _Atomic bool exiting;
static _Atomic int ticking;
static _Atomic pid_t owner;

// A tick must not call a vendor's library that its own exit handler has shut
// down. But a tick that hangs must not keep the process from ending.
static void on_process_exit(void) {
	exiting = true;
	for (int ms = 0; ticking && owner == getpid() && ms < 500; ms++)
		usleep(1000);
}

void gpuprof_exit_first(void) { atexit(on_process_exit); }

static void *run(void *argument) {
	struct gpuprof_ticker *t = argument;
	pthread_setname_np(pthread_self(), "gpuprof-flush");
	pthread_mutex_lock(&t->lock);
	while (!t->stopping) {
		struct timespec until;
		clock_gettime(CLOCK_MONOTONIC, &until);
		until.tv_sec += (until.tv_nsec + t->period_ns) / 1000000000;
		until.tv_nsec = (until.tv_nsec + t->period_ns) % 1000000000;
		int timed_out = pthread_cond_timedwait(&t->wake, &t->lock, &until);
		if (!timed_out)
			continue;
		pthread_mutex_unlock(&t->lock);
		ticking++;
		if (!exiting)
			t->tick();
		ticking--;
		pthread_mutex_lock(&t->lock);
	}
	pthread_mutex_unlock(&t->lock);
	return NULL;
}

// With all signals blocked, the thread takes none that the program waits for.
int gpuprof_start_thread(pthread_t *thread, void *(*function)(void *), void *argument) {
	sigset_t all, before;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	int error = pthread_create(thread, NULL, function, argument);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return error;
}

static void destroy(struct gpuprof_ticker *t) {
	pthread_cond_destroy(&t->wake);
	free(t);
}

struct gpuprof_ticker *gpuprof_start_ticker(void (*tick)(void), uint64_t period_ns) {
	// The vendor has registered its exit handlers by now, so this one runs first.
	pid_t earlier = atomic_exchange(&owner, getpid());
	if (!earlier)
		gpuprof_exit_first();

	struct gpuprof_ticker *t = malloc(sizeof *t);
	if (!t)
		return NULL;
	*t = (struct gpuprof_ticker){.lock = PTHREAD_MUTEX_INITIALIZER, .tick = tick, .period_ns = period_ns};
	pthread_condattr_t attributes;
	pthread_condattr_init(&attributes);
	pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
	pthread_cond_init(&t->wake, &attributes);
	pthread_condattr_destroy(&attributes);

	int error = gpuprof_start_thread(&t->thread, run, t);
	if (error)
		destroy(t);
	return error ? NULL : t;
}

void gpuprof_stop_ticker(struct gpuprof_ticker *t) {
	pthread_mutex_lock(&t->lock);
	t->stopping = true;
	pthread_cond_signal(&t->wake);
	pthread_mutex_unlock(&t->lock);
	pthread_join(t->thread, NULL);
	destroy(t);
}
