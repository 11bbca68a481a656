//go:build rocm && linux && cgo

// Thread trace. Go has checked the settings, and that the functions that configure it
// have known prototypes.

#include <dlfcn.h>
#include <unistd.h>

#include "state.h"

_Static_assert(offsetof(struct roc_parameter, value) == OFFSET_rocprofiler_thread_trace_parameter_t_value,
               "the SDK's layout");

static uint64_t context;
static bool device_mode, stays_on, on;
static _Atomic int delivering;
static _Atomic bool unknown_form; // data has come in a form that on_data does not know

// A ticket is the user data that the SDK hands back with a trace. It is a token for a dispatch's id, or for
// zero in device mode. Its top bit and its lowest byte tell it from every other argument of the callback.
enum { TICKET_MARK = 0xA8 };
static uint64_t ticket(uint16_t epoch, uint64_t dispatch) { return token(epoch, dispatch << 8 | TICKET_MARK); }
static uint64_t dispatch_of(uint64_t word) { return value_of(word) >> 8; }
static bool is_ticket(uint64_t word) { return word >> 63 && (uint8_t)word == TICKET_MARK; }

struct correlation {
	uint64_t internal, external;
};

static uint32_t on_dispatch(uint64_t agent, uint64_t queue, struct correlation id, uint64_t kernel, uint64_t dispatch,
                            void *unused, uint64_t *user) {
	uint32_t state = c->state;
	uint16_t epoch = epoch_of(state);
	struct launch launch = gpuprof_rocprof_dispatch_launch(state, dispatch, id.internal);
	if (!c->tracing_threads || unknown_form || !is_current(launch.token, state))
		return ROCPROFILER_THREAD_TRACE_CONTROL_NONE;
	const char *name = gpuprof_rocprof_name_kernel(epoch, kernel);
	if (!c->chooser((char *)name, agent, dispatch))
		return ROCPROFILER_THREAD_TRACE_CONTROL_NONE;
	struct roc_chosen chosen = {dispatch, kernel, launch.id};
	if (!PUT(epoch, ROC_RECORD_CHOSEN, SPARE_CALL, {&chosen, sizeof chosen})) {
		lose(epoch, ROC_LOSS_TRACES);
		return ROCPROFILER_THREAD_TRACE_CONTROL_NONE;
	}
	pending(epoch)[PENDING_TRACES]++;
	*user = ticket(epoch, dispatch);
	return ROCPROFILER_THREAD_TRACE_CONTROL_START_AND_STOP;
}

// What one shader engine wrote. The newest form of the callback passes this struct, which may have more members.
struct shader_data {
	uint64_t struct_size;
	const void *data;
	uint64_t size;
	int64_t engine;
	uint64_t chunk, read_offset, agent;
	uint32_t flags;
};

enum { FLAG_GPU_BUFFER_FULL = 1 << 1, FLAG_CPU_BUFFER_FULL = 1 << 2, ALL_FLAGS = (1 << 3) - 1 };

// One dispatch's engines report one after another, on one thread.
static void put_trace(struct shader_data shader, uint64_t user) {
	static __thread uint64_t last;
	uint64_t dispatch = dispatch_of(user);
	struct roc_blob blob = {
	    .id = dispatch,
	    .agent = shader.agent,
	    .size = shader.size,
	    .engine = shader.engine,
	    .buffer_full = shader.flags & (FLAG_GPU_BUFFER_FULL | FLAG_CPU_BUFFER_FULL),
	};
	delivering++;
	uint32_t state = c->state;
	if (dispatch ? is_current(user, state) : phase_of(state) != IDLE) {
		gpuprof_rocprof_put_code(epoch_of(state));
		gpuprof_rocprof_put_blob(epoch_of(state), &blob, NULL, shader.data);
		if (dispatch && user != last)
			pending(epoch_of(state))[PENDING_TRACES]--;
		last = user;
	}
	delivering--;
}

// refuse_form ends thread trace for good, so that the recording does not wait for data that cannot be read.
static void refuse_form(void) {
	unknown_form = true;
	fault("thread trace came from the SDK in a form that gpuprof does not know, and was not read: update gpuprof", 0);
	pending(epoch_of(c->state))[PENDING_TRACES] = 0;
}

// The SDK reads a trace in parts, at an offset, only when it is asked for several buffers, which it never is.
static void put_struct(struct shader_data shader, uint64_t user) {
	if (shader.struct_size < sizeof shader || shader.read_offset)
		refuse_form();
	else
		put_trace(shader, user);
}

