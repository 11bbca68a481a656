//go:build cupti && linux && cgo

// CUPTI's callbacks, which run on the program's own threads. Nothing here
// locks, allocates or waits, unless Go has to be entered, the guard holds a
// launch, or the agent, counters or PC sampling ask for it.

#include "activity.h"
#include "callbacks.h"
#include "calls.h"
#include "devices.h"
#include "guard.h"
#include "hardware.h"
#include "heap.h"
#include "inspect.h"
#include "nvtx.h"

#define OUT_OF_THE_WAY __attribute__((cold, noinline))
// Waits and graphs run such a function, but the usual launch of a kernel does not. So it shares the pages
// of that launch's code, and is not inlined into it.
#define NOT_FOR_KERNELS HOT OUT_OF_THE_WAY

enum { DRAIN_WAIT_NS = 100000000 };

// What an entry leaves for its exit, in the low bits of correlationData.
enum { ENTRY_RECORDED = 1, ENTRY_NOTIFIED = 2, ENTRY_LAUNCH = 4, ENTRY_NOTIFIED_AS_LAUNCH = 8 };

static const char *symbol(uint32_t actions, const void *data) {
	return actions & HAS_SYMBOL ? FIELD(char *, data, CUpti_CallbackData_symbolName) : NULL;
}

static uint32_t correlation_of(const void *data) { return FIELD(uint32_t, data, CUpti_CallbackData_correlationId); }

// count_launch changes the number of the recording's launch calls that the thread is in.
static inline void count_launch(struct caller *me, uint32_t state, int change, memory_order order) {
	_Atomic uint32_t *mark = &presence_of(me)->launches;
	uint16_t launches = launches_in(atomic_load_explicit(mark, memory_order_relaxed), state) + change;
	atomic_store_explicit(mark, state_of(epoch_of(state), IDLE) | launches, order);
}

// report_entry records a call's entry and notifies the listener, as the actions ask. It returns ENTRY_ flags.
static HOT uint64_t report_entry(struct caller *me, uint32_t state, uint32_t domain, uint32_t id, uint32_t actions,
                                 const void *data) {
	uint32_t correlation = correlation_of(data);
	if (domain == CUPTI_CB_DOMAIN_DRIVER_API && me->in_runtime_launch && me->runtime_call == correlation)
		actions &= ~(DO_RECORD_LAUNCH | DO_NOTIFY_LAUNCH);
	if (!(actions & (DO_RECORD | DO_NOTIFY | DO_RECORD_LAUNCH | DO_NOTIFY_LAUNCH)))
		return 0;

	// Another thread may have written the ring last. Its cache line comes while this one reads the clock and the stack.
	prefetch_for_write(c->spool.ring);
	struct call call = new_call(me, domain, id);
	call.correlation = correlation;
	call.value = FIELD(uint32_t, data, CUpti_CallbackData_contextUid);
	uint64_t entry = 0;
	if (actions & (DO_NOTIFY | DO_NOTIFY_LAUNCH) && phase_of(state) == RECORDING) {
		call.flags = actions & DO_NOTIFY_LAUNCH ? CALL_LAUNCH : 0;
		if (notify(&call, symbol(actions, data)))
			entry |= ENTRY_NOTIFIED | (call.flags ? ENTRY_NOTIFIED_AS_LAUNCH : 0);
		call.flags = 0;
		call.time = c->spool.now();
	}
	if (domain == CUPTI_CB_DOMAIN_RUNTIME_API) {
		me->runtime_call = correlation;
		me->in_runtime_call = true;
		me->in_runtime_launch = actions & (DO_RECORD_LAUNCH | DO_NOTIFY_LAUNCH);
	}

	char origin[GPUPROF_ORIGIN_MAX];
	uint32_t origin_size = 0;
	if (actions & DO_RECORD_LAUNCH) {
		// Stop changes the state and then reads the count; this does the reverse,
		// so one of the two sees the other.
		count_launch(me, state, 1, memory_order_seq_cst);
		uint32_t latest = atomic_load(&c->state);
		if (latest != state || phase_of(state) != RECORDING) {
			count_launch(me, state, -1, memory_order_release);
			call.flags = CALL_LAUNCH | CALL_OUTSIDE;
			PUT(latest, RECORD_CALL, SPARE_CALL, {&call, sizeof call});
			return entry;
		}
		call.flags = CALL_LAUNCH;
		entry |= ENTRY_LAUNCH;
		me->made_node = false;
		prefetch_record(me);
		if (me->ranges)
			gpuprof_cupti_send_ranges(state);
		name_thread(&c->spool, state, RECORD_THREAD, call.thread, &me->named, origin);
		if (c->spool.origin)
			origin_size = c->spool.origin(origin, atomic_load_explicit(&c->stacks, memory_order_relaxed));
	} else if (!(actions & DO_RECORD) || phase_of(state) != RECORDING) {
		return entry;
	}
	if (PUT(state, RECORD_CALL, SPARE_CALL, {&call, sizeof call}, {origin, origin_size}))
		return entry | ENTRY_RECORDED;
	atomic_fetch_add(&c->lost[LOSS_CALLBACKS + domain], 1);
	return entry;
}

