//go:build cupti && linux && cgo

// CUPTI's callbacks, which run on the program's own threads. Nothing here
// locks, allocates or waits, unless Go has to be entered, the guard holds a
// launch, or the agent, counters or PC sampling ask for it.

#define _GNU_SOURCE
#include <sys/syscall.h>
#include <unistd.h>

#include "state.h"

static struct collector *const c = &gpuprof_cupti;

static __thread struct {
	uint32_t id;
	uint32_t runtime_launch; // correlation id of the launching runtime call in progress
	bool in_runtime_launch;
	bool made_node; // the launch in progress went into a graph
	bool notifying; // the listener's own CUDA calls do not notify it again
	bool muted;
	uint32_t *fence;
} self;

enum { DRAIN_WAIT_NS = 100000000 };

// What an entry leaves for its exit, in the low bits of correlationData.
enum { ENTRY_RECORDED = 1, ENTRY_NOTIFIED = 2, ENTRY_LAUNCH = 4 };

uint32_t gpuprof_cupti_thread(void) { return self.id ?: (self.id = syscall(SYS_gettid)); }

void gpuprof_cupti_forget_thread(void) { self.id = 0; }

void gpuprof_cupti_mute(bool muted) { self.muted = muted; }

static struct call new_call(uint32_t domain, uint32_t id) {
	return (struct call){.time = c->spool.now(), .thread = gpuprof_cupti_thread(), .id = id, .domain = domain};
}

static bool notify(struct call *call, const char *text) {
	if (self.notifying)
		return false;
	self.notifying = true;
	c->listener(call, (char *)text);
	self.notifying = false;
	return true;
}

static const char *symbol(uint32_t todo, const void *data) {
	return todo & HAS_SYMBOL ? FIELD(char *, data, CUpti_CallbackData_symbolName) : NULL;
}

static uint64_t on_entry(uint32_t state, uint32_t domain, uint32_t id, uint32_t todo, const void *data) {
	uint32_t correlation = FIELD(uint32_t, data, CUpti_CallbackData_correlationId);
	if (domain == CUPTI_CB_DOMAIN_DRIVER_API && self.in_runtime_launch && self.runtime_launch == correlation)
		todo &= ~(DO_RECORD_LAUNCH | DO_NOTIFY_LAUNCH);
	if (!(todo & (DO_RECORD | DO_NOTIFY | DO_RECORD_LAUNCH | DO_NOTIFY_LAUNCH)))
		return 0;

	struct call call = new_call(domain, id);
	call.correlation = correlation;
	call.value = FIELD(uint32_t, data, CUpti_CallbackData_contextUid);
	uint64_t entry = 0;
	if (todo & (DO_NOTIFY | DO_NOTIFY_LAUNCH) && phase_of(state) == RECORDING && notify(&call, symbol(todo, data))) {
		entry |= ENTRY_NOTIFIED;
		call.time = c->spool.now();
	}
	if (domain == CUPTI_CB_DOMAIN_RUNTIME_API && todo & (DO_RECORD_LAUNCH | DO_NOTIFY_LAUNCH)) {
		self.in_runtime_launch = true;
		self.runtime_launch = correlation;
	}

	char origin[GPUPROF_ORIGIN_MAX];
	uint32_t origin_size = 0;
	if (todo & DO_RECORD_LAUNCH) {
		// Stop changes the state and then reads the count; this does the reverse,
		// so one of the two sees the other.
		atomic_fetch_add(launching(state), 1);
		uint32_t latest = atomic_load(&c->state);
		if (latest != state || phase_of(state) != RECORDING) {
			atomic_fetch_sub(launching(state), 1);
			call.flags = CALL_LAUNCH | CALL_OUTSIDE;
			put(latest, RECORD_CALL, SPARE_CALL, &call, sizeof call, NULL, 0);
			return entry;
		}
		call.flags = CALL_LAUNCH;
		entry |= ENTRY_LAUNCH;
		self.made_node = false;
		gpuprof_cupti_send_ranges(state);
		gpuprof_cupti_name_thread(state, call.thread, origin);
		if (c->spool.origin)
			origin_size = c->spool.origin(origin, atomic_load_explicit(&c->stacks, memory_order_relaxed));
	} else if (!(todo & DO_RECORD) || phase_of(state) != RECORDING) {
		return entry;
	}
	if (put(state, RECORD_CALL, SPARE_CALL, &call, sizeof call, origin, origin_size))
		return entry | ENTRY_RECORDED;
	atomic_fetch_add(&c->lost[LOSS_CALLBACKS + domain], 1);
	return entry;
}

static void on_exit_of(uint32_t state, uint32_t domain, uint32_t id, uint32_t todo, uint64_t entry, const void *data) {
	const uint32_t *result = FIELD(uint32_t *, data, CUpti_CallbackData_functionReturnValue);
	struct call call = new_call(domain, id);
	call.correlation = FIELD(uint32_t, data, CUpti_CallbackData_correlationId);
	call.value = result ? *result : 0;
	call.flags = CALL_EXIT | (entry & ENTRY_LAUNCH && self.made_node ? CALL_CAPTURED : 0);
	if (entry & ENTRY_RECORDED)
		put(state, RECORD_CALL, SPARE_NONE, &call, sizeof call, NULL, 0); // else the call stays unfinished
	if (entry & ENTRY_LAUNCH)
		atomic_fetch_sub(launching(state), 1);
	if (entry & ENTRY_NOTIFIED)
		notify(&call, symbol(todo, data));
}

