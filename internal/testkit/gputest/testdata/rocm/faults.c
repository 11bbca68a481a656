// The controls with which a test makes things go wrong, or makes rare things
// happen. Those of thread trace are in threadtrace.c, double_busy in
// serializer.c, and those of PC sampling are in pcsampling.c. The functions that wait for something
// are in completions.c and counting.c.

#include "rocm.h"

#include <malloc.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char failing_function[96];
static uint32_t failure, failing_call; // the second is zero for every call

// The calls of each function since a fault was last set.
static struct call_count {
	const char *function;
	uint32_t calls;
} call_counts[64];

_Atomic uint64_t completion_delay;
_Atomic bool fill_thread_trace;
_Atomic enum values values_come;

enum { BLOCK = UINT32_MAX };

// double_fail_call makes only the nth call from now on fail, counting from one.
void double_fail_call(const char *function, uint32_t result, uint32_t n) {
	pthread_mutex_lock(&lock);
	snprintf(failing_function, sizeof failing_function, "%s", function);
	failure = result;
	failing_call = n;
	memset(call_counts, 0, sizeof call_counts);
	pthread_mutex_unlock(&lock);
}

// double_fail makes the named function of the SDK return a result from now on.
// The result BLOCK holds it until the next call of this.
void double_fail(const char *function, uint32_t result) { double_fail_call(function, result, 0); }

// double_calls writes a line "called FUNCTION TIMES" for each, and returns their length.
uint32_t double_calls(char *text, uint32_t room) {
	uint32_t length = 0;
	pthread_mutex_lock(&lock);
	for (const struct call_count *t = call_counts; t->function && length < room; t++)
		length += snprintf(text + length, room - length, "called %s %u\n", t->function, t->calls);
	pthread_mutex_unlock(&lock);
	return length;
}

static uint32_t count_call(const char *function) {
	pthread_mutex_lock(&lock);
	struct call_count *t = call_counts;
	while (t->function && t->function != function)
		t++;
	t->function = function;
	uint32_t n = ++t->calls;
	pthread_mutex_unlock(&lock);
	return n;
}

uint32_t injected(const char *function) {
	for (uint32_t n = count_call(function);; usleep(1000)) {
		pthread_mutex_lock(&lock);
		uint32_t result = strcmp(failing_function, function) || (failing_call && failing_call != n) ? 0 : failure;
		pthread_mutex_unlock(&lock);
		if (result != BLOCK)
			return result;
	}
}

// double_objects counts the contexts that are on, and the configurations of counters.
uint32_t double_objects(void) { return active_contexts() + live_configs(); }

// double_heap is how many bytes the process has from malloc.
uint64_t double_heap(void) {
#if __GLIBC_PREREQ(2, 33)
	struct mallinfo2 info = mallinfo2();
#else
	struct mallinfo info = mallinfo();
#endif
	return (uint64_t)info.uordblks + info.hblkhd;
}

void need_driver(void) {
	if (release() == RELEASE_0_6 && access("/dev/kfd", R_OK | W_OK))
		die("0.6 throws an exception if it cannot open /dev/kfd");
}

// double_delay has the end of work that is queued from now on reported late.
// The program that waits for the work is not held up.
void double_delay(uint64_t ns) { completion_delay = ns; }

// double_fill makes thread-trace data as large as its buffer allows.
void double_fill(uint32_t on) { fill_thread_trace = on; }

// double_values has a dispatch's counters reported after its end, before it, or never.
void double_values(uint32_t when) { values_come = when; }

// double_scratch reports that the first GPU's first queue got 1 MiB of scratch
// memory.
void double_scratch(void) {
	enum { ALLOCATE = 1, ALLOCATION_STARTS = 1, ALLOCATION_ENDS = 2 };
	struct event event;
	if (!begin_event(&event, KIND_SCRATCH, ALLOCATE))
		return;
	event.correlation = join_correlation();
	struct payload p;
	begin_payload(&p, 56);
	SET(p, 8, uint64_t, GPU_AGENT(0));
	SET(p, 16, uint64_t, 1);
	SET(p, 28, uint32_t, ALLOCATION_STARTS);
	call_back(&event, ALLOCATE, PHASE_ENTER, &p);
	SET(p, 28, uint32_t, ALLOCATION_ENDS);
	SET(p, 40, uint64_t, 1 << 20);
	SET(p, 48, uint64_t, 32);
	call_back(&event, ALLOCATE, PHASE_EXIT, &p);
	release_correlation(event.correlation);
}

// double_rccl reports one call of ncclAllReduce.
void double_rccl(void) {
	start_runtime(RUNTIME_RCCL);
	ENTER(ncclAllReduce, 0, 0, 1024);
	leave(&call, 0);
}
