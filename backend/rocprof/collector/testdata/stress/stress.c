// Drives the collector from C alone, so that the sanitizers see both sides of
// the ring. It takes the test double's path, and a file with a reservation that has a
// thread-trace service, a set of counters or a sampler.
// It prints how many calls, records of that one and notifications it saw.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "collector.h"

enum { THREADS = 3, CYCLES = 30, CAPACITY = 8 << 20, TAIL = 128, CAPACITY_AT = 256, DATA = 384 };

static void *library;
static bool counting;
static unsigned char *ring;
static _Atomic int finished, seen[UINT8_MAX];
static _Atomic long notified;

#define CALL(name, ...) ((int (*)())dlsym(library, name))(__VA_ARGS__)

static void listen(struct roc_call *call, char *text) { notified += call->time && (!text || strlen(text) + 1); }
static bool choose(char *kernel, uint64_t agent, uint64_t dispatch) {
	return kernel && agent && (counting || dispatch % 16 == 0);
}

static void *launch(void *code) {
	void *stream, *module, *kernel, *none = NULL;
	CALL("hipStreamCreateWithFlags", &stream, 1);
	while (!finished) {
		CALL("hipModuleLoadData", &module, code);
		CALL("hipModuleGetFunction", &kernel, module, "empty");
		CALL("roctxRangePushA", "range");
		for (int i = 0; i < 20; i++)
			CALL("hipModuleLaunchKernel", kernel, 1, 1, 1, 1, 1, 1, 0, stream, none, none);
		CALL("hipStreamSynchronize", stream);
		CALL("roctxRangePop", 0);
		CALL("hipModuleUnload", module);
		usleep(200);
	}
	return NULL;
}

enum { PENDING = 0xffff }; // the type of a record that is being written

static void *read_ring(void *unused) {
	for (_Atomic uint64_t *tail = (void *)(ring + TAIL); !finished;) {
		unsigned char *record = ring + DATA + *tail % CAPACITY;
		uint64_t frame = atomic_load((_Atomic uint64_t *)record), size = ((uint32_t)frame + 7) & ~7u;
		if (!frame || (uint16_t)(frame >> 32) == PENDING) {
			usleep(500);
			continue;
		}
		memset(record, 0, size);
		*tail += size;
		seen[(uint16_t)(frame >> 32)]++;
	}
	return unused;
}

int main(int argc, char **argv) {
	static _Alignas(8) char input[sizeof(struct roc_reservation) + (1 << 16)]; // and the lists after it
	FILE *file = argc == 3 ? fopen(argv[2], "r") : NULL;
	library = file ? dlopen(argv[1], RTLD_NOW) : NULL;
	if (!library || !fread(input, 1, sizeof input, file))
		return 2;
	const struct roc_reservation *reservation = (const void *)input;
	const struct roc_plan plan = reservation->plan;
	counting = plan.counters;
	const bool can_change = !plan.thread_trace && !plan.counters && !plan.pc_sampling;
	ring = memset(aligned_alloc(128, DATA + CAPACITY), 0, DATA + CAPACITY);
	*(uint64_t *)(ring + CAPACITY_AT) = CAPACITY;
	struct gpuprof_spool spool;
	gpuprof_spool_attach(&spool, ring);
	if (gpuprof_rocprof_attach((uintptr_t)library, &spool, listen, choose).call ||
	    gpuprof_rocprof_configure(reservation).call)
		return 3;

	void *program, *none = NULL;
	static char code[1 << 16];
	CALL("hiprtcCreateProgram", &program, "extern \"C\" __global__ void empty() {}", "stress.hip", 0, none, none);
	CALL("hiprtcCompileProgram", program, 0, none);
	CALL("hiprtcGetCode", program, code);
	pthread_t threads[THREADS + 1];
	for (int i = 0; i <= THREADS; i++)
		pthread_create(&threads[i], NULL, i ? launch : read_ring, code);
	for (int cycle = 1; cycle <= (plan.thread_trace ? CYCLES : CYCLES / 5); cycle++) {
		gpuprof_rocprof_forget_kernels();
		if (gpuprof_rocprof_start(&plan, "{}", 2).call)
			return 4;
		static const struct roc_plan nothing;
		for (int i = 0; can_change && i < 4; i++, usleep(1000))
			if (gpuprof_rocprof_update(i % 2 ? &plan : &nothing, "{}", 2).call)
				return 5;
		usleep(cycle % (plan.pc_sampling ? 5 : 10) ? 5000 : 120000);
		gpuprof_rocprof_stop(cycle % 3 ? 1000000000 : 0);
		while (seen[ROC_RECORD_END] < cycle)
			usleep(500);
	}
	finished = 1;
	for (int i = 0; i <= THREADS; i++)
		pthread_join(threads[i], NULL);
	int particular = can_change ? seen[ROC_RECORD_PLAN]
	                            : seen[plan.pc_sampling ? ROC_RECORD_PCS : ROC_RECORD_PIECE] + seen[ROC_RECORD_VALUES] +
	                                  seen[ROC_RECORD_SAMPLE];
	printf("%d %d %ld\n", seen[ROC_RECORD_CALL], particular, notified);
}
