//go:build ignore

// When the agent records. One thread starts and stops, so that a thread of the
// program only ever waits for it, and for a bounded time: the program may call
// exit from a signal handler, with the vendor's locks held.

#define _GNU_SOURCE
#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent.h"

// The shared memory is this, then the ring. shared_linux.go describes it too.
struct gpuprof_control {
	// The thread holds this robust mutex, so the kernel marks it if the process dies.
	_Alignas(64) pthread_mutex_t alive;
	// gpuprof writes these.
	_Alignas(64) _Atomic uint64_t from;
	_Atomic uint64_t until, heartbeat, on_request;
	// The agent writes these.
	_Atomic uint64_t done;
	uint64_t failure_size;
	char failure[128];
	_Atomic uint64_t unanswered;
};
_Static_assert(offsetof(struct gpuprof_control, failure) == 112, "shared_linux.go has this offset");

enum { CONTROL_SIZE = 4096, VENDORS = 2, POLL_US = 100 };
static const uint64_t second = 1000000000, period = second / 10;
// How long a stop waits for the GPU, and how long the program waits for a stop.
static const uint64_t gpu_wait = second, longest_wait = 3 * second;

static struct gpuprof_agent *_Atomic agents[VENDORS];

static bool due(struct gpuprof_agent *a, uint64_t now) {
	return now >= a->control->from && now < a->control->until && (a->wanted || !a->control->on_request);
}

static void start(struct gpuprof_agent *a) {
	struct gpuprof_failure failure = a->start();
	a->recording = !failure.call;
	a->control->failure_size = gpuprof_agent_reply(a->control->failure, failure);
}

// step brings the recording in line with what is wanted, and reports whether it is over.
static bool step(struct gpuprof_agent *a, uint64_t now, bool orphaned) {
	bool exiting = a->exiting, over = exiting || orphaned || now >= a->control->until || a->control->failure_size;
	if (a->recording && (over || !due(a, now))) {
		a->stop(gpu_wait, exiting ? GPUPROF_STOP_EXIT : over ? GPUPROF_STOP_LAST : GPUPROF_STOP_PAUSE);
		a->recording = false;
	} else if (!a->recording && !over && due(a, now)) {
		start(a);
	}
	return over;
}

static void *run(void *argument) {
	struct gpuprof_agent *a = argument;
	struct gpuprof_control *control = a->control;
	pthread_setname_np(pthread_self(), "gpuprof-agent");
	pthread_mutex_lock(&control->alive);
	a->granted = a->wishes;
	while (!a->running)
		usleep(POLL_US);

	for (uint64_t heartbeat = 0, checked = gpuprof_now();;) {
		uint32_t wish = a->wishes;
		uint64_t now = gpuprof_now(), nap = period;
		bool orphaned = false;
		if (now - checked > second) {
			orphaned = heartbeat == control->heartbeat && gpuprof_agent_orphaned();
			heartbeat = control->heartbeat, checked = now;
		}
		if (step(a, now, orphaned))
			break;
		a->granted = wish;
		uint64_t next = now < control->from ? control->from : control->until;
		nap = next - now < nap ? next - now : nap;
		syscall(SYS_futex, &a->wishes, FUTEX_WAIT_PRIVATE, wish, &(struct timespec){.tv_nsec = nap}, NULL, 0);
	}
	control->done = true;
	pthread_mutex_unlock(&control->alive);
	a->running = false;
	return NULL;
}

static void wish(struct gpuprof_agent *a) {
	uint32_t mine = ++a->wishes;
	syscall(SYS_futex, &a->wishes, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
	for (uint64_t since = gpuprof_now();
	     a->running && (int32_t)(a->granted - mine) < 0 && gpuprof_now() - since < longest_wait;)
		usleep(POLL_US);
}

void gpuprof_agent_want(struct gpuprof_agent *a, bool recording) {
	if (a->running && a->control->on_request && atomic_exchange(&a->wanted, recording) != recording)
		wish(a);
}

void gpuprof_agent_finish(struct gpuprof_agent *a) {
	if (a->running && !atomic_exchange(&a->exiting, true))
		wish(a);
}

void gpuprof_agent_note_unanswered(void) {
	for (int i = 0; i < VENDORS; i++)
		if (agents[i] && gpuprof_now() < agents[i]->control->until)
			agents[i]->control->unanswered = true;
}

static void on_process_exit(void) {
	for (int i = 0; i < VENDORS; i++)
		if (agents[i])
			gpuprof_agent_finish(agents[i]);
}

static void exit_first(void) { atexit(on_process_exit); }

// Zeroed memory is a ring without room.
static void on_fork(void) {
	for (int i = 0; i < VENDORS; i++) {
		struct gpuprof_agent *a = agents[i];
		if (!a)
			continue;
		a->running = a->recording = false;
		mmap(a->control, a->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1,
		     0);
		a->forked();
	}
}

// The file is sealed against shrinking, so the mapping cannot raise SIGBUS.
int gpuprof_agent_map(struct gpuprof_agent *a, int file) {
	struct stat status;
	char *memory = fstat(file, &status)
	                   ? MAP_FAILED
	                   : mmap(NULL, status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, file, 0);
	if (memory == MAP_FAILED)
		return errno;
	madvise(memory, status.st_size, MADV_DONTDUMP);
	a->control = (struct gpuprof_control *)memory, a->size = status.st_size;
	gpuprof_spool_attach(&a->spool, memory + CONTROL_SIZE);
	a->spool.exit_first = exit_first;
	static _Atomic int count;
	if (!atomic_exchange(&a->listed, true)) {
		int i = count++;
		agents[i] = a;
		if (i == 0)
			return pthread_atfork(NULL, NULL, on_fork);
	}
	return 0;
}

int gpuprof_agent_run(struct gpuprof_agent *a) {
	pthread_mutexattr_t robust;
	pthread_mutexattr_init(&robust);
	pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST);
	pthread_mutexattr_setpshared(&robust, PTHREAD_PROCESS_SHARED);
	int error = pthread_mutex_init(&a->control->alive, &robust);
	pthread_mutexattr_destroy(&robust);

	pthread_t thread;
	a->granted = a->wishes - 1;
	if (error || (error = gpuprof_start_thread(&thread, run, a)))
		return error;
	pthread_detach(thread);
	// The first start is here, so that the program's first launch comes after it.
	if (due(a, gpuprof_now()))
		start(a);
	while (a->granted != a->wishes)
		usleep(POLL_US);
	// The vendor has registered its exit handlers by now, so this one runs first.
	exit_first();
	a->running = true;
	return 0;
}
