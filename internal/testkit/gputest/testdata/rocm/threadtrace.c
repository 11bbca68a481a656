// Thread trace, of chosen dispatches or of a whole device.
//
// A shader engine's data is the line "gpu G engine E dispatch D\n", where D is
// zero in device mode. After double_fill, dots pad it to its share of the buffer.

#include "rocm.h"

enum { TARGET_CU, ENGINE_MASK, BUFFER_SIZE, SIMD_SELECT, COUNTER_PERIOD, COUNTER, SERIALIZE_ALL, PARAMETER_TYPES };
enum { MAX_TRACERS = 16, MAX_COUNTERS = 32, PAGE = 4096 };
#define EVERY_AGENT UINT64_MAX

struct parameter {
	uint32_t type;
	uint64_t value, simd_mask;
};

struct async_correlation {
	uint64_t id, external;
};

typedef uint32_t choice_callback(uint64_t agent, uint64_t queue, struct async_correlation, uint64_t kernel,
                                 uint64_t dispatch, void *data, uint64_t *user_data);

// The last members are 1.4's times.
struct shader_data {
	uint64_t size;
	void *data;
	uint64_t data_size;
	int64_t engine;
	uint64_t chunk, read_offset, agent;
	uint32_t flags;
	uint64_t times[4];
};

// The indexed form is known only from tests in AMD's source, and stands for one that gpuprof does not know.
union data_callback {
	void (*plain)(uint64_t agent, int64_t engine, void *data, size_t size, uint64_t user_data);
	void (*flagged)(uint64_t agent, int64_t engine, void *data, size_t size, uint32_t flags, uint64_t user_data);
	void (*bundled)(struct shader_data, uint64_t user_data);
	void (*indexed)(uint64_t agent, int64_t engine, uint64_t chunk, void *data, size_t size, uint32_t flags,
	                uint64_t user_data);
	uintptr_t word;
};

static _Atomic enum form { OF_THE_RELEASE, PLAIN, FLAGGED, BUNDLED, INDEXED } chosen_form;
static _Atomic uint32_t extra_flags;

// double_thread_trace_form gives the data callback a form, whatever the release, as a build from between
// two releases has.
void double_thread_trace_form(uint32_t form) { chosen_form = form; }

// double_thread_trace_flags adds flags to those of all data.
void double_thread_trace_flags(uint32_t flags) { extra_flags = flags; }

static void hand_over(union data_callback callback, struct shader_data d, uint64_t user_data) {
	enum form form = chosen_form;
	if (form == OF_THE_RELEASE)
		form = release() == RELEASE_FUTURE ? BUNDLED : release() == RELEASE_1_3 ? FLAGGED : PLAIN;
	if (form == PLAIN)
		callback.plain(d.agent, d.engine, d.data, d.data_size, user_data);
	else if (form == FLAGGED)
		callback.flagged(d.agent, d.engine, d.data, d.data_size, d.flags, user_data);
	else if (form == BUNDLED)
		callback.bundled(d, user_data);
	else
		callback.indexed(d.agent, d.engine, d.chunk, d.data, d.data_size, d.flags, user_data);
}

// A tracer is one accepted configuration, in the order of the calls.
static struct tracer {
	const struct context *context;
	uint64_t agent;
	choice_callback *choose;
	union data_callback deliver;
	uint64_t user_data;
	uint64_t settings[PARAMETER_TYPES]; // COUNTER counts the counters
	struct parameter counters[MAX_COUNTERS];
	bool replaced;
	_Atomic bool running; // in device mode
} tracers[MAX_TRACERS];
static _Atomic uint32_t tracer_count;

// double_thread_trace_parameter returns a setting of the nth configuration, or
// all ones if there is none. Type 5 gives the number of counters, 100+i the id
// of counter i, 200+i its SIMD mask, and 300 the agent.
uint64_t double_thread_trace_parameter(uint32_t n, uint32_t type) {
	if (n >= tracer_count)
		return UINT64_MAX;
	const struct tracer *t = &tracers[n];
	if (type < PARAMETER_TYPES)
		return t->settings[type];
	if (type - 100 < t->settings[COUNTER])
		return t->counters[type - 100].value;
	if (type - 200 < t->settings[COUNTER])
		return t->counters[type - 200].simd_mask & 0xF;
	return type == 300 ? t->agent : UINT64_MAX;
}

