// Code generated from internal/capture/spool/spool.h. DO NOT EDIT.

// The writing side of the spool: a bounded ring that many threads append to
// without a lock, and that one Go reader empties.

#ifndef GPUPROF_SPOOL_H
#define GPUPROF_SPOOL_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

enum { GPUPROF_ORIGIN_MAX = 5124 };

// HOT marks a function that the usual launches and waits run. The linker puts those together, on few pages,
// because a framework's own work leaves them out of the processor's caches between two calls.
#define HOT __attribute__((section(".text.hot")))

// prefetch_for_write asks for a cache line that will soon be written. A line that another core has written would
// otherwise move twice: to be read, and then to be written. Any address is safe.
static inline void prefetch_for_write(const void *address) {
#if defined(__x86_64__)
	__asm__ volatile("prefetchw (%0)" : : "r"(address)); // compilers use this only for newer processors
#else
	__builtin_prefetch(address, 1);
#endif
}

struct gpuprof_ring;
struct gpuprof_ticker;

// Every backend's collector reaches the spool through this table.
struct gpuprof_spool {
	// The ring begins with the cache line that every reservation writes.
	struct gpuprof_ring *ring;
	// reserve returns room for size bytes, zeroed and aligned to 8, or NULL if
	// that would leave less than spare bytes of the ring free. It never waits.
	void *(*reserve)(struct gpuprof_ring *ring, uint32_t size, uint32_t spare);
	// commit shows the record to the reader, who sees nothing past it until then.
	void (*commit)(void *record, uint32_t size, uint16_t type, uint16_t epoch);
	// now is the recording's clock, in nanoseconds.
	uint64_t (*now)(void);
	// start_ticker calls tick periodically on a thread of its own, until
	// stop_ticker or the process's exit. It returns NULL if it cannot.
	struct gpuprof_ticker *(*start_ticker)(void (*tick)(void), uint64_t period_ns);
	void (*stop_ticker)(struct gpuprof_ticker *ticker);
	// exit_first registers our exit handler again, so that it runs before those that
	// the vendor has registered since.
	void (*exit_first)(void);
	// origin writes the labels and the stack of the calling goroutine, and returns
	// their size. It is NULL where there is no Go: see package origin.
	uint32_t (*origin)(void *buffer, bool stack);
};

uint64_t gpuprof_now(void);
int gpuprof_start_thread(pthread_t *thread, void *(*run)(void *), void *argument);
struct gpuprof_ticker *gpuprof_start_ticker(void (*tick)(void), uint64_t period_ns);
void gpuprof_stop_ticker(struct gpuprof_ticker *ticker);
void gpuprof_exit_first(void);
void gpuprof_spool_attach(struct gpuprof_spool *spool, void *memory);

#endif
