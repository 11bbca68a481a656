// The memory that gpuprof shares with an agent: this struct, then the ring, then the room for a plan.

#ifndef GPUPROF_CONTROL_H
#define GPUPROF_CONTROL_H

#include <pthread.h>
#include <stdint.h>

enum { GPUPROF_CONTROL_SIZE = 4096, GPUPROF_PLAN_ROOM = 1 << 20 };

struct gpuprof_control {
	// The agent's thread holds this robust mutex, so the kernel marks it if the process dies.
	_Alignas(64) pthread_mutex_t alive;

	// gpuprof writes these.
	_Alignas(64) _Atomic uint64_t from;
	_Atomic uint64_t until, heartbeat, on_request, on_demand;
	// Plans are numbered from one, and an empty one says not to record. The checksum is the plan's
	// hash, exclusive-or its number.
	_Atomic uint64_t plan_number, plan_size, plan_checksum;

	// The agent writes these.
	_Atomic uint64_t done, unanswered;
	_Atomic uint64_t applied; // the number of the last plan that it has acted on
	uint64_t failure_size;
	char failure[128];
};

#endif
