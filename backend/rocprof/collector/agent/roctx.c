// Markers from the older libroctx64, which PyTorch's wheels link. It knows nothing of the SDK, and
// reports to one function of a tracer's. Its reports become the callbacks that the SDK would make.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <limits.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../state.h"

// The library numbers its operations as the SDK does.
struct report {
	const char *message;
	uint64_t range;
};

// This bit keeps the library's ids of ranges apart from those of the SDK's ROCTx.
static const uint64_t older_range = 1ull << 62;

struct marker_payload {
	uint64_t size, arguments[2], result;
};
_Static_assert(sizeof(struct marker_payload) == SIZEOF_rocprofiler_callback_tracing_marker_api_data_t,
               "the SDK's layout");

// call_back gives no correlation id, since only the SDK can hand those out.
static void call_back(uint32_t operation, const struct marker_payload *payload) {
	struct callback_record record = {0};
	char *bytes = (char *)&record;
	uint32_t kind = ROCPROFILER_CALLBACK_TRACING_MARKER_CORE_API;
	uint64_t thread = syscall(SYS_gettid), user = 0;
	memcpy(bytes + OFFSET_rocprofiler_callback_tracing_record_t_thread_id, &thread, sizeof thread);
	memcpy(bytes + c->layout.kind, &kind, sizeof kind);
	memcpy(bytes + c->layout.operation, &operation, sizeof operation);
	memcpy(bytes + c->layout.payload, &payload, sizeof payload);
	for (uint32_t phase = ROCPROFILER_CALLBACK_PHASE_ENTER; phase <= ROCPROFILER_CALLBACK_PHASE_EXIT; phase++) {
		memcpy(bytes + c->layout.phase, &phase, sizeof phase);
		gpuprof_rocprof_on_callback(record, &user, NULL);
	}
}

static int on_report(uint32_t domain, uint32_t operation, const struct report *report) {
	if (operation > ROCPROFILER_MARKER_CORE_API_ID_roctxRangeStop)
		return 0;
	struct marker_payload payload = {.size = sizeof payload, .arguments = {(uintptr_t)report->message}};
	if (operation == ROCPROFILER_MARKER_CORE_API_ID_roctxRangeStartA)
		payload.result = report->range | older_range;
	if (operation == ROCPROFILER_MARKER_CORE_API_ID_roctxRangeStop)
		payload.arguments[0] = report->range | older_range;
	call_back(operation, &payload);
	return 0;
}

static const char prefix[] = "libroctx64.so";

// gpuprof_rocprof_load_older_roctx loads the copy beside the SDK, unless the process has one already. If the program
// loads that copy later, it finds it connected, and none of its markers is missed.
void gpuprof_rocprof_load_older_roctx(const char *sdk) {
	static const char *const names[] = {"libroctx64.so.4", prefix, NULL};
	char path[PATH_MAX];
	if (gpuprof_rocprof_loaded(prefix, 0))
		return;
	bool found = gpuprof_rocprof_find_beside(sdk, names, path, sizeof path);
	if (found)
		dlopen(path, RTLD_LAZY | RTLD_LOCAL);
}

// gpuprof_rocprof_hear_older_roctx connects the copies that were loaded since its last call. The collector
// must have been configured.
void gpuprof_rocprof_hear_older_roctx(void) {
	static _Atomic unsigned connected;
	for (unsigned i = connected;; i++) {
		void *library = gpuprof_rocprof_loaded(prefix, i);
		if (!library)
			return;
		void (*set_tracer)(typeof(on_report) *) = dlsym(library, "roctxRegisterTracerCallback");
		if (set_tracer)
			set_tracer(on_report);
		connected = i + 1;
	}
}