static void on_api(uint32_t state, uint32_t domain, uint32_t id, uint32_t todo, const void *data) {
	uint32_t correlation = FIELD(uint32_t, data, CUpti_CallbackData_correlationId);
	if (self.fence) {
		*self.fence = correlation;
		return;
	}
	// The tag tells an exit whether its entry was seen, and by this recording.
	uint64_t tag = (uint64_t)correlation << 32 | (state & 0xffff0000);
	uint64_t *kept = FIELD(uint64_t *, data, CUpti_CallbackData_correlationData);
	if (FIELD(uint32_t, data, CUpti_CallbackData_callbackSite) == CUPTI_API_ENTER) {
		*kept = tag | (phase_of(state) == IDLE ? 0 : on_entry(state, domain, id, todo, data));
		bool recording = phase_of(state) == RECORDING;
		if (todo & HAS_SYMBOL && todo & DO_RECORD_LAUNCH && recording)
			gpuprof_cupti_note_seed(state, data);
		if (todo & DO_NAME && phase_of(state) != IDLE &&
		    atomic_load_explicit(&c->names_may_be_stale, memory_order_relaxed))
			gpuprof_cupti_name_launch(state, todo, data);
		if (todo & LAUNCHES_GRAPH && todo & DO_RECORD_LAUNCH && recording && !c->graph_unanswered)
			c->graph_unanswered = true;
		if (todo & DO_INSPECT)
			gpuprof_cupti_inspect_entry(state, todo, data);
		if (todo & DO_GUARD && atomic_load_explicit(&c->migrations_due, memory_order_relaxed))
			gpuprof_cupti_trace_migrations();
		if (todo & DO_OVERLAP)
			gpuprof_cupti_overlap_entry(state, todo, data);
		if (todo & DO_SAMPLE && recording)
			gpuprof_cupti_sample_entry(state, data);
		if (todo & DO_PCS && recording)
			gpuprof_cupti_pcs_entry(state, todo, data);
		if (todo & DO_COUNT && recording)
			gpuprof_cupti_count_entry(state, todo, data);
		// A counted launch has locked the gate itself.
		if (todo & DO_GUARD && !gpuprof_cupti_is_counting())
			gpuprof_cupti_guard_entry(data);
		return;
	}
	if (todo & DO_NAME && atomic_load_explicit(&c->names_may_be_stale, memory_order_relaxed))
		gpuprof_cupti_expect_no_node();
	if (todo & DO_INSPECT)
		gpuprof_cupti_inspect_exit(todo, data);
	if (todo & (BEGINS_CAPTURE | ENDS_CAPTURE))
		gpuprof_cupti_note_capture(todo, *FIELD(uint32_t *, data, CUpti_CallbackData_functionReturnValue) == 0);
	if (todo & DO_GUARD) {
		gpuprof_cupti_count_exit(data); // its recording may have ended, and another without counters begun
		gpuprof_cupti_guard_exit(data);
		if (atomic_load_explicit(&c->migrations_due, memory_order_relaxed)) // the launch has loaded a module
			gpuprof_cupti_trace_migrations();
	}
	if (todo & DO_OVERLAP)
		gpuprof_cupti_overlap_exit(todo, data);
	if (domain == CUPTI_CB_DOMAIN_RUNTIME_API && self.runtime_launch == correlation)
		self.in_runtime_launch = false;
	if (*kept != tag && (*kept & ~0xffffull) == tag)
		on_exit_of(state, domain, id, todo, *kept, data);
	if (todo & DO_DRAIN_PCS && phase_of(state) == RECORDING)
		gpuprof_cupti_drain_pcs(FIELD(void *, data, CUpti_CallbackData_context), DRAIN_WAIT_NS);
	if (todo & DO_SETTLE && phase_of(state) == RECORDING)
		gpuprof_cupti_settle(state);
	if (todo & (DO_RESUME | DO_PAUSE))
		c->want(todo & DO_RESUME);
}

