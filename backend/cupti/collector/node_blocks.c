//go:build cupti && linux && cgo

// Stopping a leak of CUPTI 12.1 to 13.2.
//
// CUPTI keeps some attributes of a graph's kernel, such as its cache configuration, in a block for its node. It
// allocates one whenever a thread prepares the node. If the node has a block already, 12.x forgets that one and
// 13.x the new one. So each update of a node's shape leaks. Plain launches do too, as the thread's flag
// is_preparing stays set: in 12.x for one launch after an update, and in 13.x for good after any graph.
//
// So we keep track of which nodes have a block, and allocate no second one.

#include <pthread.h>

#include "heap.h"
#include "spool_gen.h"

enum { SIZE_FOR_CUPTI = 24 };

// No block ever goes back to the allocator. So if CUPTI should come to hold one in two places, and free it
// twice, the worst result is a node with another's attributes.
struct node_block {
	char of_cupti[SIZE_FOR_CUPTI];
	uintptr_t mark; // from mark_of
	const void *node;
	struct node_block *next; // in its bucket, or among the free ones
};

enum { BUCKET_BITS = 15 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
// The blocks that are free, and the scratch block, have no node.
static struct node_block *buckets[1 << BUCKET_BITS], *free_blocks, *scratch;

// A mark tells these blocks from CUPTI's others.
static uintptr_t mark_of(const struct node_block *b) { return (uintptr_t)b ^ 0xc3a5c85c97cb3127; }

// link_to returns the pointer to the node's block, or else the null pointer at the end of its bucket.
static struct node_block **link_to(const void *node) {
	uint64_t hash = (uintptr_t)node * 0x9e3779b97f4a7c15;
	struct node_block **link = &buckets[hash >> (64 - BUCKET_BITS)];
	while (*link && (*link)->node != node)
		link = &(*link)->next;
	return link;
}

static struct node_block *new_block(const void *node) {
	struct node_block *b = free_blocks ?: real_malloc(sizeof *b);
	if (!b)
		return NULL;
	if (b == free_blocks)
		free_blocks = b->next;
	*b = (struct node_block){.mark = mark_of(b), .node = node};
	return b;
}

// The scratch block is for attributes that CUPTI will never read.
static struct node_block *scratch_block(void) {
	if (!scratch)
		scratch = new_block(NULL);
	return scratch;
}

static struct node_block *block_for(const struct current_node *current) {
	if (!current->node)
		return scratch_block();
	struct node_block **link = link_to(current->node);
	if (*link && !current->is_instantiating)
		return gpuprof_cupti_node_code.forgets_new_block ? scratch_block() : *link;
	// A node that is being instantiated is a new one, whatever had its address before.
	struct node_block *b = new_block(current->node);
	if (!b)
		return NULL;
	b->next = *link ? (*link)->next : NULL;
	*link = b;
	return b;
}

void *gpuprof_cupti_take_node_block(void) {
	const struct current_node *current = current_node();
	if (!current)
		return real_malloc(SIZE_FOR_CUPTI);
	pthread_mutex_lock(&lock);
	struct node_block *b = block_for(current);
	pthread_mutex_unlock(&lock);
	return b;
}

static void free_block(struct node_block *b) {
	struct node_block **link = link_to(b->node);
	if (*link == b)
		*link = b->next;
	b->node = NULL;
	b->next = free_blocks;
	free_blocks = b;
}

HOT bool gpuprof_cupti_return_node_block(void *block, size_t usable_size) {
	struct node_block *b = block;
	if (usable_size < sizeof *b || b->mark != mark_of(b))
		return false;
	pthread_mutex_lock(&lock);
	if (b->node)
		free_block(b);
	pthread_mutex_unlock(&lock);
	return true;
}
