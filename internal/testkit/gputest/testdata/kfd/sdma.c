// The queues of the copy engines. A packet is a few words, and the lowest byte of the first is its operation.

#include "kfd.h"

enum { NOP = 0, COPY = 1, FENCE = 5, TRAP = 6, POLL = 8, ATOMIC_ADD = 10, FILL = 11, TIMESTAMP = 13 };

static uint64_t wide(const uint32_t *words) { return words[0] | (uint64_t)words[1] << 32; }

static void *address(const uint32_t *words) { return on_host(wide(words)); }

// A size in bytes is given less one.
static size_t size(uint32_t word) { return (word & 0x3fffffff) + 1; }

// This kind of packet also flushes a cache, by polling a register.
static void poll(struct queue *q, const uint32_t *p) {
	bool of_memory = p[0] >> 31;
	while (of_memory && (*(_Atomic uint32_t *)address(p + 1) & p[4]) != p[3] && pause_queue(q)) {
	}
}

// run returns the packet's length in words.
static uint32_t run(struct queue *q, const uint32_t *p) {
	uint8_t operation = p[0], variant = p[0] >> 8;
	switch (operation) {
	case NOP:
		return 1 + (p[0] >> 16 & 0x3fff);
	case COPY:
		if (variant)
			die("only linear copies are served", p[0]);
		memmove(address(p + 5), address(p + 3), size(p[1]));
		return 7;
	case FENCE:
		*(_Atomic uint32_t *)address(p + 1) = p[3];
		return 4;
	case TRAP:
		set_event(p[1], true);
		return 2;
	case POLL:
		poll(q, p);
		return 6;
	case ATOMIC_ADD:
		*(_Atomic uint64_t *)address(p + 1) += wide(p + 3);
		return 8;
	case FILL:
		for (uint32_t *word = address(p + 1), i = 0; i < (size(p[4]) + 3) / sizeof *word; i++)
			word[i] = p[3];
		return 5;
	case TIMESTAMP:
		*(uint64_t *)address(p + 1) = now() / NS_PER_TICK;
		return 3;
	default:
		die("unknown SDMA packet", p[0]);
	}
}

bool step_sdma(struct queue *q) {
	uint64_t offset = *q->read;
	if (offset >= *q->write)
		return false;
	q->idle_since = now();
	*q->read = offset + sizeof(uint32_t) * run(q, (const uint32_t *)(q->ring + offset % q->ring_size));
	return true;
}
