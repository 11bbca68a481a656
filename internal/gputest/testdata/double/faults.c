// The controls with which a test makes things go wrong.

#include <stdio.h>

#include "double.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char victim[64];
static uint32_t verdict;

enum { BLOCK = UINT32_MAX };

// double_fail makes the named CUPTI function return a result from now on. The
// result BLOCK holds it until the next call of this.
void double_fail(const char *function, uint32_t result) {
	pthread_mutex_lock(&lock);
	snprintf(victim, sizeof victim, "%s", function);
	verdict = result;
	pthread_mutex_unlock(&lock);
}

uint32_t injected(const char *function) {
	for (;; usleep(1000)) {
		pthread_mutex_lock(&lock);
		uint32_t result = strcmp(victim, function) ? 0 : verdict;
		pthread_mutex_unlock(&lock);
		if (result != BLOCK)
			return result;
	}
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
