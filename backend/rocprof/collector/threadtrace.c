//go:build rocm && linux && cgo

// Thread trace. Go has checked the settings, and that the callbacks here have
// the loaded release's prototypes.

#include <dlfcn.h>
#include <unistd.h>

#include "state.h"

_Static_assert(offsetof(struct roc_parameter, value) == OFFSET_rocprofiler_thread_trace_parameter_t_value,
               "the SDK's layout");

static uint64_t context;
static bool device_mode, stays_on, on;
static _Atomic int delivering;

struct correlation {
	uint64_t internal, external;
};

static uint32_t on_dispatch(uint64_t agent, uint64_t queue, struct correlation id, uint64_t kernel, uint64_t dispatch,
                            void *unused, uint64_t *user) {
	uint32_t state = c->state;
	uint16_t epoch = epoch_of(state);
	if (!c->tracing_threads || !gpuprof_rocprof_records_work(state))
		return ROCPROFILER_THREAD_TRACE_CONTROL_NONE;
	uint64_t launch = gpuprof_rocprof_launch_of(id.internal);
	const char *name = gpuprof_rocprof_name_kernel(epoch, kernel);
	if (!c->chooser((char *)name, agent, dispatch))
		return ROCPROFILER_THREAD_TRACE_CONTROL_NONE;
	struct roc_chosen chosen = {dispatch, kernel, launch};
	if (!PUT(epoch, ROC_RECORD_CHOSEN, SPARE_CALL, {&chosen, sizeof chosen})) {
		lose(epoch, ROC_LOSS_TRACES);
		return ROCPROFILER_THREAD_TRACE_CONTROL_NONE;
	}
	pending(epoch)[PENDING_TRACES]++;
	*user = token(epoch, dispatch);
	return ROCPROFILER_THREAD_TRACE_CONTROL_START_AND_STOP;
}

// One dispatch's engines report one after another, on one thread. In device mode
// user is zero.
static void on_data(uint64_t agent, int64_t engine, void *data, size_t size, uint64_t user) {
	static __thread uint64_t last;
	delivering++;
	uint32_t state = c->state;
	if (user ? is_current(user, state) : phase_of(state) != IDLE) {
		gpuprof_rocprof_put_code(epoch_of(state));
		struct roc_blob blob = {.id = value_of(user), .agent = agent, .size = size, .engine = engine};
		gpuprof_rocprof_put_blob(epoch_of(state), &blob, NULL, data);
		if (user && user != last)
			pending(epoch_of(state))[PENDING_TRACES]--;
		last = user;
	}
	delivering--;
}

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
		                                                            (void *)on_data, 0);
	if (s->device_mode && c->rocprofiler_configure_agent_thread_trace_service)
		return c->rocprofiler_configure_agent_thread_trace_service(context, parameters, s->count, s->agent,
		                                                           (void *)on_data, 0);
	return ROCPROFILER_STATUS_ERROR_NOT_IMPLEMENTED;
}

struct roc_failure gpuprof_rocprof_configure_trace(const struct roc_service *services, int count) {
	device_mode = services->device_mode;
	stays_on = services->stays_on;
	TRY(rocprofiler_create_context, &context);
	for (int i = 0; i < count; i++) {
		uint32_t status = configure(&services[i]);
		if (status)
			return (struct roc_failure){
			    device_mode ? "rocprofiler_configure_device_thread_trace_service" : DISPATCH_SERVICE, status};
	}
	return (struct roc_failure){0};
}

struct roc_failure gpuprof_rocprof_start_trace(void) {
	struct roc_failure failure = on || device_mode ? (struct roc_failure){0} : gpuprof_rocprof_await_idle();
	if (failure.call)
		return failure;
	TRY(rocprofiler_start_context, context);
	c->tracing_threads = on = true;
	return failure;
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
