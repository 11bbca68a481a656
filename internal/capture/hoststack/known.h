// A table of the stacks and code objects that have been sent, which any thread reads without a lock.
//
// An entry for a launch lists the places on the stack that held its return addresses. A later launch with
// the same key compares those few words, which is much faster than unwinding. If one differs, that word
// goes into the key of the next entry to try. So stacks with one first key form a tree.
//
// A program's caches are cold by the time it launches again, so each line that is read here is a wait.
// But launches come in the same order again and again. So an entry names the one that followed it last,
// which is fetched while the key is worked out.

#ifndef GPUPROF_STACKS_KNOWN_H
#define GPUPROF_STACKS_KNOWN_H

#include <stdatomic.h>

#include "memory.h"
#include "wire.h"

#pragma GCC visibility push(hidden)

// A slot is a word on the stack. Its distance is in words from the slot before. One with the distance FAR
// only moves on by that much, and is not compared.
enum { FAR = UINT16_MAX, MAX_SLOTS = MAX_NATIVE_FRAMES + 64 };

struct slots {
	uint32_t count;
	uint64_t words; // a hash of their values, from add_word
	uint16_t distances[MAX_SLOTS], low_bits[MAX_SLOTS];
};

struct entry {
	uint64_t key, first_key, words;
	uint32_t number;
	_Atomic uint32_t next; // a guess
	uint16_t slot_count;
	uint16_t slots[]; // the distances, and then the lowest bits of the values
};

enum { KNOWN_BUCKETS = 1 << 16, KNOWN_BYTES = 4 << 20, KNOWN_PROBES = 16, KNOWN_DEPTH = 32 };

// The place of an entry is its offset in entries, in cache lines. The first is 1.
enum { LINE = 64, PLACE_MASK = KNOWN_BYTES / LINE - 1 };

struct known {
	// The version is odd while the table is being emptied. A reader that sees it change may have read a mixture.
	_Atomic uint64_t version;
	_Alignas(LINE) uint32_t last_place, count;
	// An entry that is read while it changes must still end within the array.
	_Alignas(LINE) char entries[KNOWN_BYTES + sizeof(struct entry) + sizeof(struct slots)];
	// A bucket has a place, and above that some bits of the key.
	_Atomic uint32_t buckets[KNOWN_BUCKETS];
};

// These are for one thread at a time. An entry that has no slots takes NULL.
void gpuprof_known_clear(struct known *k);
bool gpuprof_known_is_nearly_full(const struct known *k);
void gpuprof_known_add(struct known *k, uint64_t key, uint64_t first_key, uint32_t number, const struct slots *slots);

// gpuprof_known_search returns the place of the stack between two addresses. If that is unknown it returns
// zero, and changes the key to the one under which to add it.
uint32_t gpuprof_known_search(struct known *k, uint64_t *key, const uint64_t *start, const uint64_t *end);
// gpuprof_known_number is for an entry that has no slots. It returns zero if there is none.
uint32_t gpuprof_known_number(struct known *k, uint64_t key);

#pragma GCC visibility pop

INLINE struct entry *known_at(struct known *k, uint32_t place) {
	return (struct entry *)(k->entries + (place & PLACE_MASK) * LINE);
}

INLINE uint32_t known_slot_count(const struct entry *e) {
	uint32_t count = *(const volatile uint16_t *)&e->slot_count;
	return count < MAX_SLOTS ? count : MAX_SLOTS;
}

// add_word adds the value of the slot at a distance from the start. No step waits for the last one's product.
INLINE uint64_t add_word(uint64_t hash, uint64_t word, uint64_t offset) {
	uint64_t placed = word + offset * 0x9e3779b97f4a7c15;
	return hash + placed * placed;
}

// known_agrees reports whether an entry is that of the stack between two addresses.
UNSANITIZED INLINE bool known_agrees(const struct entry *e, const uint64_t *start, const uint64_t *end) {
	uint64_t words = 0, offset = 0, size = end - start;
	for (const uint16_t *slot = e->slots, *last = slot + known_slot_count(e); slot < last; slot++) {
		uint16_t distance = *slot;
		offset += distance;
		if (offset >= size)
			return false;
		if (distance != FAR)
			words = add_word(words, start[offset], offset);
	}
	return words == e->words;
}

// A guess is a place, and above that some bits of the version in which it was made.
INLINE uint32_t guess_of(uint32_t place, uint64_t version) { return version / 2 * (PLACE_MASK + 1) | place; }

// A thread's trail has the place of its last launch, and a guess at that of its next.
struct trail {
	uint64_t version;
	uint32_t last, next;
};

INLINE void known_prefetch(struct known *k, const struct trail *trail) {
	for (int line = 0; line < 3; line++)
		__builtin_prefetch((const char *)known_at(k, trail->next) + line * LINE);
}

// known_find is gpuprof_known_search, but returns the stack's number, and tries the trail first.
UNSANITIZED INLINE uint32_t known_find(struct known *k, struct trail *trail, uint64_t *key, const uint64_t *start,
                                       const uint64_t *end) {
	uint64_t version = atomic_load_explicit(&k->version, memory_order_acquire);
	if (trail->version != version)
		*trail = (struct trail){.version = version};
	uint32_t place = trail->next & PLACE_MASK;
	bool guessed = place && trail->next == guess_of(place, version) && known_at(k, place)->first_key == *key &&
	               known_agrees(known_at(k, place), start, end);
	if (!guessed) {
		place = gpuprof_known_search(k, key, start, end);
		if (!place)
			return 0;
		// If the table is emptied meanwhile, this may spoil another entry's slots. That then agrees with no stack.
		atomic_store_explicit(&known_at(k, trail->last)->next, guess_of(place, version), memory_order_release);
	}
	const struct entry *e = known_at(k, place);
	uint32_t number = e->number;
	trail->last = place;
	trail->next = atomic_load_explicit(&e->next, memory_order_acquire);
	atomic_thread_fence(memory_order_acquire);
	return version % 2 == 0 && atomic_load_explicit(&k->version, memory_order_relaxed) == version ? number : 0;
}

#endif
