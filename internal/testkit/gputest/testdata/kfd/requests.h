// The numbers of the requests that /dev/kfd takes, and as much of their arguments as is used.

#ifndef REQUESTS_H
#define REQUESTS_H

#include <stdint.h>

enum { REQUEST_TYPE = 'K' };

enum request {
	GET_VERSION = 0x01,
	CREATE_QUEUE = 0x02,
	DESTROY_QUEUE = 0x03,
	SET_MEMORY_POLICY = 0x04,
	GET_CLOCKS = 0x05,
	UPDATE_QUEUE = 0x07,
	CREATE_EVENT = 0x08,
	DESTROY_EVENT = 0x09,
	SET_EVENT = 0x0a,
	RESET_EVENT = 0x0b,
	WAIT_FOR_EVENTS = 0x0c,
	SET_SCRATCH_BACKING = 0x11,
	SET_TRAP_HANDLER = 0x13,
	GET_APERTURES = 0x14,
	ACQUIRE_VM = 0x15,
	ALLOCATE = 0x16,
	RELEASE = 0x17,
	MAP_TO_GPUS = 0x18,
	UNMAP_FROM_GPUS = 0x19,
	SET_CU_MASK = 0x1a,
	SET_XNACK_MODE = 0x21,
	AVAILABLE_MEMORY = 0x23,
};

struct version {
	uint32_t major, minor;
};

struct clocks {
	uint64_t gpu, cpu, system, system_hertz;
};

struct apertures {
	struct {
		uint64_t local[2], scratch[2], global[2]; // the first address and the last
		uint32_t gpu;
	} *of_gpus;
	uint32_t count;
};

struct new_queue {
	uint64_t ring, write_pointer, read_pointer, doorbell_offset;
	uint32_t ring_size, gpu;
	enum { PM4_QUEUE, SDMA_QUEUE, AQL_QUEUE } type; // the later ones are SDMA's too
	uint32_t percentage, priority, id;
};

enum { MOST_EVENTS = 4096 };

struct new_event {
	uint64_t page_offset;
	uint32_t trigger, type, resets_itself, node, id, slot;
};

struct wait {
	const struct {
		uint64_t details[5];
		uint32_t id;
	} *events;
	uint32_t count, for_all, timeout_ms;
	enum { WAIT_COMPLETE, WAIT_TIMED_OUT } result;
};

enum { PINS_HOST_MEMORY = 1 << 2 };

struct allocation {
	uint64_t address, size, handle;
	uint64_t offset; // for mmap, or else the address of the host's memory to pin
	uint32_t gpu, flags;
};

struct mapping {
	uint64_t handle, gpus;
	uint32_t count, succeeded;
};

#endif