static void report_exit(struct caller *me, uint32_t state, uint32_t domain, uint32_t id, uint32_t actions,
                        uint64_t entry, const void *data) {
	prefetch_for_write(c->spool.ring);
	const uint32_t *result = FIELD(uint32_t *, data, CUpti_CallbackData_functionReturnValue);
	struct call call = new_call(me, domain, id);
	call.correlation = correlation_of(data);
	call.value = result ? *result : 0;
	call.flags = CALL_EXIT | (entry & ENTRY_LAUNCH && me->made_node ? CALL_CAPTURED : 0);
	if (entry & ENTRY_RECORDED)
		PUT(state, RECORD_CALL, SPARE_NONE, {&call, sizeof call}); // else the call stays unfinished
	if (entry & ENTRY_LAUNCH)
		count_launch(me, state, -1, memory_order_release);
	if (entry & ENTRY_NOTIFIED_AS_LAUNCH)
		call.flags |= CALL_LAUNCH;
	if (entry & ENTRY_NOTIFIED)
		notify(&call, symbol(actions, data));
}

// The usual launch has none of these. What they need is kept out of its way, so that it touches few cache lines.
enum {
	RARE_ACTIONS = WAITS | LAUNCHES_GRAPH | DO_ORIGIN | DO_INSPECT | DO_OVERLAP | DO_SAMPLE | DO_PCS | DO_COUNT |
	               BEGINS_CAPTURE | ENDS_CAPTURE | DO_DRAIN_PCS | DO_FLUSH | DO_RESUME | DO_PAUSE | DO_MAPPING,
};

static bool is_set(const _Atomic bool *flag) { return atomic_load_explicit(flag, memory_order_relaxed); }

// leave_out_records tells the decoder to drop what CUPTI records of a call's waits and allocations.
// A call of ours within a launch has the launch's correlation id.
static OUT_OF_THE_WAY void leave_out_records(uint32_t state, uint32_t domain, uint32_t id, const void *data) {
	if (domain != CUPTI_CB_DOMAIN_DRIVER_API || phase_of(state) == IDLE ||
	    FIELD(uint32_t, data, CUpti_CallbackData_callbackSite) != CUPTI_API_ENTER)
		return;
	struct call call = new_call(this_caller(), domain, id);
	call.correlation = correlation_of(data);
	call.flags = CALL_OUTSIDE;
	PUT(state, RECORD_CALL, SPARE_CALL, {&call, sizeof call});
}

static NOT_FOR_KERNELS void act_on_rare_entry(uint32_t state, uint32_t domain, uint32_t id, uint32_t actions,
                                              const void *data) {
	bool recording = phase_of(state) == RECORDING;
	if (actions & LAUNCHES_GRAPH && actions & DO_RECORD_LAUNCH && recording && !c->graph_unreported)
		c->graph_unreported = true;
	if (actions & DO_ORIGIN && recording)
		gpuprof_cupti_note_origin(state, domain, id, actions, data);
	if (actions & DO_INSPECT)
		gpuprof_cupti_inspect_entry(state, actions, data);
	if (actions & DO_MAPPING) {
		leave_out_records(state, domain, id, data);
		gpuprof_cupti_mapping_entry();
	}
	if (actions & DO_GUARD && is_set(&c->migrations_due))
		gpuprof_cupti_trace_migrations();
	if (actions & DO_OVERLAP)
		gpuprof_cupti_overlap_entry(state, actions, data);
	if (actions & DO_SAMPLE && recording)
		gpuprof_cupti_sample_entry(state, data);
	if (actions & DO_PCS && recording)
		gpuprof_cupti_pcs_entry(state, actions, data);
	if (actions & DO_COUNT && recording)
		gpuprof_cupti_count_entry(state, actions, data);
}

