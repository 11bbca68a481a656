// What HIP asks of HSA: queues, dispatches, copies and memory.
//
// Each happens inside a call of HSA. While that call is traced, the work has
// its correlation id, and the HIP call's is only the ancestor.

#include "rocm.h"

enum { QUEUES_PER_GPU = 4 };
enum { ALLOCATE = 1, FREE = 3 };

_Atomic uint64_t busy_until[MAX_GPUS];

// take_queue hands out a GPU's queues in turn. The SDK sees the dispatches only
// of a queue that was made while it traced HSA.
const struct queue *take_queue(int gpu) {
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static struct queue queues[MAX_GPUS][QUEUES_PER_GPU];
	static uint64_t turn[MAX_GPUS], last_id;
	pthread_mutex_lock(&lock);
	struct queue *q = &queues[gpu][turn[gpu]++ % QUEUES_PER_GPU];
	bool is_new = !q->id;
	if (is_new) {
		bool intercepted =
		    traced(RUNTIME_HSA) && (reserved(KIND_DISPATCH) || reserved(KIND_SCRATCH) || thread_trace_reserved());
		*q = (struct queue){++last_id, gpu, intercepted};
	}
	pthread_mutex_unlock(&lock);
	if (is_new) {
		ENTER(hsa_queue_create, GPU_AGENT(gpu));
		leave(&call, 0);
	}
	return q;
}

// schedule puts work at the end of a stream, and returns when it ends.
static uint64_t schedule(struct stream *s, uint64_t duration) {
	uint64_t earliest = now() + 2000, last = s->busy_until, end;
	do
		end = (last > earliest ? last : earliest) + duration;
	while (!atomic_compare_exchange_weak(&s->busy_until, &last, end));
	_Atomic uint64_t *gpu = &busy_until[s->queue->gpu];
	for (last = *gpu; last < end && !atomic_compare_exchange_weak(gpu, &last, end);) {
	}
	return end;
}

// run schedules work that is to be reported. Both payloads begin with its times.
static void run(struct stream *s, uint64_t duration, const struct completion *report) {
	uint64_t end = schedule(s, duration);
	struct completion *c = memcpy(malloc(sizeof *c), report, sizeof *c);
	SET(c->payload, 8, uint64_t, end - duration);
	SET(c->payload, 16, uint64_t, end);
	complete_at(end, c);
}

static void describe_dispatch(struct payload *p, const struct launch *l, const struct queue *q, uint64_t id) {
	begin_payload(p, 152);
	SET(*p, 24, uint64_t, release() == RELEASE_FUTURE ? 76 : 72); // the inner struct, less its padding
	SET(*p, 32, uint64_t, GPU_AGENT(q->gpu));
	SET(*p, 40, uint64_t, q->id);
	SET(*p, 48, uint64_t, l->kernel->id);
	SET(*p, 56, uint64_t, id);
	SET(*p, 68, uint32_t, l->shared);
	for (int axis = 0; axis < 3; axis++) {
		SET(*p, 72 + 4 * axis, uint32_t, l->threads[axis]);
		SET(*p, 84 + 4 * axis, uint32_t, l->blocks[axis] * l->threads[axis]);
	}
}

void dispatch(const struct launch *l, struct stream *s, uint64_t duration) {
	enum { ENQUEUE = 1, COMPLETE = 2 };
	static _Atomic uint64_t last_id;
	const struct queue *q = s->queue;
	ENTER(hsa_signal_store_screlease, q->id);
	struct completion c = {.operation = COMPLETE, .phase = PHASE_NONE};
	const struct tracer *tracer = q->intercepted ? dispatch_tracer(q->gpu) : NULL;
	uint64_t blocks = (uint64_t)l->blocks[0] * l->blocks[1] * l->blocks[2];
	struct activity activity = {blocks * ((l->threads[0] * l->threads[1] * l->threads[2] + 63) / 64), duration};
	note_activity(q->gpu, activity);
	if (q->intercepted && (begin_event(&c.event, KIND_DISPATCH, ANY_OPERATION) || tracer || counting_dispatches())) {
		uint64_t id = ++last_id;
		c.event.correlation = join_correlation();
		describe_dispatch(&c.payload, l, q, id);
		call_back(&c.event, ENQUEUE, PHASE_ENTER, &c.payload);
		if (tracer)
			c.choice = choose_dispatch(tracer, q, c.event.correlation->id, l->kernel->id, id);
		sample_dispatch(q->gpu, l->kernel, id, c.event.correlation->id);
		c.count = begin_count(&c.payload, activity);
		bool serialized = has_counted_dispatches() || c.choice.tracer || (tracer && serializes_all(tracer));
		c.scheduling = serialized ? SERIALIZED : FREE_RUNNING;
		begin_kernel(c.scheduling);
		// The completion has each context's word as it was before the exit.
		struct event enqueue = c.event;
		call_back(&enqueue, ENQUEUE, PHASE_EXIT, &c.payload);
		run(s, duration, &c);
	} else {
		schedule(s, duration);
	}
	leave(&call, 0);
}

