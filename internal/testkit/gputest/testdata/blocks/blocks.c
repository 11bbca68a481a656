// An allocator to preload, which counts the small blocks that are in use. A leak of those does not show in the
// heap's size for a long time, as a profiler's buffers are much larger.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <stddef.h>

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t), __libc_free(void *);

enum { SMALL = 256 };

static size_t (*usable_size)(void *);
static _Atomic long count;

__attribute__((constructor)) static void begin(void) { usable_size = dlsym(RTLD_NEXT, "malloc_usable_size"); }

long count_small_blocks(void) { return count; }

static void *counted(void *block, int change) {
	if (block && usable_size && usable_size(block) <= SMALL)
		count += change;
	return block;
}

void *malloc(size_t size) { return counted(__libc_malloc(size), 1); }
void *calloc(size_t items, size_t size) { return counted(__libc_calloc(items, size), 1); }
void *realloc(void *block, size_t size) { return counted(__libc_realloc(counted(block, -1), size), 1); }
void free(void *block) { __libc_free(counted(block, -1)); }
#ifndef WITHOUT_USABLE_SIZE
size_t malloc_usable_size(void *block) { return usable_size(block); }
#endif
