// Reading and hashing the process's own memory.

#ifndef GPUPROF_STACKS_MEMORY_H
#define GPUPROF_STACKS_MEMORY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

// UNSANITIZED marks a function that reads other functions' stack frames, which a sanitizer would report.
#define UNSANITIZED __attribute__((no_sanitize("address", "thread")))
#define INLINE static inline __attribute__((always_inline))

// AT is the value of a type at an offset from an address.
#define AT(type, address, offset) (*(const type *)((const char *)(address) + (offset)))

// A copier reports false if it cannot read all of the source.
typedef bool (*copier)(void *to, const void *from, size_t size);

// copy_directly is for memory that is known to be there.
static inline bool copy_directly(void *to, const void *from, size_t size) {
	memcpy(to, from, size);
	return true;
}

// copy_through_kernel cannot crash, whatever the address. It costs a system call.
static inline bool copy_through_kernel(void *to, const void *from, size_t size) {
	struct iovec local = {to, size}, remote = {(void *)from, size};
	return process_vm_readv(getpid(), &local, 1, &remote, 1, 0) == (ssize_t)size;
}

// mix adds a word to a hash. Two different sequences of words have the same hash about once in 2^64 times.
INLINE uint64_t mix(uint64_t hash, uint64_t word) {
	unsigned __int128 product = (unsigned __int128)(hash ^ word ^ 0x2d358dccaa6c78a5) * 0x9e3779b97f4a7c15;
	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

INLINE uint64_t mix_bytes(uint64_t hash, const void *data, size_t size) {
	const char *at = data;
	uint64_t word = 0;
	hash = mix(hash, size);
	if (size < sizeof word) {
		while (size--)
			word = word << 8 | (uint8_t)*at++;
		return mix(hash, word);
	}
	for (const char *last = at + size - sizeof word; at < last; at += sizeof word) {
		memcpy(&word, at, sizeof word);
		hash = mix(hash, word);
	}
	memcpy(&word, (const char *)data + size - sizeof word, sizeof word);
	return mix(hash, word);
}

#endif
