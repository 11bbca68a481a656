// The release that is imitated, the clock, and threads.

#include "rocm.h"

#include <sys/syscall.h>

static enum release chosen = RELEASE_1_0;

static void choose_release(void) {
	static const char *const names[] = {"0.6", "1.0", "1.0-develop", "1.1", "1.3", "future"};
	const char *name = getenv("DOUBLE_ROCPROFILER_RELEASE");
	if (!name)
		return;
	for (chosen = RELEASE_0_6; strcmp(name, names[chosen]); chosen++)
		if (chosen == RELEASE_FUTURE)
			die("DOUBLE_ROCPROFILER_RELEASE names no release");
}

enum release release(void) {
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, choose_release);
	return chosen;
}

uint64_t now(void) {
	struct timespec t;
	clock_gettime(CLOCK_BOOTTIME, &t);
	return t.tv_sec * UINT64_C(1000000000) + t.tv_nsec;
}

void sleep_until(uint64_t time) {
	while (now() < time)
		clock_nanosleep(CLOCK_BOOTTIME, TIMER_ABSTIME, &(struct timespec){time / 1000000000, time % 1000000000}, NULL);
}

uint32_t rocprofiler_get_timestamp(uint64_t *time) {
	*time = now();
	return SUCCESS;
}

uint64_t thread_id(void) {
	static _Thread_local uint64_t id;
	if (!id)
		id = syscall(SYS_gettid);
	return id;
}

void spawn(void *(*function)(void *), void *argument) {
	pthread_t thread;
	if (pthread_create(&thread, NULL, function, argument))
		die("cannot start a thread");
	pthread_detach(thread);
}

void die(const char *reason) {
	fprintf(stderr, "the ROCm double aborts: %s\n", reason);
	abort();
}

// begin_payload zeroes the members of a described release. A future one has two
// more words.
void begin_payload(struct payload *payload, uint64_t size) {
	memset(payload->bytes, 0xA5, sizeof payload->bytes);
	memset(payload->bytes, 0, size);
	SET(*payload, 0, uint64_t, size + (release() == RELEASE_FUTURE ? 16 : 0));
}
