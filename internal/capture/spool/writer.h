// What every collector does to write a recording to the spool. It is all inline, so that a launch
// pays for no further call.

#ifndef GPUPROF_WRITER_H
#define GPUPROF_WRITER_H

#include <stdatomic.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>

#include "spool.h"

// A collector's state is one word, so that a callback reads it at once: the number of the recording,
// which is its epoch, above its phase. During EDGE the recording is starting or stopping.
enum phase { IDLE, EDGE, RECORDING };

static inline uint32_t state_of(uint16_t epoch, enum phase phase) { return (uint32_t)epoch << 16 | phase; }
static inline uint16_t epoch_of(uint32_t state) { return state >> 16; }
static inline enum phase phase_of(uint32_t state) { return state & 0xffff; }

// set_phase is only for the thread that starts and stops recordings.
static inline void set_phase(_Atomic uint32_t *state, enum phase phase) { *state = state_of(epoch_of(*state), phase); }

// A record is refused unless it leaves this many bytes of the ring to the more urgent ones. A call
// cannot wait for room. A call's exit, like a recording's beginning and end, may take the last of it.
enum { SPARE_CALL = 256 << 10, SPARE_NONE = 0 };

// A longer name or text is cut.
enum { TEXT_MAX = 64 << 10 };

// A record is written from parts, which lie one after another in it.
struct part {
	const void *data;
	size_t size;
};

// text_part takes NULL for an empty text.
static inline struct part text_part(const char *text) {
	return (struct part){text, text ? strnlen(text, TEXT_MAX) : 0};
}

// The loops over parts are unrolled, so that a part of a constant size is copied without a call.
static inline __attribute__((always_inline)) size_t size_of_parts(const struct part *parts, size_t count) {
	size_t size = 0;
#pragma GCC unroll 4
	for (size_t i = 0; i < count; i++)
		size += parts[i].size;
	return size;
}

static inline __attribute__((always_inline)) void copy_parts(char *to, const struct part *parts, size_t count) {
#pragma GCC unroll 4
	for (size_t i = 0; i < count; i++) {
		if (parts[i].size)
			memcpy(to, parts[i].data, parts[i].size);
		to += parts[i].size;
	}
}

static inline __attribute__((always_inline)) bool spool_put(const struct gpuprof_spool *spool, uint16_t epoch,
                                                            uint16_t type, uint32_t spare, const struct part *parts,
                                                            size_t count) {
	size_t size = size_of_parts(parts, count);
	char *record = spool->reserve(spool->ring, size, spare);
	if (!record)
		return false;
	copy_parts(record, parts, count);
	spool->commit(record, size, type, epoch);
	return true;
}

// SPOOL_PUT appends a record of the given parts, each written as {data, size} or as a struct part,
// and reports whether the ring had room for it.
#define SPOOL_PUT(spool, epoch, type, spare, ...)                      \
	spool_put(spool, epoch, type, spare, (struct part[]){__VA_ARGS__}, \
	          sizeof((struct part[]){__VA_ARGS__}) / sizeof(struct part))

// wall_clock is in nanoseconds since 1970.
static inline uint64_t wall_clock(void) {
	struct timespec t;
	clock_gettime(CLOCK_REALTIME, &t);
	return (uint64_t)t.tv_sec * 1000000000 + t.tv_nsec;
}

// A collector counts what it loses in an array, by a source that it defines.
static inline void clear_losses(_Atomic uint64_t *lost, uint32_t sources) {
	for (uint32_t source = 0; source < sources; source++)
		lost[source] = 0;
}

// drain_losses has put write each count that is not zero, and reports whether all were written. A
// count for which the ring has no room stays for the next time.
static inline bool drain_losses(_Atomic uint64_t *lost, uint32_t sources, uint32_t spare,
                                bool (*put)(uint64_t source, uint64_t count, uint32_t spare)) {
	bool all = true;
	for (uint32_t source = 0; source < sources; source++) {
		uint64_t count = lost[source] ? atomic_exchange(&lost[source], 0) : 0;
		if (count && !put(source, count, spare)) {
			lost[source] += count;
			all = false;
		}
	}
	return all;
}

// The record that names a thread is this, and then an origin with its stack.
struct named_thread {
	uint32_t id, unused;
	char name[16];
};

// name_thread writes that record for the calling thread, once in each recording. Named is a variable
// of the thread's own, and buffer has room for an origin, whose stack tells whether the thread runs Go.
static inline void name_thread(const struct gpuprof_spool *spool, uint32_t state, uint16_t type, uint32_t thread,
                               uint64_t *named, char *buffer) {
	// The key has the thread's id because a forked child inherits the variable.
	uint64_t key = (uint64_t)state << 32 | thread;
	if (__builtin_expect(*named == key, true))
		return;
	struct named_thread head = {.id = thread};
	prctl(PR_GET_NAME, head.name);
	uint32_t size = spool->origin ? spool->origin(buffer, true) : 0;
	if (SPOOL_PUT(spool, epoch_of(state), type, SPARE_CALL, {&head, sizeof head}, {buffer, size}))
		*named = key;
}

// is_seed_kernel reports whether a kernel of one block may be the one with which PyTorch begins a
// backward pass, by filling in the first gradient.
static inline bool is_seed_kernel(const char *symbol) { return symbol && strstr(symbol, "FillFunctor"); }

// hash_bytes is FNV-1a.
static inline uint64_t hash_bytes(const char *data, size_t size) {
	uint64_t hash = 0xcbf29ce484222325;
	for (size_t i = 0; i < size; i++)
		hash = (hash ^ (uint8_t)data[i]) * 0x100000001b3;
	return hash;
}

static inline uint64_t hash_name(const char *name) { return hash_bytes(name, strlen(name)); }

#endif
