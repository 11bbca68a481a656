//go:build (cupti || rocm) && linux && cgo

#include "spool.h"

#include <stdatomic.h>
#include <stddef.h>
#include <time.h>

// ring.go describes the same memory. Positions count bytes since the beginning
// and never wrap. Each has two cache lines to itself, as the processor fetches lines in pairs.
struct gpuprof_ring {
	_Alignas(128) _Atomic uint64_t head;
	_Alignas(128) _Atomic uint64_t tail;
	_Alignas(128) uint64_t capacity;
	_Atomic uint64_t refusals;
	_Alignas(128) unsigned char data[];
};

enum { FRAME = 8, TYPE_PADDING = 0, TYPE_PENDING = 0xffff };
enum { REFUSED_CALL = 1, REFUSED_CONTROL = 2 };

static uint32_t framed(uint32_t size) { return FRAME + ((size + 7) & ~7u); }

static HOT void commit(void *record, uint32_t size, uint16_t type, uint16_t epoch) {
	uint64_t frame = (FRAME + size) | (uint64_t)type << 32 | (uint64_t)epoch << 48;
	atomic_store_explicit((_Atomic uint64_t *)record - 1, frame, memory_order_release);
}

// refuse notes which kind of record had no room. One that must leave much of the ring free is not
// noted, as its collector can wait and try again.
static void *refuse(struct gpuprof_ring *ring, uint32_t spare) {
	uint64_t kind = spare == 0 ? REFUSED_CONTROL : spare < ring->capacity / 8 ? REFUSED_CALL : 0;
	if (kind & ~atomic_load_explicit(&ring->refusals, memory_order_relaxed))
		ring->refusals |= kind;
	return NULL;
}

static HOT void *reserve(struct gpuprof_ring *ring, uint32_t size, uint32_t spare) {
	prefetch_for_write(ring);
	uint64_t capacity = ring->capacity, need = framed(size), offset, padding;
	uint64_t head = atomic_load_explicit(&ring->head, memory_order_relaxed);
	do {
		// A record never wraps: padding fills the rest of the ring.
		offset = head & (capacity - 1);
		padding = offset + need > capacity ? capacity - offset : 0;
		if (head + padding + need + spare > atomic_load_explicit(&ring->tail, memory_order_acquire) + capacity)
			return refuse(ring, spare);
	} while (!atomic_compare_exchange_weak_explicit(&ring->head, &head, head + padding + need, memory_order_relaxed,
	                                                memory_order_relaxed));
	if (padding) {
		commit(ring->data + offset + FRAME, padding - FRAME, TYPE_PADDING, 0);
		offset = 0;
	}
	// Should this thread never commit, the reader can tell where the next record is.
	commit(ring->data + offset + FRAME, size, TYPE_PENDING, 0);
	// The reader's core touched these lines last.
	__builtin_prefetch(ring->data + ((offset + need + 128) & (capacity - 1)), 1);
	return ring->data + offset + FRAME;
}

HOT uint64_t gpuprof_now(void) {
	struct timespec t;
	clock_gettime(CLOCK_BOOTTIME, &t);
	return (uint64_t)t.tv_sec * 1000000000 + t.tv_nsec;
}

void gpuprof_spool_attach(struct gpuprof_spool *spool, void *memory) {
	*spool = (struct gpuprof_spool){
	    memory, reserve, commit, gpuprof_now, gpuprof_start_ticker, gpuprof_stop_ticker, gpuprof_exit_first, NULL};
}