// read_parameters cuts some values to a byte, and passes over any counter but
// the four plain ones of the SQ block.
static bool read_parameters(struct tracer *t, const struct parameter *parameters, size_t count) {
	need_definitions(); // even if no parameter is a counter
	uint64_t *s = t->settings;
	s[TARGET_CU] = s[ENGINE_MASK] = 1;
	s[BUFFER_SIZE] = 128 << 20;
	s[SIMD_SELECT] = 0xF;
	for (size_t i = 0; i < count; i++) {
		const struct parameter *p = &parameters[i];
		switch (p->type) {
		case TARGET_CU:
		case SIMD_SELECT:
		case COUNTER_PERIOD:
			s[p->type] = (uint8_t)p->value;
			break;
		case ENGINE_MASK:
		case BUFFER_SIZE:
			s[p->type] = p->value;
			break;
		case COUNTER:
			if (p->value >= 101 && p->value <= 104 && s[COUNTER] < MAX_COUNTERS)
				t->counters[s[COUNTER]++] = *p;
			break;
		case SERIALIZE_ALL:
			if (p->value && !t->choose)
				return false;
			s[p->type] = p->value != 0;
			break;
		default:
			return false;
		}
	}
	bool fits = release() < RELEASE_DEVELOP ? s[BUFFER_SIZE] >= 1 << 18 && s[BUFFER_SIZE] <= INT32_MAX
	                                        : s[BUFFER_SIZE] >= 1 << 20;
	return fits && s[ENGINE_MASK] && s[TARGET_CU] <= 0xF && s[SIMD_SELECT] <= 0xF;
}

static uint32_t configure(uint64_t id, uint32_t mode, struct tracer t, const struct parameter *parameters,
                          size_t count) {
	if (locked())
		return CONFIGURATION_LOCKED;
	struct context *context = find_context(id);
	if (!context)
		return CONTEXT_NOT_FOUND;
	bool once_only = release() == RELEASE_0_6 && mode == TRACE_DISPATCHES;
	if (context->thread_trace && context->thread_trace != mode)
		return CONTEXT_INVALID;
	if (context->thread_trace && once_only)
		return ALREADY_CONFIGURED;
	if (!once_only)
		context->thread_trace = mode; // even if the rest is refused
	if (!t.deliver.word || (mode == TRACE_DISPATCHES && !t.choose) || !read_parameters(&t, parameters, count))
		return INVALID_ARGUMENT;
	if (tracer_count == MAX_TRACERS)
		return OUT_OF_RESOURCES;
	context->thread_trace = mode;
	t.context = context;
	for (uint32_t i = 0; i < tracer_count; i++)
		tracers[i].replaced |= tracers[i].context == context && tracers[i].agent == t.agent;
	tracers[tracer_count] = t;
	tracer_count++;
	return SUCCESS;
}

static uint32_t configure_dispatch(uint64_t context, uint64_t agent, const struct parameter *parameters, size_t count,
                                   choice_callback *choose, union data_callback deliver, uint64_t data) {
	MAY_FAIL_AS("rocprofiler_configure_dispatch_thread_trace_service");
	struct tracer t = {.agent = agent, .choose = choose, .deliver = deliver, .user_data = data};
	return configure(context, TRACE_DISPATCHES, t, parameters, count);
}

static uint32_t configure_dispatch_0_6(uint64_t context, const struct parameter *parameters, size_t count,
                                       choice_callback *choose, union data_callback deliver, uint64_t data) {
	return configure_dispatch(context, EVERY_AGENT, parameters, count, choose, deliver, data);
}

static uint32_t configure_device(uint64_t context, uint64_t agent, const struct parameter *parameters, size_t count,
                                 union data_callback deliver, uint64_t data) {
	MAY_FAIL_AS("rocprofiler_configure_device_thread_trace_service");
	return configure(context, TRACE_DEVICE, (struct tracer){.agent = agent, .deliver = deliver, .user_data = data},
	                 parameters, count);
}

static uint32_t configure_agent(uint64_t context, const struct parameter *parameters, size_t count, uint64_t agent,
                                union data_callback deliver, uint64_t data) {
	MAY_FAIL_AS("rocprofiler_configure_agent_thread_trace_service");
	return configure(context, TRACE_DEVICE, (struct tracer){.agent = agent, .deliver = deliver, .user_data = data},
	                 parameters, count);
}