static void put_arguments(uint64_t agent, int64_t engine, void *data, size_t size, uint64_t fifth, uint64_t sixth) {
	struct shader_data shader = {.agent = agent, .engine = engine, .data = data, .size = size};
	if (is_ticket(fifth)) {
		put_trace(shader, fifth);
	} else if (is_ticket(sixth) && (uint32_t)fifth <= ALL_FLAGS) {
		shader.flags = fifth;
		put_trace(shader, sixth);
	} else {
		refuse_form();
	}
}

// The SDK has changed this callback twice, under the same name, and its version does not tell which it calls:
//
//     (agent, engine, data, size, user)
//     (agent, engine, data, size, flags, user)
//     (struct shader_data, user)
//
// Each has the ticket in another register, so on_data takes all the registers and looks for it. It tries the
// shortest form first, and follows no pointer before it knows the form. The struct is on the stack on amd64,
// where it takes no register. On arm64 its address is the first argument.
#ifdef __x86_64__
static void on_data(uint64_t first, uint64_t second, void *data, size_t size, uint64_t fifth, uint64_t sixth,
                    struct shader_data on_stack) {
	if (is_ticket(first))
		put_struct(on_stack, first);
	else
		put_arguments(first, second, data, size, fifth, sixth);
}
#else
static void on_data(uint64_t first, uint64_t second, void *data, size_t size, uint64_t fifth, uint64_t sixth) {
	if (is_ticket(second))
		put_struct(*(const struct shader_data *)first, second);
	else
		put_arguments(first, second, data, size, fifth, sixth);
}
#endif

// Nothing marks a dispatch's last engine, so this waits for a quiet moment.
void gpuprof_rocprof_await_trace_data(uint64_t deadline) {
	enum { QUIET_POLLS = 10, POLL_US = 500 };
	int quiet = 0;
	while (quiet < QUIET_POLLS && (!delivering || c->spool.now() < deadline)) {
		quiet = delivering ? 0 : quiet + 1;
		usleep(POLL_US);
	}
}

#define DISPATCH_SERVICE "rocprofiler_configure_dispatch_thread_trace_service"

static uint32_t configure(const struct roc_service *s) {
	void *parameters = (void *)s->parameters;
	void *dispatch = dlsym(c->sdk, DISPATCH_SERVICE);
	if (!s->device_mode && dispatch && c->layout.before_version_1)
		return ((rocprofiler_configure_dispatch_thread_trace_service_0_6)dispatch)(
		    context, parameters, s->count, (void *)on_dispatch, (void *)on_data, NULL);
	if (!s->device_mode && dispatch)
		return ((rocprofiler_configure_dispatch_thread_trace_service_1_0)dispatch)(
		    context, s->agent, parameters, s->count, (void *)on_dispatch, (void *)on_data, NULL);
	if (s->device_mode && c->rocprofiler_configure_device_thread_trace_service)
		return c->rocprofiler_configure_device_thread_trace_service(context, s->agent, parameters, s->count,
		                                                            (void *)on_data, ticket(0, 0));
	if (s->device_mode && c->rocprofiler_configure_agent_thread_trace_service)
		return c->rocprofiler_configure_agent_thread_trace_service(context, parameters, s->count, s->agent,
		                                                           (void *)on_data, ticket(0, 0));
	return ROCPROFILER_STATUS_ERROR_NOT_IMPLEMENTED;
}

struct roc_failure gpuprof_rocprof_configure_trace(const struct roc_service *services, int count) {
	device_mode = services->device_mode;
	stays_on = services->stays_on;
	TRY(rocprofiler_create_context, &context);
	const char *call = device_mode ? "rocprofiler_configure_device_thread_trace_service" : DISPATCH_SERVICE;
	for (int i = 0; i < count; i++)
		REQUIRE(failure_of(call, configure(&services[i])));
	return SUCCESS;
}

struct roc_failure gpuprof_rocprof_start_trace(void) {
	if (unknown_form)
		return (struct roc_failure){"read thread trace in this SDK's form", ROCPROFILER_STATUS_ERROR_NOT_IMPLEMENTED};
	if (!on && !device_mode)
		REQUIRE(gpuprof_rocprof_await_idle());
	TRY(rocprofiler_start_context, context);
	c->tracing_threads = on = true;
	return SUCCESS;
}

// In device mode the SDK holds the data until its context is stopped.
bool gpuprof_rocprof_holds_trace(void) { return device_mode && c->tracing_threads; }

void gpuprof_rocprof_stop_trace(bool leave_on) {
	bool tracing = atomic_exchange(&c->tracing_threads, false);
	if (!tracing || leave_on || stays_on)
		return;
	uint32_t status = c->rocprofiler_stop_context(context);
	on = status;
	if (status)
		fault("thread trace could not stop", status);
}
