// The SDK's exit handler waits for the work that is in flight. A forked child
// inherits that handler and the count of that work, but never sees it end. Nothing
// can take the handler away, so a child that is stuck there is ended from outside it.

#define _GNU_SOURCE
#include <stdio.h>
#include <unistd.h>

#include "../state.h"

enum { POLL_US = 10000, PATIENCE_POLLS = 50, FINALIZING = -1 };

static void *watch(void *status) {
	int32_t finalized = 0;
	for (int polls = 0; polls < PATIENCE_POLLS; polls += finalized == FINALIZING) {
		usleep(POLL_US);
		if (gpuprof_rocprof.rocprofiler_is_finalized(&finalized) != ROCPROFILER_STATUS_SUCCESS || finalized > 0)
			return NULL;
	}
	fflush(NULL);
	_exit((intptr_t)status);
}

void gpuprof_rocprof_watch_exit(int status) {
	pthread_t thread;
	if (!gpuprof_start_thread(&thread, watch, (void *)(intptr_t)status))
		pthread_detach(thread);
}