// These symbols are resolved when they are looked up, so that a release has its
// own signatures and lacks the others' functions.
typedef void any(void);
static any *resolve_dispatch(void) {
	return release() == RELEASE_0_6 ? (any *)configure_dispatch_0_6 : (any *)configure_dispatch;
}
static any *resolve_device(void) { return release() == RELEASE_0_6 ? NULL : (any *)configure_device; }
static any *resolve_agent(void) { return release() == RELEASE_0_6 ? (any *)configure_agent : NULL; }
any rocprofiler_configure_dispatch_thread_trace_service __attribute__((ifunc("resolve_dispatch")));
any rocprofiler_configure_device_thread_trace_service __attribute__((ifunc("resolve_device")));
any rocprofiler_configure_agent_thread_trace_service __attribute__((ifunc("resolve_agent")));

bool serializes_all(const struct tracer *t) { return t->settings[SERIALIZE_ALL]; }

bool thread_trace_reserved(void) { return tracer_count; }

// full_size is an engine's share of the buffer, and a header. Each engine that
// is off, of a supposed 64, still takes a page.
static size_t full_size(const struct tracer *t, uint64_t enabled) {
	enum { HEADER = 8 };
	return (t->settings[BUFFER_SIZE] - (64 - enabled) * PAGE) / enabled / PAGE * PAGE + HEADER;
}

// With one buffer, the SDK sets no flag when that is full.
static void deliver(const struct tracer *t, uint64_t agent, uint64_t dispatch, uint64_t user_data) {
	enum { LAST_CHUNK = 1 };
	uint64_t chunk = 0;
	uint32_t mask = t->settings[ENGINE_MASK] & ((1 << SHADER_ENGINES) - 1);
	for (int engine = 0; engine < SHADER_ENGINES; engine++) {
		if (!(mask >> engine & 1))
			continue;
		char line[64];
		size_t length = snprintf(line, sizeof line, "gpu %d engine %d dispatch %llu\n", (int)(agent - GPU_AGENT(0)),
		                         engine, (unsigned long long)dispatch);
		bool full = fill_thread_trace;
		size_t size = full ? full_size(t, __builtin_popcount(mask)) : length;
		char *data = memset(malloc(size), '.', size);
		memcpy(data, line, length);
		struct shader_data d = {.size = sizeof d,
		                        .data = data,
		                        .data_size = size,
		                        .engine = engine,
		                        .chunk = chunk++,
		                        .agent = agent,
		                        .flags = LAST_CHUNK | extra_flags};
		hand_over(t->deliver, d, user_data);
		free(data);
	}
}

// start_thread_trace does nothing, and says nothing, before HSA has started.
void start_thread_trace(const struct context *context) {
	for (struct tracer *t = tracers; t < tracers + tracer_count; t++)
		if (t->context == context && !t->choose && !t->replaced && t->agent - GPU_AGENT(0) < (uint64_t)gpus())
			t->running = traced(RUNTIME_HSA);
}

// stop_thread_trace delivers a device's data on the thread that stops it.
void stop_thread_trace(const struct context *context) {
	if (context->thread_trace == TRACE_DISPATCHES)
		abandon_serializer(serializes_all(tracers));
	for (struct tracer *t = tracers; t < tracers + tracer_count; t++)
		if (t->context == context && atomic_exchange(&t->running, false))
			deliver(t, t->agent, 0, t->user_data);
}

void discard_thread_trace(void) {
	for (struct tracer *t = tracers; t < tracers + tracer_count; t++)
		t->running = false;
}

// dispatch_tracer returns the first active tracer of a GPU's dispatches, if any.
const struct tracer *dispatch_tracer(int gpu) {
	for (const struct tracer *t = tracers; t < tracers + tracer_count; t++)
		if (t->choose && !t->replaced && t->context->active && (t->agent == EVERY_AGENT || t->agent == GPU_AGENT(gpu)))
			return t;
	return NULL;
}

struct choice choose_dispatch(const struct tracer *t, const struct queue *queue, uint64_t correlation, uint64_t kernel,
                              uint64_t dispatch) {
	struct choice choice = {.agent = GPU_AGENT(queue->gpu), .dispatch = dispatch};
	if (t->choose(choice.agent, queue->id, (struct async_correlation){correlation, 0}, kernel, dispatch,
	              (void *)(uintptr_t)t->user_data, &choice.user_data))
		choice.tracer = t;
	return choice;
}

// finish_dispatch loses the data if the context has stopped meanwhile.
void finish_dispatch(struct choice choice) {
	if (choice.tracer && choice.tracer->context->active)
		deliver(choice.tracer, choice.agent, choice.dispatch, choice.user_data);
}
