//go:build cupti && linux && cgo

// Keeping the small blocks that CUPTI frees, for its next calls of malloc.
//
// CUPTI allocates a block for each record on the launching thread, and frees it on a thread of its own. That is
// the slowest case of glibc's allocator: the launch waits for cache lines from the other core, and the program's
// own calls of malloc must merge the blocks. So here they go back in chains, and are prefetched before use.

#include <pthread.h>

#include "heap.h"
#include "spool_gen.h"

struct allocator gpuprof_allocator;

// A block of the nth class has at least 16n + 8 bytes, as glibc's do. Only classes 1 to 7 are kept.
enum { CLASSES = 8 };

// This many blocks make a full chain. The depots hold at most 4.4 MiB together, and a thread 35 KiB.
enum { CHAIN_LENGTH = 64, MOST_CHAINS = 128 };

struct block {
	struct block *next;
	struct block *next_chain; // in a depot
};

struct chain {
	struct block *first;
	size_t length;
};

// A depot has full chains of one class. Nobody waits for it: a thread that finds it busy turns to the allocator.
static struct depot {
	_Alignas(64) _Atomic bool is_busy;
	_Atomic uint32_t count;
	struct block *first;
} depots[CLASSES];

enum thread_phase { NEW_THREAD, KEEPS_BLOCKS, KEEPS_NONE };

static __thread struct stock {
	enum thread_phase phase;
	struct chain chains[CLASSES];
} own_stock;

static pthread_key_t key; // for its destructor
static _Atomic bool has_key;

static size_t size_of_class(size_t class) { return 16 * class + 8; }

static void free_chain(struct chain *chain) {
	while (chain->first) {
		struct block *b = chain->first;
		chain->first = b->next;
		real_free(b);
	}
	chain->length = 0;
}

static void on_thread_exit(void *stock) {
	struct stock *s = stock;
	for (int class = 0; class < CLASSES; class++)
		free_chain(&s->chains[class]);
	*s = (struct stock){.phase = KEEPS_NONE}; // CUPTI's own destructor may come later
}

void gpuprof_begin_recycling(void) { has_key = pthread_key_create(&key, on_thread_exit) == 0; }

static bool may_keep_blocks(struct stock *s) {
	if (s->phase == NEW_THREAD)
		s->phase = has_key && pthread_setspecific(key, s) == 0 ? KEEPS_BLOCKS : KEEPS_NONE;
	return s->phase == KEEPS_BLOCKS;
}

static bool enter(struct depot *d) { return !atomic_exchange_explicit(&d->is_busy, true, memory_order_acquire); }
static void leave(struct depot *d) { atomic_store_explicit(&d->is_busy, false, memory_order_release); }

// withdraw fills an empty chain if it can.
static void withdraw(struct depot *d, struct chain *chain) {
	if (!d->count || !enter(d))
		return;
	if (d->count) {
		*chain = (struct chain){d->first, CHAIN_LENGTH};
		d->first = d->first->next_chain;
		d->count--;
	}
	leave(d);
}

// deposit empties a full chain if it can.
static void deposit(struct depot *d, struct chain *chain) {
	if (d->count == MOST_CHAINS || !enter(d))
		return;
	if (d->count < MOST_CHAINS) {
		chain->first->next_chain = d->first;
		d->first = chain->first;
		d->count++;
		*chain = (struct chain){0};
	}
	leave(d);
}

void gpuprof_free_recycled(void) {
	for (struct depot *d = depots; d < depots + CLASSES; d++) {
		for (uint32_t chains = d->count; chains > 0; chains--) {
			struct chain chain = {0};
			withdraw(d, &chain);
			free_chain(&chain);
		}
	}
}

HOT void *gpuprof_take_recycled(size_t size) {
	if (size > size_of_class(CLASSES - 1))
		return NULL;
	size_t class = size <= size_of_class(1) ? 1 : (size + 7) / 16;
	struct stock *s = &own_stock;
	struct chain *chain = &s->chains[class];
	if (!chain->length && may_keep_blocks(s))
		withdraw(&depots[class], chain);
	if (!chain->length)
		return NULL;
	struct block *b = chain->first;
	chain->first = b->next;
	chain->length--;
	if (chain->length) {
		prefetch_for_write(chain->first);
		prefetch_for_write((char *)chain->first + size_of_class(class) - 1);
	}
	return b;
}

HOT bool gpuprof_recycle(void *block, size_t usable_size) {
	struct stock *s = &own_stock;
	if (usable_size < size_of_class(1) || usable_size >= size_of_class(CLASSES) || !may_keep_blocks(s))
		return false;
	size_t class = (usable_size - 8) / 16;
	struct chain *chain = &s->chains[class];
	if (chain->length == CHAIN_LENGTH)
		deposit(&depots[class], chain);
	if (chain->length == CHAIN_LENGTH)
		return false;
	struct block *b = block;
	b->next = chain->first;
	chain->first = b;
	chain->length++;
	return true;
}