static void describe_resource(uint32_t state, struct instant *instant, const void *data) {
	void *context = FIELD(void *, data, CUpti_ResourceData_context);
	const void *resource = FIELD(void *, data, CUpti_ResourceData_resourceDescriptor);
	uint32_t object = 0, result = CUPTI_SUCCESS;
	switch (instant->call.id) {
	case CUPTI_CBID_RESOURCE_MODULE_LOADED:
	case CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING:
		result = c->cuptiGetContextId(context, &instant->call.value);
		object = FIELD(uint32_t, resource, CUpti_ModuleResourceData_moduleId);
		instant->bytes = FIELD(size_t, resource, CUpti_ModuleResourceData_cubinSize);
		break;
	case CUPTI_CBID_RESOURCE_GRAPH_CREATED:
	case CUPTI_CBID_RESOURCE_GRAPH_DESTROY_STARTING:
		result = c->cuptiGetGraphId(FIELD(void *, resource, CUpti_GraphData_graph), &object);
		break;
	case CUPTI_CBID_RESOURCE_GRAPHEXEC_CREATED:
		if (c->cuptiGetGraphExecId)
			result = c->cuptiGetGraphExecId(FIELD(void *, resource, CUpti_GraphData_graphExec), &object);
		break;
	}
	instant->object = object;
	static _Atomic uint32_t told; // in this state
	if (result != CUPTI_SUCCESS && atomic_exchange(&told, state) != state)
		gpuprof_cupti_tell("Asking CUPTI for an id", result,
		                   "some events of modules or graphs lack their context or graph");
}

void gpuprof_cupti_report_instant(uint32_t state, uint32_t domain, uint32_t id, uint32_t todo, const void *data,
                                  const char *text) {
	struct instant instant = {.call = new_call(domain, id)};
	if (todo & DO_RECORD) {
		if (domain == CUPTI_CB_DOMAIN_RESOURCE)
			describe_resource(state, &instant, data);
		if (!put(state, RECORD_INSTANT, SPARE_CALL, &instant, sizeof instant, NULL, 0))
			atomic_fetch_add(&c->lost[LOSS_CALLBACKS + domain], 1);
	}
	if (todo & DO_NOTIFY)
		notify(&instant.call, text);
}

static void on_instant(uint32_t state, uint32_t domain, uint32_t id, uint32_t todo, const void *data) {
	if (domain == CUPTI_CB_DOMAIN_RESOURCE && id == CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED)
		self.made_node = true;
	if (todo & DO_NODE)
		gpuprof_cupti_note_node(state, id, data);
	if (domain == CUPTI_CB_DOMAIN_STATE && id == CUPTI_CBID_STATE_FATAL_ERROR) {
		const char *message = FIELD(char *, data, CUpti_StateData_notification_message);
		gpuprof_cupti_fault(message ? message : "CUPTI shut itself down",
		                    FIELD(uint32_t, data, CUpti_StateData_notification_result));
	}
	if (todo & DO_COUNT)
		gpuprof_cupti_forget_context(FIELD(void *, data, CUpti_ResourceData_context));
	if (todo & DO_PCS)
		gpuprof_cupti_release_pcs(FIELD(void *, data, CUpti_ResourceData_context));
	if (todo & DO_UNLOAD)
		c->names_may_be_stale = true;
	if (todo & DO_INSPECT)
		gpuprof_cupti_inspect_module(data);
	if (todo & DO_CUBIN)
		gpuprof_cupti_on_module(data, id == CUPTI_CBID_RESOURCE_MODULE_LOADED);
	if (todo & DO_READY && atomic_exchange(&c->initializing, false) && phase_of(state) != IDLE)
		gpuprof_cupti_put_devices(state);
	if (phase_of(state) == RECORDING && todo & (DO_RECORD | DO_NOTIFY))
		gpuprof_cupti_report_instant(state, domain, id, todo, data, NULL);
}

// The decoder leaves out the waits and allocations of our own calls. Within a launch, they have its correlation id.
static void on_own_call(uint32_t state, uint32_t domain, uint32_t id, const void *data) {
	if (domain != CUPTI_CB_DOMAIN_DRIVER_API || phase_of(state) == IDLE ||
	    FIELD(uint32_t, data, CUpti_CallbackData_callbackSite) != CUPTI_API_ENTER)
		return;
	struct call call = new_call(domain, id);
	call.correlation = FIELD(uint32_t, data, CUpti_CallbackData_correlationId);
	call.flags = CALL_OUTSIDE;
	put(state, RECORD_CALL, SPARE_CALL, &call, sizeof call, NULL, 0);
}

void gpuprof_cupti_on_callback(void *user, uint32_t domain, uint32_t id, const void *data) {
	(void)user;
	uint32_t state = atomic_load_explicit(&c->state, memory_order_acquire);
	if (domain >= PLAN_DOMAINS || id >= PLAN_CALLBACKS)
		return;
	uint32_t todo = atomic_load_explicit(&c->callbacks[domain][id], memory_order_relaxed);
	if (self.muted)
		on_own_call(state, domain, id, data);
	else if (domain == CUPTI_CB_DOMAIN_DRIVER_API || domain == CUPTI_CB_DOMAIN_RUNTIME_API)
		on_api(state, domain, id, todo, data);
	else
		on_instant(state, domain, id, todo, data);
}

// gpuprof_cupti_fence learns the next correlation id, by making a harmless call
// that the plan watches. It fails if CUPTI no longer calls back.
bool gpuprof_cupti_fence(uint32_t *fence) {
	*fence = 0;
	if (c->initializing)
		return true;
	self.fence = fence;
	// The second try is for the one call in 2^32 whose id is zero.
	for (int try = 0, version; try < 2 && !*fence; try++)
		c->cuDriverGetVersion(&version);
	self.fence = NULL;
	return *fence;
}
