//go:build ignore

#define _GNU_SOURCE
#include "known.h"
#include "spool.h"

void gpuprof_known_clear(struct known *k) {
	if (!k->count)
		return;
	k->version++;
	for (uint32_t i = 0; i < KNOWN_BUCKETS; i++)
		atomic_store_explicit(&k->buckets[i], 0, memory_order_relaxed);
	k->last_place = k->count = 0;
	k->version++;
}

// A table that is not nearly full has room for one more stack, with all its code objects.
bool gpuprof_known_is_nearly_full(const struct known *k) {
	return k->last_place > PLACE_MASK - 4 * MAX_PYTHON_FRAMES || k->count > KNOWN_BUCKETS / 2;
}

static uint32_t tag_of(uint64_t key) { return (uint32_t)(key >> 32) & ~PLACE_MASK; }

// place_of returns zero if no entry has the key.
UNSANITIZED static uint32_t place_of(struct known *k, uint64_t key) {
	for (uint32_t i = 0; i < KNOWN_PROBES; i++) {
		uint32_t bucket = atomic_load_explicit(&k->buckets[(key + i) % KNOWN_BUCKETS], memory_order_acquire);
		if (!bucket)
			break;
		if ((bucket & ~PLACE_MASK) == tag_of(key) && known_at(k, bucket)->key == key)
			return bucket & PLACE_MASK;
	}
	return 0;
}

uint32_t gpuprof_known_number(struct known *k, uint64_t key) {
	uint32_t place = place_of(k, key);
	return place ? known_at(k, place)->number : 0;
}

// first_difference hashes the first slot in which the stack differs from an entry. The slots after it are
// no return addresses of this stack, and may hold anything.
UNSANITIZED static uint64_t first_difference(const struct entry *e, const uint64_t *start, const uint64_t *end) {
	uint64_t words = 0, offset = 0, size = end - start;
	uint32_t count = known_slot_count(e);
	for (uint32_t i = 0; i < count; i++) {
		offset += e->slots[i];
		if (offset >= size)
			break;
		if (e->slots[i] == FAR)
			continue;
		if ((uint16_t)start[offset] != e->slots[count + i])
			return add_word(0, start[offset], offset);
		words = add_word(words, start[offset], offset);
	}
	return words;
}

HOT UNSANITIZED uint32_t gpuprof_known_search(struct known *k, uint64_t *key, const uint64_t *start,
                                              const uint64_t *end) {
	for (int depth = 0; depth < KNOWN_DEPTH; depth++) {
		uint32_t place = place_of(k, *key);
		if (!place || known_agrees(known_at(k, place), start, end))
			return place;
		*key = mix(*key, first_difference(known_at(k, place), start, end));
	}
	return 0;
}

void gpuprof_known_add(struct known *k, uint64_t key, uint64_t first_key, uint32_t number, const struct slots *slots) {
	uint32_t count = slots ? slots->count : 0, bytes = count * sizeof(uint16_t);
	uint32_t place = k->last_place + 1, lines = (offsetof(struct entry, slots) + 2 * bytes + LINE - 1) / LINE;
	if (place + lines > PLACE_MASK || place_of(k, key))
		return;
	for (uint32_t i = 0; i < KNOWN_PROBES; i++) {
		_Atomic uint32_t *bucket = &k->buckets[(key + i) % KNOWN_BUCKETS];
		if (*bucket)
			continue;
		struct entry *e = known_at(k, place);
		*e = (struct entry){key, first_key, slots ? slots->words : 0, number, 0, count};
		if (slots) {
			memcpy(e->slots, slots->distances, bytes);
			memcpy(e->slots + count, slots->low_bits, bytes);
		}
		atomic_store_explicit(bucket, tag_of(key) | place, memory_order_release);
		k->last_place += lines;
		k->count++;
		return;
	}
}
