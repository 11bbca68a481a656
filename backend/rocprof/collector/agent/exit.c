// The SDK's exit handler waits for the work that is in flight. A forked child
// inherits that handler and the count of that work, but never sees it end. Nothing
// can take the handler away, so a child that is stuck there is ended by another thread.

#define _GNU_SOURCE
#include <stdio.h>
#include <unistd.h>

#include "../state.h"

enum { POLL_US = 10000, LONGEST_POLLS = 50, FINALIZING = -1 };

static void *watch(void *status) {
	int32_t finalized = 0;
	for (int polls = 0; polls < LONGEST_POLLS;) {
		usleep(POLL_US);
		uint32_t result = c->rocprofiler_is_finalized(&finalized);
		if (result != ROCPROFILER_STATUS_SUCCESS || finalized > 0)
			return NULL;
		if (finalized == FINALIZING)
			polls++;
	}
	fflush(NULL);
	_exit((intptr_t)status);
}

void gpuprof_rocprof_watch_exit(int status) {
	pthread_t thread;
	int error = gpuprof_start_thread(&thread, watch, (void *)(intptr_t)status);
	if (!error)
		pthread_detach(thread);
}