void copy(void *to, const void *from, size_t bytes, enum direction direction, struct stream *s) {
	uint64_t gpu = GPU_AGENT(s->queue->gpu), duration = 1000 + bytes / 20;
	uint64_t target = direction == HOST_TO_DEVICE || direction == DEVICE_TO_DEVICE ? gpu : CPU_AGENT;
	uint64_t source = direction >= DEVICE_TO_HOST ? gpu : CPU_AGENT;
	ENTER(hsa_amd_memory_async_copy, WORD(to), target, WORD(from), source, bytes);
	memmove(to, from, bytes);
	struct completion c = {.operation = direction, .phase = PHASE_EXIT};
	if (begin_event(&c.event, KIND_COPY, direction)) {
		c.event.correlation = join_correlation();
		begin_payload(&c.payload, release() == RELEASE_0_6 ? 48 : 64);
		SET(c.payload, 24, uint64_t, target);
		SET(c.payload, 32, uint64_t, source);
		SET(c.payload, 40, uint64_t, bytes);
		if (release() != RELEASE_0_6) {
			SET(c.payload, 48, void *, to);
			SET(c.payload, 56, const void *, from);
		}
		call_back(&c.event, direction, PHASE_ENTER, &c.payload);
		run(s, duration, &c);
	} else {
		schedule(s, duration);
	}
	leave(&call, 0);
}

// report_memory makes both callbacks of an allocation or a release. The SDK
// first tests a context's filter against the number of the HSA call, so a filter
// of this kind's own operations matches nothing.
static void report_memory(int32_t call, int32_t operation, uint64_t agent, void *before, void *after, size_t bytes) {
	struct event event;
	if (!begin_event(&event, KIND_ALLOCATION, call))
		return;
	event.correlation = join_correlation();
	struct payload p;
	begin_payload(&p, 48);
	SET(p, 24, uint64_t, agent);
	SET(p, 32, void *, before);
	SET(p, 40, uint64_t, bytes);
	call_back(&event, operation, PHASE_ENTER, &p);
	SET(p, 8, uint64_t, now());
	SET(p, 32, void *, after);
	SET(p, 16, uint64_t, now());
	call_back(&event, operation, PHASE_EXIT, &p);
	release_correlation(event.correlation);
}

void *allocate(int gpu, size_t bytes) {
	ENTER(hsa_amd_memory_pool_allocate, GPU_AGENT(gpu), bytes);
	void *address = malloc(bytes);
	report_memory(NUMBER_OF_hsa_amd_memory_pool_allocate, ALLOCATE, GPU_AGENT(gpu), NULL, address, bytes);
	leave(&call, 0);
	return address;
}

// deallocate reports neither the memory's size nor its agent.
void deallocate(void *address) {
	ENTER(hsa_amd_memory_pool_free, WORD(address));
	uint64_t no_agent = release() < RELEASE_DEVELOP ? UINT64_MAX : 0;
	report_memory(NUMBER_OF_hsa_amd_memory_pool_free, FREE, no_agent, address, address, 0);
	free(address);
	leave(&call, 0);
}

void wait_until(uint64_t time) {
	ENTER(hsa_signal_wait_scacquire, 0);
	sleep_until(time);
	leave(&call, 0);
}
