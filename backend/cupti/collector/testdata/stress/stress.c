// Drives the collector from C alone, so that the sanitizers see both sides of
// the ring. It takes the test double's path and a plan, as Go lays it out, and
// prints how many calls, activity records and notifications it saw.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "collector.h"

enum { THREADS = 4, CYCLES = 40, CAPACITY = 4 << 20, TAIL = 128, CAPACITY_AT = 256, DATA = 384 };

static void *library;
static unsigned char *ring;
static _Atomic int finished, ends;
static _Atomic long notified, rounds[THREADS];
static _Atomic int launchers;
static long calls, activities;

#define CALL(name, ...) ((int (*)())dlsym(library, name))(__VA_ARGS__)

static void listen(struct call *call, char *text) { notified += call->time && (!text || strlen(text)); }

static void *launch(void *kernel) {
	void *stream, *template, *graph, *none = NULL;
	CALL("cuStreamCreate", &stream, 1);
	CALL("cuStreamBeginCapture_v2", stream, 1);
	for (int i = 0; i < 20; i++)
		CALL("cuLaunchKernel", kernel, 1, 1, 1, 1, 1, 1, 0, stream, none, none);
	CALL("cuStreamEndCapture", stream, &template);
	CALL("cuGraphInstantiateWithFlags", &graph, template, 0L);
	for (_Atomic long *round = &rounds[launchers++]; !finished; ++*round) {
		CALL("nvtxRangePushA", "round");
		CALL("cuLaunchKernel", kernel, 1, 1, 1, 1, 1, 1, 0, stream, none, none);
		CALL("cuGraphLaunch", graph, stream);
		CALL("nvtxRangePop", none);
		CALL("nvtxMarkA", "mark");
		char image[32];
		void *module;
		sprintf(image, "%d", rand() % 200);
		CALL("nvtxDomainCreateA", image);
		CALL("cuModuleLoadData", &module, image);
		CALL("cuModuleUnload", module);
		CALL("cuStreamSynchronize", stream);
	}
	return NULL;
}

static void *read_ring(void *unused) {
	for (_Atomic uint64_t *tail = (void *)(ring + TAIL); !finished;) {
		unsigned char *record = ring + DATA + *tail % CAPACITY;
		uint64_t frame = atomic_load((_Atomic uint64_t *)record), size = ((uint32_t)frame + 7) & ~7u;
		if (!frame || (uint16_t)(frame >> 32) == 0xffff) { // still being written
			usleep(500);
			continue;
		}
		uint16_t type = frame >> 32;
		calls += type == RECORD_CALL;
		activities += type == RECORD_ACTIVITY;
		memset(record, 0, size);
		*tail += size;
		ends += type == RECORD_END;
	}
	return unused;
}

int main(int argc, char **argv) {
	static struct plan plan;
	FILE *file = argc == 3 ? fopen(argv[2], "r") : NULL;
	if (!file || fread(&plan, sizeof plan, 1, file) != 1 || !(library = dlopen(argv[1], RTLD_NOW)))
		return 2;
	ring = memset(aligned_alloc(128, DATA + CAPACITY), 0, DATA + CAPACITY);
	*(uint64_t *)(ring + CAPACITY_AT) = CAPACITY;
	struct gpuprof_spool spool;
	gpuprof_spool_attach(&spool, ring);
	if (gpuprof_cupti_attach((uintptr_t)library, (uintptr_t)library, &spool, listen, NULL).call)
		return 3;

	void *module, *kernel;
	CALL("cuInit", 0);
	CALL("cuModuleLoadData", &module, "");
	CALL("cuModuleGetFunction", &kernel, module, "empty");
	pthread_t threads[THREADS + 1];
	for (int i = 0; i <= THREADS; i++)
		pthread_create(&threads[i], NULL, i ? launch : read_ring, kernel);
	// Go on until the ring has wrapped.
	for (int cycle = 1; cycle <= CYCLES || *(_Atomic uint64_t *)(ring + TAIL) < 2 * CAPACITY; cycle++) {
		const char *failed = gpuprof_cupti_start(&plan, "{}", 2).call;
		if (failed && plan.checks_overlap && cycle > 1) { // these threads' graphs have overlapped
			usleep(100000);
			break;
		}
		if (failed)
			return 4;
		// The plan shrinks to nothing, and grows again.
		static const struct plan nothing;
		bool can_change = !plan.pcs.period && !plan.checks_overlap;
		for (int i = 0; can_change && i < 2; i++, usleep(1000))
			if (gpuprof_cupti_update(i ? &plan : &nothing, "{}", 2, false).call)
				return 5;
		CALL("cuModuleGetFunction", &(void *){NULL}, module, "overhead");
		// Each thread has work in each recording.
		long before[THREADS];
		for (int i = 0; i < THREADS; i++)
			before[i] = rounds[i];
		usleep(cycle % 10 ? 5000 : 120000);
		for (int i = 0; i < THREADS; i++)
			while (rounds[i] == before[i])
				usleep(500);
		gpuprof_cupti_stop(cycle % 3 ? 1000000000 : 0);
		while (ends < cycle)
			usleep(500);
	}
	finished = 1;
	for (int i = 0; i <= THREADS; i++)
		pthread_join(threads[i], NULL);
	printf("%ld %ld %ld\n", calls, activities, notified);
}
