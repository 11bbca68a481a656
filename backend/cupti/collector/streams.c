//go:build cupti && linux && cgo

// The stream and the kernel that a call of the driver is for.

#include "calls.h"

HOT uintptr_t gpuprof_cupti_stream_of(uint32_t actions, const void *data) {
	// These count words. A kernel's stream follows its grid, its block and its shared memory.
	enum { IN_LAUNCH = 5, IN_CONFIG = 4 };
	const uintptr_t *parameters = FIELD(uintptr_t *, data, CUpti_CallbackData_functionParams);
	uintptr_t stream = 0;
	switch (actions & STREAM_MASK) {
	case STREAM_FIRST:
		stream = parameters[0];
		break;
	case STREAM_SECOND:
		stream = parameters[1];
		break;
	case STREAM_IN_LAUNCH:
		stream = parameters[IN_LAUNCH];
		break;
	case STREAM_IN_CONFIG:
		stream = parameters[0] ? ((const uintptr_t *)parameters[0])[IN_CONFIG] : 0;
		break;
	}
	return !stream && actions & PER_THREAD_STREAM ? STREAM_PER_THREAD : stream;
}

static uint32_t ask_for_stream_id(uintptr_t stream, const void *data) {
	enum { STREAM_LEGACY = 1 }; // from cuda.h
	bool per_thread = stream == STREAM_PER_THREAD;
	void *handle = per_thread || stream == STREAM_LEGACY ? NULL : (void *)stream;
	void *context = FIELD(void *, data, CUpti_CallbackData_context);
	uint32_t id;
	return c->cuptiGetStreamIdEx(context, handle, per_thread, &id) == CUPTI_SUCCESS ? id : 0;
}

// Asking CUPTI takes three locks that all threads share, so each thread keeps its last answer.
HOT uint32_t gpuprof_cupti_stream_id(uint32_t actions, const void *data) {
	if (!(actions & STREAM_MASK))
		return 0;
	struct known_stream *last = &this_caller()->last_stream;
	struct known_stream now = {
	    .handle = gpuprof_cupti_stream_of(actions, data),
	    .context = FIELD(uint32_t, data, CUpti_CallbackData_contextUid),
	    .generation = c->stream_generation,
	};
	if (last->id && last->handle == now.handle && last->context == now.context && last->generation == now.generation)
		return last->id;
	now.id = ask_for_stream_id(now.handle, data);
	*last = now;
	return now.id;
}

// cuLaunchKernelEx has its kernel second, and the other usual launches first.
void *gpuprof_cupti_kernel_of(uint32_t actions, const void *data) {
	void *const *arguments = FIELD(void *, data, CUpti_CallbackData_functionParams);
	return arguments[(actions & STREAM_MASK) == STREAM_IN_CONFIG];
}

// The shape follows the kernel, or begins a CUlaunchConfig.
const uint32_t *gpuprof_cupti_shape_of(uint32_t actions, const void *data) {
	const void *const *arguments = FIELD(void *, data, CUpti_CallbackData_functionParams);
	return (actions & STREAM_MASK) == STREAM_IN_CONFIG ? arguments[0] : &arguments[1];
}

// This also sees a capture that is older than the recording.
bool gpuprof_cupti_is_captured(uint32_t actions, const void *data) {
	uint32_t status = 0;
	mute(true);
	uint32_t result = c->cuStreamIsCapturing(gpuprof_cupti_stream_of(actions, data), &status);
	mute(false);
	if (result)
		gpuprof_cupti_notice(NOTICE_DETAIL_LOST, "cuStreamIsCapturing", result,
		                     "a launch was not measured, as that might have broken a capture");
	return result || status;
}
