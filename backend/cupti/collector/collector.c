//go:build cupti && linux && cgo

// Starting and stopping a recording.
//
// cuptiFinalize is never called: it breaks programs that replay graphs.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <unistd.h>

#include "activity.h"
#include "callbacks.h"
#include "calls.h"
#include "devices.h"
#include "guard.h"
#include "hardware.h"
#include "heap.h"
#include "inspect.h"
#include "metrics.h"

enum { FLUSH_NS = 100000000, GRACE_NS = 200000000, SETTLE_US = 500, POLL_US = 200 };

// A flush can wait for a launch, which can wait for the GPU. Samples of counters
// must be read in time, so they have a thread of their own.
static struct gpuprof_ticker *flush_ticker, *sample_ticker;
static bool checks_overlap, samples_pcs;

// is_optional reports whether the oldest release that we support lacks a function.
static bool is_optional(const char *function) {
	return !strcmp(function, "cuptiGetGraphExecId") || (strstr(function, "cuptiActivity") && strstr(function, "_v2"));
}

struct failure gpuprof_cupti_attach(uintptr_t driver, uintptr_t cupti, const struct gpuprof_spool *spool,
                                    gpuprof_cupti_listener *listener, gpuprof_cupti_chooser *chooser) {
#define X(name, parameters)              \
	c->name = dlsym(library, #name);     \
	if (!c->name && !is_optional(#name)) \
		return (struct failure){#name, 0, 0};
	c->library = (void *)cupti;
	c->driver = (void *)driver;
	void *library = c->library;
	CUPTI_FUNCTIONS(X)
	library = c->driver;
	DRIVER_FUNCTIONS(X)
#undef X
#define X(name, parameters) c->name = dlsym(c->driver, #name);
	OPTIONAL_DRIVER_FUNCTIONS(X)
#undef X
	c->spool = *spool;
	c->listener = listener;
	c->choose = chooser;
	c->since = spool->now();
	c->names_may_be_stale = true;
	return (struct failure){0};
}

static struct failure describe_process(const char *setup, uint32_t setup_size) {
	struct begin begin = {.process = getpid()};
	TRY(cuptiGetVersion, &begin.version);
	PUT(c->state, RECORD_BEGIN, SPARE_NONE, {&begin, sizeof begin}, {setup, setup_size});
	gpuprof_cupti_put_devices(c->state);
	return (struct failure){0};
}

static bool is_asked_of_cupti(uint32_t domain, uint32_t actions) {
	return domain != CUPTI_CB_DOMAIN_NVTX && actions & ~DETAILS;
}

// follow_options takes from a plan what the callbacks read besides their actions.
static struct failure follow_options(const struct plan *plan) {
	c->stacks = plan->stacks;
	c->regions = plan->regions;
	if (plan->callbacks[CUPTI_CB_DOMAIN_RESOURCE][CUPTI_CBID_RESOURCE_MODULE_LOADED] & DO_CUBIN) {
		uint32_t result = gpuprof_cupti_name_cubins();
		if (result != CUPTI_SUCCESS)
			return (struct failure){"cuptiRegisterComputeCrcCallback", result, 0};
	}
	return (struct failure){0};
}

static struct failure ask_for_callback(bool on, uint32_t domain, uint32_t id) {
	uint32_t result = c->cuptiEnableCallback(on, c->subscriber, domain, id);
	// The headers list some ids that the library has retired.
	if (result != CUPTI_SUCCESS && result != CUPTI_ERROR_INVALID_PARAMETER)
		return (struct failure){"cuptiEnableCallback", result, 0};
	return (struct failure){0};
}

// enable_callbacks turns on a plan's callbacks. Of the last plan's actions, those in kept stay.
static struct failure enable_callbacks(const struct plan *plan, uint32_t kept) {
	struct failure failure = follow_options(plan);
	for (uint32_t domain = 0; domain < PLAN_DOMAINS; domain++) {
		for (uint32_t id = 0; id < PLAN_CALLBACKS && !failure.call; id++) {
			uint32_t actions = plan->callbacks[domain][id];
			atomic_store_explicit(&c->callbacks[domain][id], actions | (c->callbacks[domain][id] & kept),
			                      memory_order_relaxed);
			if (is_asked_of_cupti(domain, actions))
				failure = ask_for_callback(true, domain, id);
		}
	}
	return failure;
}

// change_callbacks goes from one plan's callbacks to another's. A launch keeps its callback
// until the recording ends, because the exit of one that is in progress must not be missed.
static struct failure change_callbacks(const struct plan *plan) {
	struct failure failure = follow_options(plan);
	for (uint32_t domain = 0; domain < PLAN_DOMAINS; domain++) {
		for (uint32_t id = 0; id < PLAN_CALLBACKS && !failure.call; id++) {
			uint32_t before = c->callbacks[domain][id], actions = plan->callbacks[domain][id];
			if (before & (DO_RECORD_LAUNCH | DO_NOTIFY_LAUNCH | DO_WATCH))
				actions |= DO_WATCH;
			bool asked = is_asked_of_cupti(domain, actions);
			c->callbacks[domain][id] = actions;
			if (asked != is_asked_of_cupti(domain, before))
				failure = ask_for_callback(asked, domain, id);
			if (failure.call)
				c->callbacks[domain][id] = before;
		}
	}
	return failure;
}

// disable_callbacks leaves CUPTI free for another client, unless watching.
static void disable_callbacks(void) {
	gpuprof_cupti_forget_launches();
	if (!c->watching) {
		gpuprof_cupti_unsubscribe();
		return;
	}
	for (uint32_t domain = 0; domain < PLAN_DOMAINS; domain++)
		for (uint32_t id = 0; id < PLAN_CALLBACKS; id++)
			if (is_asked_of_cupti(domain, c->callbacks[domain][id]) && !(c->callbacks[domain][id] & DO_LASTING))
				c->cuptiEnableCallback(0, c->subscriber, domain, id);
}

// The callbacks outlast a recording while they guard CUPTI 12.9, or a launch has yet to end its counting.
static bool must_keep_callbacks(void) {
	return (checks_overlap && gpuprof_cupti_traces_work()) || gpuprof_cupti_is_overdue();
}

// hold_launches closes the gate, and waits briefly for the launches that are past it. Its result is for
// let_launches_go.
static uint64_t hold_launches(bool guarded) {
	gpuprof_cupti_guard(guarded || must_keep_callbacks());
	usleep(SETTLE_US); // for launches that began before the guard could see them
	uint64_t until = gpuprof_cupti_close_gate();
	gpuprof_cupti_await_launches(c->spool.now() + HOLD_NS);
	return until;
}

// hold_launches_to_enable is the same, but has more patience with graphs.
static uint64_t hold_launches_to_enable(bool guarded) {
	bool was_guarding = c->gate.guarding;
	gpuprof_cupti_guard(guarded || must_keep_callbacks());
	usleep(SETTLE_US);
	if (c->gate.guarding && !was_guarding)
		gpuprof_cupti_await_unheard_graphs();
	return gpuprof_cupti_close_gate_to_enable();
}

static void let_launches_go(uint64_t until) {
	gpuprof_cupti_guard(must_keep_callbacks());
	gpuprof_cupti_open_gate(until);
}

static void tick(void) {
	gpuprof_cupti_pace_buffers();
	gpuprof_cupti_resume_zeroing();
	gpuprof_cupti_drain_pcs(NULL, 0);
	gpuprof_cupti_flush_and_tick(c->state, gpuprof_cupti_moment());
}

static void stop_tickers(void) {
	if (flush_ticker)
		c->spool.stop_ticker(flush_ticker);
	if (sample_ticker)
		c->spool.stop_ticker(sample_ticker);
	flush_ticker = sample_ticker = NULL;
	gpuprof_cupti_stop_watching_for_stalls(); // last, as the flush may be waiting for work that hangs
}

static struct failure start_tickers(const struct plan *plan) {
	gpuprof_cupti_watch_for_stalls();
	flush_ticker = c->spool.start_ticker(tick, FLUSH_NS);
	if (plan->metrics.period)
		sample_ticker = c->spool.start_ticker(gpuprof_cupti_drain_samples, FLUSH_NS);
	if (flush_ticker && (sample_ticker || !plan->metrics.period))
		return (struct failure){0};
	stop_tickers();
	return (struct failure){"pthread_create", CUPTI_ERROR_OUT_OF_MEMORY, 0};
}

static struct failure enable(const struct plan *plan) {
	// CUPTI's own clock steps with the wall clock. Ours is registered only when it
	// is not in force, because work close to that moment can lose its times.
	uint64_t before = c->spool.now(), theirs;
	TRY(cuptiGetTimestamp, &theirs);
	if (theirs < before || theirs > c->spool.now())
		TRY(cuptiActivityRegisterTimestampCallback, (void *)c->spool.now);
	TRY(cuptiSetThreadIdType, CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM);

	struct failure failure = gpuprof_cupti_claim_buffers();
	if (!failure.call)
		failure = enable_callbacks(plan, 0);
	if (failure.call)
		return failure;
	c->stream_generation++; // until now, streams could end unheard
	uint64_t until = hold_launches_to_enable(plan->guarded);
	gpuprof_cupti_discard_older_work();
	failure = gpuprof_cupti_enable_kinds(plan);
	gpuprof_cupti_open_gate(until);
	if (failure.call)
		return failure;

	gpuprof_cupti_begin_migrations(plan);
	gpuprof_cupti_divert_heap(c->library, c->cuptiSubscribe); // again, in case CUPTI is bound lazily

	// Earlier losses are not this recording's.
	gpuprof_cupti_count_drops();
	clear_losses(c->lost, LOSS_SOURCES);

	struct moment moment = {.time = c->spool.now(), .other = wall_clock()};
	if (!gpuprof_cupti_fence(&moment.fence))
		return (struct failure){"await a callback", CUPTI_ERROR_DISABLED, 0};
	PUT(c->state, RECORD_OPEN, SPARE_NONE, {&moment, sizeof moment});
	gpuprof_cupti_put_lasting_observations(c->state);
	return start_tickers(plan);
}

// force_flush forces CUPTI to return the buffers that a drain did not get. Work that is still running loses
// its times.
static void force_flush(uint64_t before, bool close_gate) {
	gpuprof_cupti_ask_for_errors();
	uint64_t until = close_gate ? hold_launches(true) : 0;
	c->flush_was_forced = true;
	uint32_t result = gpuprof_cupti_flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
	if (close_gate)
		let_launches_go(until);
	// Unlike the other errors, this does not say that CUPTI has forgotten the buffers: a later flush gets them.
	if (result == CUPTI_ERROR_UNKNOWN)
		return;
	// CUPTI's own thread may be in the middle of handing a buffer over.
	for (uint64_t deadline = c->spool.now() + GRACE_NS; gpuprof_cupti_oldest_buffer() < before; usleep(POLL_US)) {
		if (c->spool.now() > deadline) {
			gpuprof_cupti_fault("CUPTI did not give back all its buffers: another profiler may have taken it over",
			                    CUPTI_SUCCESS);
			gpuprof_cupti_abandon_buffers(before);
		}
	}
}

// wind_down collects the work that was launched before now, and disables the
// kinds. Their records still come when the work is done.
static void wind_down(uint64_t deadline) {
	uint64_t until = gpuprof_cupti_close_gate();
	gpuprof_cupti_await_launches(c->spool.now() + HOLD_NS);
	gpuprof_cupti_disable_kinds();
	let_launches_go(until);
	uint64_t now = c->spool.now();
	if (!gpuprof_cupti_drain(now, deadline))
		force_flush(now, true);
	gpuprof_cupti_end_migrations();
	if (c->graph_unreported) {
		until = hold_launches_to_enable(true);
		gpuprof_cupti_check_graphs(false);
		let_launches_go(until);
	}
}

// release winds down and leaves CUPTI free for another client, if it can.
static void release(uint64_t deadline) {
	wind_down(deadline);
	gpuprof_cupti_count_drops();
	set_phase(&c->state, IDLE);
	c->cuptiSetThreadIdType(CUPTI_ACTIVITY_THREAD_ID_TYPE_DEFAULT);
	if (!must_keep_callbacks())
		disable_callbacks();
	gpuprof_cupti_shrink_pool();
	gpuprof_free_recycled();
	gpuprof_cupti_begin_discarding();
}

void gpuprof_cupti_initialize(void) {
	if (!c->subscriber && !gpuprof_cupti_subscribe().call)
		gpuprof_cupti_unsubscribe();
}

struct failure gpuprof_cupti_watch(const struct plan *plan) {
	struct failure failure = gpuprof_cupti_subscribe();
	if (failure.call)
		return failure;
	failure = enable_callbacks(plan, must_keep_callbacks() ? UINT32_MAX : 0);
	c->watching = c->watching || !failure.call;
	if (failure.call && !must_keep_callbacks())
		disable_callbacks();
	return failure;
}

struct failure gpuprof_cupti_start(const struct plan *plan, const char *setup, uint32_t setup_size) {
	if (plan->checks_overlap && gpuprof_cupti_has_overlapped())
		return (struct failure){"trace overlapping graphs", CUPTI_ERROR_NOT_SUPPORTED, 0};
	if (!gpuprof_cupti_begin_metrics(plan))
		return (struct failure){"await a kernel of the last recording", CUPTI_ERROR_HARDWARE_BUSY, 0};
	struct failure failure = gpuprof_cupti_subscribe();
	if (failure.call)
		return failure;
	gpuprof_cupti_end_discarding();
	if (plan->kinds[CUPTI_ACTIVITY_KIND_DEVICE_GRAPH_TRACE].on)
		gpuprof_cupti_ask_for_device_graphs();
	c->faults = 0;
	c->state = state_of(epoch_of(c->state) + 1, IDLE);
	c->short_records = plan->short_records;
	c->gate.awaits_graphs = plan->awaits_graphs;
	gpuprof_cupti_open_pool(plan);
	checks_overlap = checks_overlap || plan->checks_overlap;
	c->graph_unreported = false;
	gpuprof_cupti_forget_symbols();
	gpuprof_cupti_forget_seeds();
	samples_pcs = plan->pcs.period;
	failure = describe_process(setup, setup_size);
	if (!failure.call) {
		set_phase(&c->state, EDGE);
		failure = enable(plan);
	}
	if (failure.call)
		release(c->spool.now() + GRACE_NS);
	else
		set_phase(&c->state, RECORDING);
	return failure;
}

struct failure gpuprof_cupti_update(const struct plan *plan, const char *setup, uint32_t setup_size, bool watching) {
	if (plan->checks_overlap && gpuprof_cupti_has_overlapped())
		return (struct failure){"trace overlapping graphs", CUPTI_ERROR_NOT_SUPPORTED, 0};
	if (!PUT(c->state, RECORD_PLAN, SPARE_NONE, {setup, setup_size}))
		return (struct failure){"write the plan to the spool", CUPTI_ERROR_OUT_OF_MEMORY, 0};
	if (plan->kinds[CUPTI_ACTIVITY_KIND_DEVICE_GRAPH_TRACE].on)
		gpuprof_cupti_ask_for_device_graphs();
	checks_overlap = checks_overlap || plan->checks_overlap;
	gpuprof_cupti_copy_kinds_of(plan);

	// The kinds come first, so that a launch that is recorded is sure to have its work recorded too.
	struct failure failure = {0};
	bool enables = gpuprof_cupti_must_enable_kinds(plan);
	if (enables || gpuprof_cupti_must_disable_kinds(plan)) {
		uint64_t until = enables ? hold_launches_to_enable(true) : hold_launches(true);
		failure = gpuprof_cupti_switch_kinds(plan);
		gpuprof_cupti_guard(plan->guarded || must_keep_callbacks());
		gpuprof_cupti_open_gate(until);
	}
	if (!failure.call)
		failure = change_callbacks(plan);
	if (failure.call)
		return failure;
	c->watching = c->watching || watching;
	gpuprof_cupti_replan_migrations(plan);

	// This correlation id tells the work of earlier, unrecorded launches from that of later ones.
	struct moment moment = gpuprof_cupti_moment();
	PUT(c->state, RECORD_FENCE, SPARE_NONE, {&moment, sizeof moment});
	return failure;
}

// collect takes the place of release in a process that is exiting. It disables nothing, because other
// threads and later exit handlers may be using CUPTI. It registers our buffer callbacks again, because
// those of another client may be gone by now.
static void collect(uint64_t deadline) {
	if (!c->short_records) // with those, no other client can have taken the buffers
		gpuprof_cupti_claim_buffers();
	uint64_t now = c->spool.now();
	if (!gpuprof_cupti_drain(now, deadline))
		force_flush(now, false);
	gpuprof_cupti_check_graphs(true);
	gpuprof_cupti_count_drops();
	set_phase(&c->state, IDLE);
}

// A launch that comes too late is marked for a moment too. So once none is marked, this does not look again.
static bool await_recorded_launches(uint64_t deadline) {
	for (; gpuprof_cupti_is_launching(c->state); usleep(POLL_US))
		if (c->spool.now() >= deadline)
			return false;
	return true;
}

static void end(uint64_t wait_ns, bool exiting) {
	set_phase(&c->state, EDGE);
	struct moment moment = gpuprof_cupti_moment();
	PUT(c->state, RECORD_CLOSE, SPARE_NONE, {&moment, sizeof moment});
	stop_tickers();

	// Once the recorded launches have returned, all their work has a record in a
	// buffer that CUPTI holds.
	uint64_t deadline = moment.time + wait_ns;
	if (!await_recorded_launches(deadline + GRACE_NS))
		gpuprof_cupti_fault("a launch call had not returned when the recording ended", CUPTI_SUCCESS);
	bool amid_work = samples_pcs && !gpuprof_cupti_drain(c->spool.now(), deadline);
	if (exiting) {
		gpuprof_cupti_end_metrics(deadline + GRACE_NS, amid_work ? EXIT_AMID_WORK : EXIT_WHEN_IDLE);
		collect(deadline);
	} else {
		gpuprof_cupti_end_metrics(deadline + GRACE_NS, END_ALL);
		release(deadline);
	}
	gpuprof_cupti_resume_zeroing();
	gpuprof_cupti_end_origins();
	gpuprof_cupti_put_losses(SPARE_NONE);
	uint64_t ended = c->spool.now();
	PUT(c->state, RECORD_END, SPARE_NONE, {&ended, sizeof ended});
}

void gpuprof_cupti_stop(uint64_t wait_ns) { end(wait_ns, false); }
void gpuprof_cupti_leave(uint64_t wait_ns) { end(wait_ns, true); }