static void act_on_entry(struct caller *me, uint32_t state, uint32_t domain, uint32_t id, uint32_t actions,
                         const void *data) {
	if (actions & HAS_SYMBOL && actions & DO_RECORD_LAUNCH && phase_of(state) == RECORDING)
		gpuprof_cupti_note_seed(state, data);
	if (actions & DO_RECORD_LAUNCH && !(actions & LAUNCHES_GRAPH))
		end_preparing_node();
	if (actions & DO_NAME && phase_of(state) != IDLE && is_set(&c->names_may_be_stale))
		gpuprof_cupti_name_launch(state, actions, data);
	if (actions & RARE_ACTIONS || is_set(&c->migrations_due))
		act_on_rare_entry(state, domain, id, actions, data);
	// A counted launch has locked the gate itself.
	if (actions & DO_GUARD && !me->is_counting)
		gpuprof_cupti_guard_entry(me, correlation_of(data), actions & LAUNCHES_GRAPH);
}

static NOT_FOR_KERNELS void act_on_rare_exit(struct caller *me, uint32_t actions, const void *data) {
	if (actions & DO_INSPECT)
		gpuprof_cupti_inspect_exit(actions, data);
	if (actions & DO_MAPPING)
		gpuprof_cupti_mapping_exit(data);
	if (actions & (BEGINS_CAPTURE | ENDS_CAPTURE))
		gpuprof_cupti_note_capture(actions, *FIELD(uint32_t *, data, CUpti_CallbackData_functionReturnValue) == 0);
	if (actions & DO_GUARD && me->is_counting) // even without DO_COUNT, as the plan may have changed since the entry
		gpuprof_cupti_count_exit(data);
	if (actions & DO_OVERLAP)
		gpuprof_cupti_overlap_exit(actions, data);
}

static void act_on_exit(struct caller *me, uint32_t actions, const void *data) {
	if (actions & DO_NAME && is_set(&c->names_may_be_stale))
		gpuprof_cupti_expect_no_node();
	if (actions & RARE_ACTIONS || me->is_counting)
		act_on_rare_exit(me, actions, data);
	if (actions & DO_GUARD)
		gpuprof_cupti_guard_exit(me, correlation_of(data));
}

// follow_wait puts a flush off until the runtime's call has returned, so that it is no part of that call's time.
static void follow_wait(struct caller *me, uint32_t state, uint32_t correlation) {
	me->must_flush = me->in_runtime_call && me->runtime_call == correlation;
	if (!me->must_flush && phase_of(state) == RECORDING)
		gpuprof_cupti_flush_after_wait(state);
}

// act_after_exit does what is no part of the call's time.
static NOT_FOR_KERNELS void act_after_exit(struct caller *me, uint32_t state, uint32_t id, uint32_t actions,
                                           const void *data) {
	bool wait_failed = actions & WAITS && phase_of(state) != IDLE && !gpuprof_cupti_note_wait(state, id, actions, data);
	if (wait_failed && c->on_stall) // the process may end next, unheard
		gpuprof_cupti_send_unfinished();
	if (is_set(&c->skips_zeroing))
		gpuprof_cupti_resume_zeroing();
	if (actions & DO_GUARD && is_set(&c->migrations_due)) // the launch has loaded a module
		gpuprof_cupti_trace_migrations();
	if (actions & DO_DRAIN_PCS && phase_of(state) == RECORDING)
		gpuprof_cupti_drain_pcs(FIELD(void *, data, CUpti_CallbackData_context), DRAIN_WAIT_NS);
	if (actions & DO_FLUSH || me->must_flush)
		follow_wait(me, state, correlation_of(data));
	if (actions & (DO_RESUME | DO_PAUSE))
		c->want(actions & DO_RESUME);
}

