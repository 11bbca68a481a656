// Contexts, and the callbacks that they ask for.
//
// The tables here are written only inside the tool's initialize, before any
// runtime is traced, so they are read without a lock.

#include "rocm.h"

enum { MAX_CONTEXTS = 256, FIRST_CONTEXT = 7000, MAX_KINDS = 32, MAX_OPERATIONS = 1024 };

struct record_0_6 {
	uint64_t context, thread, correlation, external;
	uint32_t kind;
	int32_t operation;
	uint32_t phase;
	void *payload;
};

struct record {
	uint64_t context, thread, correlation, external, ancestor;
	uint32_t kind;
	int32_t operation;
	uint32_t phase;
	void *payload;
};

union callback {
	void (*old)(struct record_0_6, uint64_t *user_data, void *data);
	void (*current)(struct record, uint64_t *user_data, void *data);
};

struct service {
	const struct context *context;
	union callback callback;
	void *data;
	bool filtered, operations[MAX_OPERATIONS];
};

static struct context contexts[MAX_CONTEXTS];
static _Atomic uint64_t context_count;
static struct service services[MAX_KINDS][MAX_LISTENERS];

// callback_kinds is one more than the release's last kind.
uint32_t callback_kinds(void) { return (uint32_t[]){19, 22, 22, 22, 23, 26}[release()]; }

struct context *find_context(uint64_t id) {
	return id - FIRST_CONTEXT < context_count ? &contexts[id - FIRST_CONTEXT] : NULL;
}

uint32_t rocprofiler_create_context(uint64_t *id) {
	MAY_FAIL();
	if (*id)
		return CONTEXT_ID_NOT_ZERO;
	*id = UINT64_MAX;
	if (locked())
		return CONFIGURATION_LOCKED;
	if (context_count == MAX_CONTEXTS)
		return OUT_OF_RESOURCES;
	*id = contexts[context_count].id = FIRST_CONTEXT + context_count;
	context_count++;
	return SUCCESS;
}

uint32_t rocprofiler_start_context(uint64_t id) {
	MAY_FAIL();
	struct context *context = find_context(id);
	if (!context)
		return CONTEXT_NOT_FOUND;
	if (finalized())
		return CONFIGURATION_LOCKED;
	if (context->active)
		return SUCCESS;
	// The SDK enables the serializer before the service that needs it sees any kernel.
	if (context->thread_trace == TRACE_DISPATCHES)
		enable_serializer();
	prepare_counting(context);
	if (atomic_exchange(&context->active, true))
		return SUCCESS;
	start_thread_trace(context);
	return start_counting(context);
}

uint32_t rocprofiler_stop_context(uint64_t id) {
	MAY_FAIL();
	struct context *context = find_context(id);
	if (context && finalized())
		return SUCCESS;
	if (!context || !atomic_exchange(&context->active, false))
		return CONTEXT_NOT_FOUND;
	stop_thread_trace(context);
	stop_counting(context);
	return SUCCESS;
}

uint32_t active_contexts(void) {
	uint32_t count = 0;
	for (uint64_t i = 0; i < context_count; i++)
		count += contexts[i].active;
	return count;
}

void stop_contexts(void) {
	for (uint64_t i = 0; i < context_count; i++)
		if (atomic_exchange(&contexts[i].active, false))
			stop_thread_trace(&contexts[i]);
}

uint32_t rocprofiler_configure_callback_tracing_service(uint64_t id, uint32_t kind, const int32_t *operations,
                                                        size_t count, union callback callback, void *data) {
	MAY_FAIL();
	if (locked())
		return CONFIGURATION_LOCKED;
	const struct context *context = find_context(id);
	if (!context)
		return CONTEXT_NOT_FOUND;
	if (kind >= callback_kinds())
		die("a kind of callback is out of range");
	if (kind == 0)
		return KIND_NOT_FOUND;
	struct service *s = services[kind];
	for (; s < services[kind] + MAX_LISTENERS && s->context; s++)
		if (s->context == context)
			return ALREADY_CONFIGURED;
	if (s == services[kind] + MAX_LISTENERS)
		return OUT_OF_RESOURCES;
	*s = (struct service){.context = context, .callback = callback, .data = data};
	// A refused operation leaves the kind on, and unfiltered if it came first.
	for (size_t i = 0; i < count; i++) {
		if ((uint32_t)operations[i] >= (release() == RELEASE_FUTURE ? MAX_OPERATIONS : 512))
			return OPERATION_NOT_FOUND;
		s->filtered = s->operations[operations[i]] = true;
	}
	return SUCCESS;
}

// reserved reports whether any context, active or not, has the kind.
bool reserved(enum kind kind) { return services[kind][0].context; }

static bool wants(const struct service *s, int32_t operation) {
	return !s->filtered || operation == ANY_OPERATION || s->operations[operation];
}

static bool audible(enum kind kind) {
	switch (kind) {
	case KIND_RUNTIME:
		return true;
	case KIND_HIP:
	case KIND_GRAPH:
		return traced(RUNTIME_HIP);
	case KIND_MARKER:
	case KIND_MARKER_CONTROL:
		return traced(RUNTIME_MARKER);
	case KIND_RCCL:
		return traced(RUNTIME_RCCL);
	default:
		return traced(RUNTIME_HSA);
	}
}

// begin_event reports whether any context traces the event.
bool begin_event(struct event *event, enum kind kind, int32_t operation) {
	*event = (struct event){.kind = kind, .thread = thread_id()};
	if (!audible(kind))
		return false;
	for (const struct service *s = services[kind]; s < services[kind] + MAX_LISTENERS && s->context; s++)
		if (s->context->active && wants(s, operation))
			event->services[event->count++] = s;
	return event->count;
}

// call_back hands out a copy of the payload, which it overwrites afterwards.
void call_back(struct event *event, int32_t operation, enum phase phase, const struct payload *payload) {
	uint64_t id = event->correlation ? event->correlation->id : 0;
	uint64_t ancestor = event->correlation ? event->correlation->ancestor : 0;
	for (int i = 0; i < event->count; i++) {
		const struct service *s = event->services[i];
		if (!wants(s, operation))
			continue;
		struct payload p = *payload;
		if (release() == RELEASE_0_6)
			s->callback.old(
			    (struct record_0_6){s->context->id, event->thread, id, 0, event->kind, operation, phase, &p},
			    &event->user_data[i], s->data);
		else
			s->callback.current(
			    (struct record){s->context->id, event->thread, id, 0, ancestor, event->kind, operation, phase, &p},
			    &event->user_data[i], s->data);
		explicit_bzero(&p, sizeof p);
	}
}
