//go:build rocm && linux && cgo

// Hardware counters: each GPU's set, and counting for single dispatches.

#define _GNU_SOURCE
#include <stdlib.h>

#include "state.h"

static struct collector *const c = &gpuprof_rocprof;

#define DISPATCH(member) FIELD(uint64_t, &data, dispatch_counting_service_data_t_dispatch_info_##member)

static struct roc_failure create(const struct roc_counter_set *set, uint64_t *config) {
	*config = 0; // or the SDK would add to that one
	if (c->rocprofiler_create_counter_config)
		TRY(rocprofiler_create_counter_config, set->agent, (void *)set->ids, set->count, config);
	else if (c->rocprofiler_create_profile_config)
		TRY(rocprofiler_create_profile_config, set->agent, (void *)set->ids, set->count, config);
	else
		return (struct roc_failure){"rocprofiler_create_counter_config", ROCPROFILER_STATUS_ERROR_NOT_IMPLEMENTED};
	return (struct roc_failure){0};
}

struct roc_failure gpuprof_rocprof_try_counters(const struct roc_counter_set *set) {
	uint64_t config;
	struct roc_failure failure = create(set, &config);
	uint32_t (*destroy)(uint64_t) = c->rocprofiler_destroy_counter_config ?: c->rocprofiler_destroy_profile_config;
	if (!failure.call && destroy)
		destroy(config);
	return failure;
}

// A forked child has its parent's sets.
struct roc_failure gpuprof_rocprof_want_counters(const struct roc_counter_set *sets, uint32_t count) {
	if (c->sets || !count)
		return (struct roc_failure){0};
	if (!(c->sets = malloc(count * sizeof *sets)))
		return (struct roc_failure){"malloc", ROCPROFILER_STATUS_ERROR_OUT_OF_RESOURCES};
	memcpy(c->sets, sets, count * sizeof *sets);
	c->set_count = count;
	return (struct roc_failure){0};
}

static const struct roc_counter_set *set_of(uint64_t agent) {
	for (uint32_t i = 0; i < c->set_count; i++)
		if (c->sets[i].agent == agent)
			return &c->sets[i];
	return NULL;
}

// gpuprof_rocprof_total folds each counter's dimensions into one value, and reports
// whether every counter had a record. The records may be of several agents.
bool gpuprof_rocprof_total(const struct roc_counter_set *set, const void *records, size_t count, double *values) {
	uint32_t instances[ROC_COUNTERS] = {0}, at = 0;
	memset(values, 0, set->count * sizeof *values);
	for (const char *record = records; count--; record += SIZEOF_rocprofiler_record_counter_t) {
		uint64_t id = 0;
		if (FIELD(uint64_t, record, record_counter_t_agent_id_handle) != set->agent)
			continue;
		if (c->rocprofiler_query_record_counter_id(FIELD(uint64_t, record, record_counter_t_id), &id))
			return false;
		// One counter's records are together, so the search starts where it last ended.
		for (uint32_t tried = 0; tried < set->count && set->ids[at] != id; tried++)
			at = (at + 1) % set->count;
		if (set->ids[at] == id) {
			values[at] += FIELD(double, record, record_counter_t_counter_value);
			instances[at]++;
		}
	}
	for (uint32_t i = 0; i < set->count; i++) {
		if (!instances[i])
			return false;
		if (set->averaged[i])
			values[i] /= instances[i];
	}
	return true;
}

// Kernels are known by the hash of their name, which outlasts a module and is the
// same on every GPU.
enum { KERNELS = 1 << 16, PROBES = 64 };
enum verdict { UNASKED, CHOSEN, PASSED_OVER };

static struct kernel {
	_Atomic uint64_t key;
	_Atomic uint32_t verdict, launches;
} kernels[KERNELS];

void gpuprof_rocprof_forget_kernels(void) {
	for (struct kernel *k = kernels; k < kernels + KERNELS; k++) {
		if (k->key) {
			k->verdict = UNASKED;
			k->launches = 0;
			k->key = 0;
		}
	}
}

static struct kernel *find_kernel(const char *name) {
	uint64_t hash = hash_name(name);
	for (int i = 0; i < PROBES; i++) {
		struct kernel *k = &kernels[((hash ^ hash >> 32) + i) % KERNELS];
		uint64_t found = 0;
		if (atomic_compare_exchange_strong(&k->key, &found, hash | 1) || found == (hash | 1))
			return k;
	}
	return NULL;
}

static _Atomic uint32_t launch_limit;
static _Atomic bool choosing;

