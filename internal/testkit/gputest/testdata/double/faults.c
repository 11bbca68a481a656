// The controls with which a test makes things go wrong, and sees what is left behind.

#include "double.h"

#include <malloc.h>
#include <stdio.h>

enum { BLOCK = UINT32_MAX, UNKNOWN = 999, FUNCTIONS = 512 };

// Nothing locks unless a failure is armed, so a forked child can still call.
static _Atomic bool armed, has_blocked;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char target[64];
static uint32_t failure, to_skip, to_fail;

static struct tally {
	const char *_Atomic function;
	_Atomic uint32_t calls, failures;
} tallies[FUNCTIONS];

static void arm(const char *function, uint32_t result, uint32_t skip, uint32_t count) {
	pthread_mutex_lock(&lock);
	snprintf(target, sizeof target, "%s", function);
	failure = result;
	to_skip = skip;
	to_fail = count;
	armed = result;
	has_blocked = false;
	pthread_mutex_unlock(&lock);
}

// double_fail makes the named function return a result from now on. The result
// BLOCK holds it until the next call of this.
void double_fail(const char *function, uint32_t result) { arm(function, result, 0, UINT32_MAX); }

// double_blocks reports whether BLOCK has held a call.
uint32_t double_blocks(void) { return has_blocked; }

// double_fail_some lets some calls succeed, and then fails some. The name * is every function's.
void double_fail_some(const char *function, uint32_t skip, uint32_t count) { arm(function, UNKNOWN, skip, count); }

static uint32_t next_result(const char *function) {
	uint32_t result = 0;
	pthread_mutex_lock(&lock);
	if (!strcmp(target, function) || *target == '*') {
		if (to_skip) {
			to_skip--;
		} else if (to_fail) {
			to_fail--;
			result = failure;
		}
	}
	pthread_mutex_unlock(&lock);
	return result;
}

// The name must be a function's __func__, as it goes by the address.
uint32_t injected(const char *function) {
	uint32_t result = armed ? next_result(function) : 0;
	while (result == BLOCK) {
		has_blocked = true;
		usleep(1000);
		result = armed ? next_result(function) : 0;
	}
	for (size_t i = (uintptr_t)function;; i++) {
		struct tally *t = &tallies[i % FUNCTIONS];
		const char *held = t->function;
		if (held == function ||
		    (!held && (atomic_compare_exchange_strong(&t->function, &held, function) || held == function))) {
			atomic_fetch_add_explicit(&t->calls, 1, memory_order_relaxed);
			atomic_fetch_add_explicit(&t->failures, result != 0, memory_order_relaxed);
			return result;
		}
	}
}

// double_call_counts writes a line for each function that was called since the last
// call of this: its name, its calls, and how many of those were made to fail.
int double_call_counts(char text[static FUNCTIONS * 96]) {
	int size = 0;
	*text = 0;
	for (struct tally *t = tallies; t < tallies + FUNCTIONS; t++)
		if (t->calls)
			size += sprintf(text + size, "%s %u %u\n", t->function, atomic_exchange(&t->calls, 0),
			                atomic_exchange(&t->failures, 0));
	return size;
}

static void print_call_counts(void) {
	static char text[FUNCTIONS * 96];
	double_call_counts(text);
	fputs(text, stdout);
}

// DOUBLE_FAIL has the arguments of double_fail_some, and asks for the counts of calls at exit.
__attribute__((constructor)) static void read_environment(void) {
	char function[sizeof target];
	uint32_t skip, count;
	if (sscanf(getenv("DOUBLE_FAIL") ?: "", "%63s %u %u", function, &skip, &count) == 3) {
		double_fail_some(function, skip, count);
		atexit(print_call_counts);
	}
}

// double_objects counts what clients have taken or switched on, and not given back.
uint32_t double_objects(void) { return tracing_objects() + counting_objects() + sampling_objects() + hosts + retains; }

// double_reclaim takes back the profilers that a failed call has left enabled.
void double_reclaim(void) {
	reclaim_counters();
	reclaim_samplers();
}

// double_heap is the size of C's heap. mallinfo2 is not in glibc 2.28.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
uint32_t double_heap(void) {
	struct mallinfo info = mallinfo();
	return (uint32_t)info.uordblks + (uint32_t)info.hblkhd;
}

// double_skew shifts the GPU's times against the host's.
void double_skew(int64_t ns) { skew = ns; }

// double_skip uses up correlation ids, as calls that nobody traces do.
void double_skip(uint32_t calls) { last_correlation += calls; }

// double_die announces a fatal error.
void double_die(void) {
	struct {
		uint32_t result;
		const char *message;
	} data = {999, "the double gave up"};
	call_back(DOMAIN_STATE, 1, &data);
}

uint32_t double_traces_kernels(void) { return tracing_kernels(); }
