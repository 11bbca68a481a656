// Markers. The runtime starts with its first call.

#include "rocm.h"

static _Thread_local int32_t depth;

void roctxMarkA(const char *message) {
	start_runtime(RUNTIME_MARKER);
	ENTER(roctxMarkA, WORD(message));
	leave(&call, 0);
}

int32_t roctxRangePushA(const char *message) {
	start_runtime(RUNTIME_MARKER);
	ENTER(roctxRangePushA, WORD(message));
	return leave(&call, (uint32_t)depth++);
}

int32_t roctxRangePop(void) {
	start_runtime(RUNTIME_MARKER);
	ENTER(roctxRangePop, 0);
	return leave(&call, (uint32_t)(depth ? --depth : -1));
}

uint64_t roctxRangeStartA(const char *message) {
	static _Atomic uint64_t last;
	start_runtime(RUNTIME_MARKER);
	ENTER(roctxRangeStartA, WORD(message));
	return leave(&call, ++last);
}

void roctxRangeStop(uint64_t range) {
	start_runtime(RUNTIME_MARKER);
	ENTER(roctxRangeStop, range);
	leave(&call, 0);
}

// These two only tell the tools.
int32_t roctxProfilerPause(uint64_t thread) {
	start_runtime(RUNTIME_MARKER);
	ENTER(roctxProfilerPause, thread);
	return leave(&call, 0);
}

int32_t roctxProfilerResume(uint64_t thread) {
	start_runtime(RUNTIME_MARKER);
	ENTER(roctxProfilerResume, thread);
	return leave(&call, 0);
}
