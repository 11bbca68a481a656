//go:build (cupti || rocm) && linux && cgo

#include "origintest.h"

#include <pthread.h>

extern void origintestCalledBack(uintptr_t handle);

uint32_t take(origin_function *origin, void *buffer, bool stack) { return origin ? origin(buffer, stack) : 0; }
uint32_t take_no_call(origin_function *origin, void *buffer) { return origin(buffer, true); }

static void *on_thread(void *(*run)(void *), void *argument) {
	pthread_t thread;
	pthread_create(&thread, NULL, run, argument);
	pthread_join(thread, &argument);
	return argument;
}

static void *run_take(void *arguments) {
	void **a = arguments;
	return (void *)(uintptr_t)take(a[0], a[1], true);
}

uint32_t take_on_thread(origin_function *origin, void *buffer) {
	return (uintptr_t)on_thread(run_take, (void *[]){origin, buffer});
}

static void *run_go(void *handle) { return origintestCalledBack((uintptr_t)handle), NULL; }

void call_back(uintptr_t handle, bool new_thread) {
	new_thread ? on_thread(run_go, (void *)handle) : run_go((void *)handle);
}