static bool take_turn(struct kernel *k) {
	uint32_t limit = launch_limit, taken = k->launches;
	while (taken < limit && !atomic_compare_exchange_weak(&k->launches, &taken, taken + 1)) {
	}
	return !limit || taken < limit;
}

static bool wanted(uint16_t epoch, uint64_t kernel, uint64_t agent, uint64_t dispatch) {
	if (!choosing && !launch_limit)
		return true;
	const char *name = gpuprof_rocprof_announce(epoch, kernel) ?: "";
	struct kernel *k = find_kernel(name);
	if (!k) {
		lose(epoch, ROC_LOSS_COUNTS);
		return false;
	}
	if (k->verdict == UNASKED)
		k->verdict = !choosing || c->chooser((char *)name, agent, dispatch) ? CHOSEN : PASSED_OVER;
	return k->verdict == CHOSEN && take_turn(k);
}

// The SDK passes this by value, in memory.
struct dispatch_data {
	uint64_t words[SIZEOF_rocprofiler_dispatch_counting_service_data_t / 8];
};

static void on_dispatch(struct dispatch_data data, uint64_t *config, uint64_t *user, void *unused) {
	(void)unused;
	uint32_t state = c->state;
	uint16_t epoch = epoch_of(state);
	uint64_t id = DISPATCH(dispatch_id);
	const struct roc_counter_set *set = set_of(DISPATCH(agent_id_handle));
	if (!set || !gpuprof_rocprof_enqueuing(state, id) || !wanted(epoch, DISPATCH(kernel_id), set->agent, id))
		return;
	if (!PUT(epoch, ROC_COUNTED, SPARE_CALL, {&id, sizeof id}))
		return lose(epoch, ROC_LOSS_COUNTS);
	pending(epoch)[PENDING_COUNTS]++;
	*user = token(epoch, id);
	*config = set->config;
}

// This runs on a thread of the SDK's. The decoder counts the values that it misses.
static void on_values(struct dispatch_data data, const void *records, size_t count, uint64_t user, void *unused) {
	(void)unused;
	uint32_t state = c->state;
	if (!is_current(user, state))
		return;
	uint64_t ids[] = {DISPATCH(dispatch_id), DISPATCH(agent_id_handle)};
	const struct roc_counter_set *set = set_of(ids[1]);
	double values[ROC_COUNTERS];
	if (set && gpuprof_rocprof_total(set, records, count, values))
		PUT(epoch_of(state), ROC_VALUES, SPARE_CALL, {ids, sizeof ids}, {values, set->count * sizeof *values});
	pending(epoch_of(state))[PENDING_COUNTS]--;
}

static uint64_t context;
static struct roc_counting settings;
static bool started, ever_started, unstopped;

struct roc_failure gpuprof_rocprof_configure_counters(void) {
	if (!c->set_count)
		return (struct roc_failure){0};
	for (struct roc_counter_set *set = c->sets; set < c->sets + c->set_count; set++) {
		struct roc_failure failure = create(set, &set->config);
		if (failure.call)
			return failure;
	}
	TRY(rocprofiler_create_context, &context);
	if (c->sets->sampled)
		return gpuprof_rocprof_configure_sampling(context);
	TRY(rocprofiler_configure_callback_dispatch_counting_service, context, (void *)on_dispatch, NULL, (void *)on_values,
	    NULL);
	return (struct roc_failure){0};
}

void gpuprof_rocprof_plan_counters(const struct roc_counting *counting) {
	settings = *counting;
	launch_limit = settings.launches;
	choosing = settings.choosing;
	started = false;
}

struct roc_failure gpuprof_rocprof_start_counters(void) {
	struct roc_failure failure = {0};
	if (unstopped) // or sampled counters would not begin at zero
		c->rocprofiler_stop_context(context);
	unstopped = false;
	// From the first start on, the SDK's serialiser sees every kernel.
	if (c->sets->sampled)
		failure = gpuprof_rocprof_start_sampling(&settings);
	else if (ever_started || !(failure = gpuprof_rocprof_await_idle()).call)
		TRY(rocprofiler_start_context, context);
	started = !failure.call;
	ever_started |= started;
	return failure;
}

void gpuprof_rocprof_stop_counters(bool exiting) {
	if (!started)
		return;
	started = false;
	if (c->sets->sampled)
		gpuprof_rocprof_stop_sampling();
	uint32_t status = exiting ? 0 : c->rocprofiler_stop_context(context);
	if ((unstopped = status))
		fault("counters could not stop", status);
}
