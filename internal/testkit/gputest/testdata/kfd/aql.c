// The queues of kernels, whose packets are those of HSA's Architected Queuing Language. They run one at a time.

#include "kfd.h"

enum { VENDOR_PACKET, INVALID_PACKET, DISPATCH_PACKET, BARRIER_AND_PACKET };

// Of AMD's own packets, only this one matters here. The others hold PM4, which flushes caches and reads counters.
enum { BARRIER_VALUE_FORMAT = 2 };

struct signal {
	int64_t kind;
	_Atomic int64_t value;
	uint64_t mailbox;
	uint32_t event;
	uint64_t start, end;
};

struct packet {
	_Atomic uint16_t header;
	uint8_t format;
	uint32_t other_sizes;
	union {
		struct {
			uint32_t workgroup_z, grid[3], private_size, group_size;
			uint64_t descriptor, arguments;
		} dispatch;
		struct signal *awaited[5];
		struct {
			struct signal *signal;
			int64_t value, mask;
			enum { EQUAL, NOT_EQUAL, LESS, NOT_LESS } condition;
		} barrier;
		uint64_t words[6];
	};
	struct signal *completion;
};
_Static_assert(sizeof(struct packet) == 64, "HSA's layout");

static bool holds(const struct packet *p) {
	int64_t value = p->barrier.signal->value & p->barrier.mask;
	switch (p->barrier.condition) {
	case EQUAL:
		return value == p->barrier.value;
	case NOT_EQUAL:
		return value != p->barrier.value;
	case LESS:
		return value < p->barrier.value;
	default:
		return value >= p->barrier.value;
	}
}

// dispatch returns when the kernel was due to end, which a busy machine does not change.
static uint64_t dispatch(struct queue *q, const struct packet *p, uint64_t start) {
	const uint32_t *grid = p->dispatch.grid;
	uint64_t work_items = (uint64_t)grid[0] * grid[1] * grid[2];
	uint64_t end = start + imitate_kernel(p->dispatch.descriptor, on_host(p->dispatch.arguments), work_items);
	enum { SHORTER_THAN_A_PAUSE_NS = 100000 };
	while (now() < end && !q->closing)
		if (now() + SHORTER_THAN_A_PAUSE_NS < end)
			pause_queue(q);
	return end;
}

// run returns when the packet ended.
static uint64_t run(struct queue *q, const struct packet *p, uint8_t type, uint64_t start) {
	switch (type) {
	case DISPATCH_PACKET:
		return dispatch(q, p, start);
	case BARRIER_AND_PACKET:
		for (int i = 0; i < 5; i++)
			while (p->awaited[i] && p->awaited[i]->value && pause_queue(q)) {
			}
		break;
	case VENDOR_PACKET:
		while (p->format == BARRIER_VALUE_FORMAT && p->barrier.signal && !holds(p) && pause_queue(q)) {
		}
		break;
	default:
		die("unknown type of AQL packet", type);
	}
	return now();
}

// The signal's owner may free it as soon as its value changes.
static void complete(struct signal *s, uint64_t start, uint64_t end) {
	s->start = start / NS_PER_TICK;
	s->end = end / NS_PER_TICK;
	uint32_t event = s->mailbox ? s->event : 0;
	s->value--;
	if (event)
		set_event(event, true);
}

bool step_aql(struct queue *q) {
	uint64_t index = *q->read;
	struct packet *p = (struct packet *)(q->ring + index * sizeof *p % q->ring_size);
	if (index >= *q->write)
		return false;
	uint8_t type = p->header;
	if (type == INVALID_PACKET)
		return false;
	uint64_t start = q->idle_since = now();
	uint64_t end = run(q, p, type, start);
	struct signal *completion = p->completion;
	p->header = INVALID_PACKET;
	*q->read = index + 1;
	if (completion)
		complete(completion, start, end);
	return true;
}
