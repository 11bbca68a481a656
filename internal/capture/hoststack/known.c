//go:build ignore

#define _GNU_SOURCE
#include "known.h"

// The version is odd while old buckets remain.
void gpuprof_known_clear(struct known *k) {
	if (!k->count)
		return;
	k->version++;
	for (uint32_t i = 0; i < KNOWN_BUCKETS; i++)
		atomic_store_explicit(&k->buckets[i], 0, memory_order_relaxed);
	k->used = k->count = 0;
	k->version++;
}

// A table that is not nearly full has room for one more stack, with all its code objects.
bool gpuprof_known_is_nearly_full(const struct known *k) {
	return k->used > KNOWN_BYTES - (64 << 10) || k->count > KNOWN_BUCKETS / 2;
}

void gpuprof_known_add(struct known *k, uint64_t key, uint32_t number, const struct slot *slots, uint32_t slot_count,
                       uint64_t words) {
	uint32_t size = (sizeof(struct entry) + slot_count * sizeof *slots + 7) & ~7u;
	if (k->used + size > KNOWN_BYTES || known_entry(k, key))
		return;
	for (uint32_t i = 0; i < KNOWN_PROBES; i++) {
		_Atomic uint32_t *bucket = &k->buckets[(key + i) % KNOWN_BUCKETS];
		if (*bucket)
			continue;
		struct entry *e = (void *)(k->entries + k->used);
		*e = (struct entry){key, words, number, slot_count};
		if (slot_count)
			memcpy(e->slots, slots, slot_count * sizeof *slots);
		atomic_store_explicit(bucket, known_tag(key) | (k->used / 8 + 1), memory_order_release);
		k->used += size;
		k->count++;
		return;
	}
}
