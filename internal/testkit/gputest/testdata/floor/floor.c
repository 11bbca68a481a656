// The least that any CUPTI tracer costs: it has a callback for each launch, has kernels and
// copies recorded, and throws the records away. It also plays another profiler.

#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>

enum { DRIVER_API = 1, LAUNCH_KERNEL = 307, GRAPH_LAUNCH = 514 };
enum { MEMCPY = 1, CONCURRENT_KERNEL = 10, FORCED = 1, SIZE = 1 << 20 };

static void *cupti, *subscriber;

#define CALL(name, parameters, ...) ((uint32_t(*) parameters)dlsym(cupti, name))(__VA_ARGS__)

static void on_callback(void) {}

static void on_request(void **buffer, size_t *size, size_t *max_records) {
	*buffer = malloc(*size = SIZE);
	*max_records = 0;
}

static void on_complete(void *context, uint32_t stream, void *buffer) {
	(void)context, (void)stream;
	free(buffer);
}

// floor_take_buffers needs no subscription, which is how a client can take
// another's records.
uint32_t floor_take_buffers(void *library) {
	cupti = library;
	return CALL("cuptiActivityRegisterCallbacks", (void *, void *), (void *)on_request, (void *)on_complete);
}

uint32_t floor_start(void *library) {
	cupti = library;
	return CALL("cuptiSubscribe", (void **, void *, void *), &subscriber, (void *)on_callback, NULL)
	    ?: CALL("cuptiEnableCallback", (uint32_t, void *, uint32_t, uint32_t), 1, subscriber, DRIVER_API, LAUNCH_KERNEL)
	    ?: CALL("cuptiEnableCallback", (uint32_t, void *, uint32_t, uint32_t), 1, subscriber, DRIVER_API, GRAPH_LAUNCH)
	    ?: floor_take_buffers(library)
	    ?: CALL("cuptiActivityEnable", (uint32_t), MEMCPY)
	    ?: CALL("cuptiActivityEnable", (uint32_t), CONCURRENT_KERNEL);
}

uint32_t floor_stop(void) {
	return CALL("cuptiActivityDisable", (uint32_t), CONCURRENT_KERNEL)
	    ?: CALL("cuptiActivityDisable", (uint32_t), MEMCPY)
	    ?: CALL("cuptiActivityFlushAll", (uint32_t), FORCED)
	    ?: CALL("cuptiEnableAllDomains", (uint32_t, void *), 0, subscriber)
	    ?: CALL("cuptiUnsubscribe", (void *), subscriber);
}
