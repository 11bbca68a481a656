// The two counting services, for one context each.

#include "rocm.h"

struct dispatch_data {
	_Alignas(8) uint8_t bytes[168];
};

typedef void choice_callback(struct dispatch_data, uint64_t *config, uint64_t *user_data, void *data);
typedef void values_callback(struct dispatch_data, struct counter_record *, size_t, uint64_t user_data, void *data);

static struct {
	const struct context *context;
	choice_callback *choose;
	values_callback *deliver;
	void *choose_data, *deliver_data;
	_Atomic pid_t reporter; // the process in which the SDK would have a thread for the values
} dispatches;

typedef void start_callback(uint64_t context, uint64_t agent, uint32_t (*use)(uint64_t context, uint64_t config),
                            void *data);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static const struct context *sampled;
static bool hsa_loaded;
static struct device {
	start_callback *start;
	void *data;
	const struct config *config;
	uint64_t since;
	double waves;
} devices[MAX_GPUS], *starting;

uint32_t rocprofiler_configure_callback_dispatch_counting_service(uint64_t id, choice_callback *choose,
                                                                  void *choose_data, values_callback *deliver,
                                                                  void *deliver_data) {
	MAY_FAIL();
	need_definitions();
	const struct context *context = find_context(id);
	if (!context)
		return CONTEXT_INVALID;
	if (context == sampled)
		return DISPATCH_CONFLICT;
	dispatches = (typeof(dispatches)){context, choose, deliver, choose_data, deliver_data, 0};
	return SUCCESS;
}

bool dispatch_counting_reserved(void) { return dispatches.context; }

bool counting_dispatches(void) { return dispatches.context && dispatches.context->active; }

// From its first start on, the service takes every kernel through the serializer.
bool has_counted_dispatches(void) { return dispatches.reporter; }

static struct dispatch_data describe(const struct payload *dispatch) {
	struct dispatch_data data = {0};
	SET(data, 0, uint64_t, sizeof data);
	memcpy(data.bytes + 24, dispatch->bytes + 8, sizeof data - 24); // its times, and what it is
	return data;
}

struct count begin_count(const struct payload *dispatch, struct activity activity) {
	struct count count = {.activity = activity};
	uint64_t config = 0;
	if (counting_dispatches())
		dispatches.choose(describe(dispatch), &config, &count.user_data, dispatches.choose_data);
	count.config = config ? find_config(config) : NULL;
	if (config && !count.config)
		die("a dispatch was given an unknown configuration");
	if (config && dispatches.reporter != getpid())
		count.config = NULL;
	return count;
}

// Values come even if the context has stopped meanwhile.
void finish_count(const struct count *count, const struct payload *dispatch) {
	struct counter_record records[MAX_RECORDS];
	if (count->config)
		dispatches.deliver(describe(dispatch), records, read_counters(count->config, count->activity, records),
		                   count->user_data, dispatches.deliver_data);
}

uint32_t rocprofiler_configure_device_counting_service(uint64_t id, uint64_t buffer, uint64_t agent,
                                                       start_callback *start, void *data) {
	MAY_FAIL();
	need_definitions();
	const struct context *context = find_context(id);
	uint64_t gpu = agent - GPU_AGENT(0);
	if (!context)
		return CONTEXT_INVALID;
	if (context == dispatches.context)
		return DISPATCH_CONFLICT;
	need_driver();
	if (buffer)
		return BUFFER_NOT_FOUND;
	if (gpu >= (uint64_t)gpus() || devices[gpu].start)
		return INVALID_ARGUMENT;
	sampled = context;
	devices[gpu] = (struct device){.start = start, .data = data};
	return SUCCESS;
}

void note_activity(int gpu, struct activity activity) {
	if (!sampled)
		return;
	pthread_mutex_lock(&lock);
	devices[gpu].waves += activity.waves;
	pthread_mutex_unlock(&lock);
}

static uint32_t use_config(uint64_t context, uint64_t config) {
	if (context != sampled->id)
		return INVALID_ARGUMENT;
	starting->config = find_config(config);
	return starting->config ? SUCCESS : INVALID_ARGUMENT;
}

// Starting sets the counters to zero.
static void start_devices(void) {
	for (int gpu = 0; gpu < MAX_GPUS; gpu++) {
		starting = &devices[gpu];
		if (starting->start)
			starting->start(sampled->id, GPU_AGENT(gpu), use_config, starting->data);
		starting->since = now();
		starting->waves = 0;
	}
}

void prepare_counting(const struct context *context) {
	if (context == dispatches.context && !dispatches.reporter) {
		enable_serializer();
		dispatches.reporter = getpid();
	}
}

// A context that comes before HSA stays on, and starts with HSA, whatever this returns.
uint32_t start_counting(const struct context *context) {
	if (context != sampled)
		return SUCCESS;
	pthread_mutex_lock(&lock);
	uint32_t status = hsa_loaded || release() == RELEASE_0_6 ? SUCCESS : HSA_NOT_LOADED;
	if (hsa_loaded)
		start_devices();
	pthread_mutex_unlock(&lock);
	return status;
}

void resume_counting(void) {
	pthread_mutex_lock(&lock);
	hsa_loaded = true;
	if (sampled && sampled->active)
		start_devices();
	pthread_mutex_unlock(&lock);
}

void stop_counting(const struct context *context) {
	if (context == dispatches.context && dispatches.reporter != getpid())
		die("the SDK would wait for ever for a thread of the parent's");
}

static _Atomic uint64_t reads; // that have begun, with or without success

// double_await_sample waits until the tool has read the devices' counters from beginning to end, and
// is back for the next time.
void double_await_sample(void) {
	uint64_t before = reads;
	while (reads < before + 2)
		usleep(100);
}

// A sample has the totals since the start, for every device of the context.
uint32_t rocprofiler_sample_device_counting_service(uint64_t id, uint64_t user_data, uint32_t flags,
                                                    struct counter_record *out, size_t *room) {
	reads++;
	MAY_FAIL();
	if (finalized())
		return FINALIZED;
	if (!sampled || sampled->id != id || !sampled->active)
		return CONTEXT_NOT_STARTED;
	if (!out || !room || flags || user_data)
		return INVALID_ARGUMENT;
	struct counter_record records[MAX_GPUS * MAX_RECORDS];
	size_t count = 0;
	pthread_mutex_lock(&lock);
	bool loaded = hsa_loaded;
	for (const struct device *d = devices; d < devices + MAX_GPUS; d++)
		if (d->config)
			count += read_counters(d->config, (struct activity){d->waves, now() - d->since}, records + count);
	pthread_mutex_unlock(&lock);
	if (!loaded)
		return release() == RELEASE_0_6 ? ERROR : HSA_NOT_LOADED;
	bool fits = count <= *room;
	if (fits)
		memcpy(out, records, count * sizeof *out);
	*room = count;
	return fits ? SUCCESS : OUT_OF_RESOURCES;
}
