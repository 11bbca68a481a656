// A table of the stacks and code objects that have been sent, which any thread reads without a lock.
//
// An entry for a launch lists the places on the stack that held its return addresses. A later launch with
// the same key compares those few words, which is much faster than unwinding. If one differs, that word
// goes into the key of the next entry to try. So stacks with one key form a tree.

#ifndef GPUPROF_STACKS_KNOWN_H
#define GPUPROF_STACKS_KNOWN_H

#include <stdatomic.h>

#include "memory.h"
#include "wire.h"

#pragma GCC visibility push(hidden)

// A slot is a word on the stack: its distance in words from the slot before, and the lowest bits of its value.
// One with the distance FAR only moves on by that much, and is not compared.
struct slot {
	uint16_t distance, low_bits;
};

enum { FAR = UINT16_MAX, MAX_SLOTS = MAX_NATIVE_FRAMES + 64 };

struct entry {
	uint64_t key;
	uint64_t words; // a hash of the slots' whole values
	uint32_t number, slot_count;
	struct slot slots[];
};

enum { KNOWN_BUCKETS = 1 << 16, KNOWN_BYTES = 4 << 20, KNOWN_PROBES = 16, KNOWN_DEPTH = 32 };

struct known {
	// The version changes before the table is emptied, so that a reader can tell that it may have read a mixture.
	_Alignas(64) _Atomic uint64_t version;
	_Alignas(64) uint32_t used, count;
	// A bucket has the offset of an entry in words, plus one, and above that some bits of its key.
	_Alignas(64) _Atomic uint32_t buckets[KNOWN_BUCKETS];
	// An entry that is read while it changes must still end within the array.
	_Alignas(64) char entries[KNOWN_BYTES + sizeof(struct entry) + MAX_SLOTS * sizeof(struct slot)];
};

// These are for one thread at a time.
void gpuprof_known_clear(struct known *k);
bool gpuprof_known_is_nearly_full(const struct known *k);
void gpuprof_known_add(struct known *k, uint64_t key, uint32_t number, const struct slot *slots, uint32_t slot_count,
                       uint64_t words);

#pragma GCC visibility pop

enum { OFFSET_BITS = 20, OFFSET_MASK = (1 << OFFSET_BITS) - 1 };
_Static_assert(KNOWN_BYTES / 8 < OFFSET_MASK, "a bucket holds any offset");

INLINE uint32_t known_tag(uint64_t key) { return (uint32_t)(key >> 32) & ~OFFSET_MASK; }

UNSANITIZED INLINE const struct entry *known_entry(const struct known *k, uint64_t key) {
	for (uint32_t i = 0; i < KNOWN_PROBES; i++) {
		uint32_t bucket = atomic_load_explicit(&k->buckets[(key + i) % KNOWN_BUCKETS], memory_order_acquire);
		if (!bucket)
			break;
		const struct entry *e = (const void *)(k->entries + 8 * ((bucket & OFFSET_MASK) - 1));
		if ((bucket & ~OFFSET_MASK) == known_tag(key) && e->key == key)
			return e;
	}
	return NULL;
}

// add_word is a weak hash but a fast one. The lowest bits of each word are compared anyway.
INLINE uint64_t add_word(uint64_t hash, uint64_t word) { return (hash << 7 | hash >> 57) + word; }

// known_differs compares an entry with the stack between two addresses. It returns zero if they agree,
// and otherwise what goes into the next key.
UNSANITIZED INLINE uint64_t known_differs(const struct entry *e, const uint64_t *at, const uint64_t *end) {
	uint64_t words = 0;
	uint32_t count = e->slot_count;
	for (const struct slot *s = e->slots; s < e->slots + (count < MAX_SLOTS ? count : MAX_SLOTS); s++) {
		struct slot slot = *s;
		at += slot.distance;
		if (at >= end)
			return 1;
		if (slot.distance == FAR)
			continue;
		uint64_t word = *at;
		if ((uint16_t)word != slot.low_bits)
			return word << 9 | (s - e->slots) << 1 | 1;
		words = add_word(words, word);
	}
	return words == e->words ? 0 : words | 1;
}

// known_find returns the number of the stack between two addresses. If that is unknown it returns zero, and
// changes the key to the one under which to add it.
UNSANITIZED INLINE uint32_t known_find(const struct known *k, uint64_t *key, const void *start, const void *end) {
	uint64_t version = atomic_load_explicit(&k->version, memory_order_acquire);
	for (int depth = 0; depth < KNOWN_DEPTH; depth++) {
		const struct entry *e = known_entry(k, *key);
		if (!e)
			break;
		uint64_t difference = known_differs(e, start, end);
		if (difference) {
			*key = mix(*key, difference);
			continue;
		}
		uint32_t number = e->number;
		atomic_thread_fence(memory_order_acquire);
		return version % 2 == 0 && atomic_load_explicit(&k->version, memory_order_relaxed) == version ? number : 0;
	}
	return 0;
}

#endif
