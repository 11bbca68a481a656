// CUPTI's calls of malloc and free, which go through us: to make them cheaper, and to stop a leak.

#ifndef GPUPROF_CUPTI_HEAP_H
#define GPUPROF_CUPTI_HEAP_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

struct dl_phdr_info;

// heap.c
// gpuprof_cupti_divert_heap takes CUPTI's handle, and any address within it. It is for one thread at a time.
// The diversion is for good, as CUPTI leaks between recordings too. It does nothing if the loader has yet to bind
// either function, so it may be called again. It also finds the node_code, even where it cannot divert.
void gpuprof_cupti_divert_heap(void *handle, const void *library);

// recycling.c
// These are what CUPTI called before the diversion.
extern struct allocator {
	void *(*_Atomic malloc)(size_t);
	void (*_Atomic free)(void *);
	size_t (*_Atomic usable_size)(void *);
} gpuprof_allocator;

// gpuprof_begin_recycling comes first. Unless it succeeds, no block is kept.
void gpuprof_begin_recycling(void);
// gpuprof_take_recycled returns NULL if it has no block of the size.
void *gpuprof_take_recycled(size_t size);
// gpuprof_recycle reports false if it does not keep the block.
bool gpuprof_recycle(void *block, size_t usable_size);
// gpuprof_free_recycled frees the blocks that no thread holds.
void gpuprof_free_recycled(void);

// node_blocks.c
// gpuprof_cupti_take_node_block is malloc for the call that leaks.
void *gpuprof_cupti_take_node_block(void);
// gpuprof_cupti_return_node_block reports false if the block is not one of those.
bool gpuprof_cupti_return_node_block(void *block, size_t usable_size);

// node_code.c
// This is the part of a thread's state in CUPTI that says which node of a graph the thread prepares.
struct current_node {
	const void *node, *graph;
	bool is_instantiating;
	bool is_launching;
	bool is_preparing;
};

// This describes the code that leaks. It is all zero for a library that lacks it.
extern struct node_code {
	const void *_Atomic after_malloc; // the return address of the call that leaks; it is set last
	uint32_t (*get_thread_state)(char **state);
	bool forgets_new_block; // and not the old one
	int32_t offset;         // of the current_node in that state
} gpuprof_cupti_node_code;

void gpuprof_cupti_find_node_code(const struct dl_phdr_info *library);

#pragma GCC visibility pop

static inline void *real_malloc(size_t size) { return atomic_load(&gpuprof_allocator.malloc)(size); }
static inline void real_free(void *block) { atomic_load (&gpuprof_allocator.free)(block); }

// current_node returns the calling thread's, or NULL.
static inline struct current_node *current_node(void) {
	const struct node_code *code = &gpuprof_cupti_node_code;
	char *state;
	if (!code->after_malloc || code->get_thread_state(&state) != 0)
		return NULL;
	return (struct current_node *)(state + code->offset);
}

// end_preparing_node comes before a launch, which CUPTI might otherwise take for the thread's last node. That
// would cost time, and the kernel's record would get the cache configuration of an earlier launch.
static inline void end_preparing_node(void) {
	struct current_node *current = current_node();
	if (current)
		current->is_preparing = false;
}

#endif
