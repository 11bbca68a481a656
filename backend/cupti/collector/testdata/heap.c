// Calls the code that stands between CUPTI and its allocator, and prints the results.
//
// With a library as its argument, it tells whether the code that leaks is found there.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "heap.h"

static _Atomic long allocated; // and not freed

static void *counted_malloc(size_t size) { return allocated++, malloc(size); }
static void counted_free(void *block) { allocated--, free(block); }

static void *take(size_t size) { return gpuprof_take_recycled(size) ?: counted_malloc(size); }

static void give(void *block) {
	size_t size = malloc_usable_size(block);
	if (!gpuprof_cupti_return_node_block(block, size) && !gpuprof_recycle(block, size))
		counted_free(block);
}

static void *blocks[100000];

static void *give_all(void *count) {
	for (size_t i = 0; i < (size_t)count; i++)
		give(blocks[i]);
	return NULL;
}

// pass has another thread free some blocks. It returns how many of them were new.
static long pass(size_t count) {
	long before = allocated;
	for (size_t i = 0; i < count; i++)
		blocks[i] = take(56);
	long fresh = allocated - before;
	pthread_t thread;
	pthread_create(&thread, NULL, give_all, (void *)count);
	pthread_join(thread, NULL);
	return fresh;
}

static void try_recycling(void) {
	printf("new at first: %ld\n", pass(1000));
	printf("kept after the thread's end: %ld\n", allocated);
	printf("new the second time: %ld\n", pass(1000));
	pass(100000);
	printf("kept of a flood: %ld\n", allocated);
	gpuprof_free_recycled();
	printf("kept after a recording: %ld\n", allocated);

	int too_small = 0;
	for (size_t freed = 0; freed < 200; freed++) {
		for (size_t size = 0; size < 200; size++) {
			give(take(freed));
			void *block = take(size);
			too_small += malloc_usable_size(block) < size;
			give(block);
		}
	}
	printf("too small: %d\n", too_small);
}

static struct current_node current;

static uint32_t get_thread_state(char **state) { return *state = (char *)&current, 0; }

static void *prepare(uintptr_t node, bool is_new) {
	current = (struct current_node){.node = (void *)node, .is_instantiating = is_new};
	return gpuprof_cupti_take_node_block();
}

static void try_node_blocks(void) {
	gpuprof_cupti_node_code = (struct node_code){.after_malloc = prepare, .get_thread_state = get_thread_state};
	enum { NODES = sizeof blocks / sizeof *blocks };
	long before = allocated;
	for (int i = 0; i < NODES; i++)
		blocks[i] = prepare(1 + i, true);
	for (int is_13 = 0; is_13 <= 1; is_13++) {
		gpuprof_cupti_node_code.forgets_new_block = is_13;
		long own = 0;
		for (int i = 0; i < NODES; i++)
			own += prepare(1 + i, false) == blocks[i];
		printf("updates under %d that overwrite the node's block: %ld\n", 12 + is_13, own);
	}
	gpuprof_cupti_node_code.forgets_new_block = false;

	void *later = prepare(1, true);
	printf("a new node at an old address shares: %d\n", later == blocks[0]);
	give_all((void *)NODES);
	printf("it keeps its own: %d\n", prepare(1, false) == later);

	give(later);
	give(later);
	printf("a block that was freed twice is shared: %d\n", prepare(2, true) == prepare(3, true));
	void *of_no_node = prepare(0, false);
	give(of_no_node);
	printf("a node gets the block of plain launches: %d\n", prepare(4, true) == of_no_node);
	printf("blocks of nodes in the end: %ld\n", allocated - before);
}

int main(int count, char **arguments) {
	if (count > 1) {
		void *library = dlopen(arguments[1], RTLD_NOW);
		gpuprof_cupti_divert_heap(library, dlsym(library, "cuptiSubscribe"));
		printf("diverted: %d, found: %d\n", !!gpuprof_allocator.malloc, !!gpuprof_cupti_node_code.after_malloc);
		return 0;
	}
	gpuprof_allocator = (struct allocator){counted_malloc, counted_free, malloc_usable_size};
	gpuprof_begin_recycling();
	try_recycling();
	try_node_blocks();
}
