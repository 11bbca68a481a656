// A stand-in for AMD's kernel driver. With it in LD_PRELOAD, the real ROCr and HIP run on a machine that has no GPU.
//
// The driver's files lie under $STANDIN_KFD_ROOT. A GPU's memory is this process's, and a thread reads each of its
// queues. No GPU code is executed: kernels.c imitates a few kernels, and any other one does nothing.

#ifndef KFD_H
#define KFD_H

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "requests.h"

// NEXT is libc's own version of a function that this library replaces.
#define NEXT(function) ((typeof(&function))dlsym(RTLD_NEXT, #function))

// These agree with the topology that kfd.go writes.
enum { GPUS = 2, FIRST_GPU_ID = 4100 };

// A GPU's clock runs at 100 MHz.
enum { NS_PER_TICK = 10 };

#pragma GCC visibility push(hidden)

static inline uint64_t now(void) {
	struct timespec t;
	clock_gettime(CLOCK_BOOTTIME, &t);
	return t.tv_sec * UINT64_C(1000000000) + t.tv_nsec;
}

static inline _Noreturn void die(const char *reason, uint64_t value) {
	fprintf(stderr, "the stand-in for AMD's driver aborts: %s: %#lx\n", reason, (unsigned long)value);
	abort();
}

// files.c
enum device { NO_DEVICE, KFD_DEVICE, RENDER_DEVICE };
enum device device_of(int descriptor);

// memory.c
int allocate(struct allocation *a);
int release(uint64_t handle);
void *on_host(uint64_t address);

// events.c
int create_event(struct new_event *a);
int destroy_event(uint32_t id);
int set_event(uint32_t id, bool set);
int wait_for_events(struct wait *a);

// queues.c
struct queue {
	const char *ring;
	uint32_t ring_size;
	_Atomic uint64_t *read, *write;
	// step handles one packet, and reports false if there was none.
	bool (*step)(struct queue *);
	atomic_bool closing;
	uint64_t idle_since;
	pthread_t thread;
};
int create_queue(struct new_queue *a);
int destroy_queue(uint32_t id);
bool pause_queue(struct queue *q);

// aql.c and sdma.c
bool step_aql(struct queue *q);
bool step_sdma(struct queue *q);

// kernels.c
uint64_t imitate_kernel(uint64_t descriptor, const void *arguments, uint64_t work_items);

#pragma GCC visibility pop

#endif