static void on_api(struct caller *me, uint32_t state, uint32_t domain, uint32_t id, uint32_t actions,
                   const void *data) {
	uint32_t correlation = correlation_of(data);
	if (me->fence) {
		*me->fence = correlation;
		return;
	}
	// The tag tells an exit whether its entry was seen, and by this recording.
	uint64_t tag = (uint64_t)correlation << 32 | state_of(epoch_of(state), IDLE);
	uint64_t *kept = FIELD(uint64_t *, data, CUpti_CallbackData_correlationData);
	if (FIELD(uint32_t, data, CUpti_CallbackData_callbackSite) == CUPTI_API_ENTER) {
		*kept = tag | (phase_of(state) == IDLE ? 0 : report_entry(me, state, domain, id, actions, data));
		act_on_entry(me, state, domain, id, actions, data);
		return;
	}
	act_on_exit(me, actions, data);
	if (domain == CUPTI_CB_DOMAIN_RUNTIME_API && me->runtime_call == correlation)
		me->in_runtime_call = me->in_runtime_launch = false;
	if (*kept != tag && (*kept & ~0xffffull) == tag)
		report_exit(me, state, domain, id, actions, *kept, data);
	if (actions & RARE_ACTIONS || me->must_flush || is_set(&c->skips_zeroing) || is_set(&c->migrations_due))
		act_after_exit(me, state, id, actions, data);
}

// A new stream counts too, as a wait can end while its own stream is being destroyed.
static bool changes_streams(uint32_t id) {
	return id == CUPTI_CBID_RESOURCE_STREAM_CREATED || id == CUPTI_CBID_RESOURCE_STREAM_DESTROY_STARTING ||
	       id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING;
}

static OUT_OF_THE_WAY void on_instant(uint32_t state, uint32_t domain, uint32_t id, uint32_t actions,
                                      const void *data) {
	if (domain == CUPTI_CB_DOMAIN_RESOURCE && id == CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED)
		gpuprof_cupti_caller.made_node = true;
	if (domain == CUPTI_CB_DOMAIN_RESOURCE && changes_streams(id))
		c->stream_generation++;
	if (actions & DO_NODE)
		gpuprof_cupti_note_node(state, id, data);
	if (domain == CUPTI_CB_DOMAIN_STATE && id == CUPTI_CBID_STATE_FATAL_ERROR) {
		const char *message = FIELD(char *, data, CUpti_StateData_notification_message);
		gpuprof_cupti_fault(message ? message : "CUPTI shut itself down",
		                    FIELD(uint32_t, data, CUpti_StateData_notification_result));
	}
	if (actions & DO_COUNT)
		gpuprof_cupti_forget_context(FIELD(void *, data, CUpti_ResourceData_context));
	if (actions & DO_PCS)
		gpuprof_cupti_release_pcs(FIELD(void *, data, CUpti_ResourceData_context));
	if (actions & DO_UNLOAD) {
		c->names_may_be_stale = true;
		gpuprof_cupti_forget_seeds();
	}
	if (actions & DO_INSPECT)
		gpuprof_cupti_inspect_module(data);
	if (actions & DO_CUBIN)
		gpuprof_cupti_on_module(data, id == CUPTI_CBID_RESOURCE_MODULE_LOADED);
	if (actions & DO_READY && atomic_exchange(&c->initializing, false) && phase_of(state) != IDLE)
		gpuprof_cupti_put_devices(state);
	if (phase_of(state) == RECORDING && actions & (DO_RECORD | DO_NOTIFY))
		gpuprof_cupti_report_instant(state, domain, id, actions, data, NULL);
}

HOT void gpuprof_cupti_on_callback(void *user, uint32_t domain, uint32_t id, const void *data) {
	uint32_t state = atomic_load_explicit(&c->state, memory_order_acquire);
	if (domain >= PLAN_DOMAINS || id >= PLAN_CALLBACKS)
		return;
	uint32_t actions = atomic_load_explicit(&c->callbacks[domain][id], memory_order_relaxed);
	struct caller *me = this_caller();
	if (me->muted)
		leave_out_records(state, domain, id, data);
	else if (domain == CUPTI_CB_DOMAIN_DRIVER_API || domain == CUPTI_CB_DOMAIN_RUNTIME_API)
		on_api(me, state, domain, id, actions, data);
	else
		on_instant(state, domain, id, actions, data);
}
