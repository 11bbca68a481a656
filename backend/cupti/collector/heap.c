//go:build cupti && linux && cgo

// Diverting CUPTI's calls of malloc and free.
//
// Every block still comes from the allocator that CUPTI had. So anyone may free it, and CUPTI may free one
// that is older than the diversion.

#define _GNU_SOURCE
#include <dlfcn.h>

#include "heap.h"
#include "imports.h"
#include "spool_gen.h"

static HOT void *malloc_for_cupti(size_t size) {
	if (__builtin_return_address(0) == gpuprof_cupti_node_code.after_malloc)
		return gpuprof_cupti_take_node_block();
	return gpuprof_take_recycled(size) ?: real_malloc(size);
}

static HOT void free_for_cupti(void *block) {
	if (!block)
		return;
	size_t size = atomic_load(&gpuprof_allocator.usable_size)(block);
	if (!gpuprof_cupti_return_node_block(block, size) && !gpuprof_recycle(block, size))
		real_free(block);
}

// find_usable_size returns malloc_usable_size if that is in the same object as the other two functions. It is not
// if the program's own allocator lacks it, or another tool has diverted them.
static void *find_usable_size(void *handle, const void *malloc, const void *free) {
	Dl_info of_malloc, of_free, found;
	if (!dladdr(malloc, &of_malloc) || !dladdr(free, &of_free) || of_malloc.dli_fbase != of_free.dli_fbase)
		return NULL;
	void *scopes[] = {RTLD_DEFAULT, handle}; // the second is for a CUPTI that was loaded with RTLD_DEEPBIND
	for (size_t i = 0; i < sizeof scopes / sizeof *scopes; i++) {
		void *function = dlsym(scopes[i], "malloc_usable_size");
		if (dladdr(function, &found) && found.dli_fbase == of_malloc.dli_fbase)
			return function;
	}
	return NULL;
}

void gpuprof_cupti_divert_heap(void *handle, const void *library) {
	static bool is_decided;
	const struct dl_phdr_info *object = is_decided ? NULL : gpuprof_object_at(library);
	if (!object)
		return;
	void *malloc = gpuprof_bound_import(object, "malloc"), *free = gpuprof_bound_import(object, "free");
	if (!malloc || !free)
		return;
	is_decided = true;
	gpuprof_cupti_find_node_code(object);
	void *usable_size = find_usable_size(handle, malloc, free);
	if (!usable_size)
		return;
	gpuprof_allocator.malloc = malloc;
	gpuprof_allocator.free = free;
	gpuprof_allocator.usable_size = usable_size;
	gpuprof_begin_recycling();
	// This order keeps a node's block from being freed without our knowledge.
	if (gpuprof_divert_imports(object, (struct diversion[]){{"free", free, free_for_cupti}, {0}}))
		gpuprof_divert_imports(object, (struct diversion[]){{"malloc", malloc, malloc_for_cupti}, {0}});
}
