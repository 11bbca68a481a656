// Traced calls, their correlation ids, and the names of operations.

#include "rocm.h"

// Only a call that some context traces has a correlation id.
static _Thread_local struct correlation *innermost;

static struct correlation *new_correlation(void) {
	static _Atomic uint64_t last;
	struct correlation *c = malloc(sizeof *c);
	*c = (struct correlation){++last, innermost ? innermost->id : 0, 1, innermost};
	return c;
}

// join_correlation gives work the id of the innermost traced call, or outside
// any call an id of its own.
struct correlation *join_correlation(void) {
	if (!innermost)
		return new_correlation();
	innermost->references++;
	return innermost;
}

void release_correlation(struct correlation *correlation) {
	uint32_t left = --correlation->references;
	if (left)
		return;
	report_retirement(correlation->id);
	free(correlation);
}

// enter lays out a call's payload: its size, the arguments, and the result. The
// arguments of a future release take more room, which moves the result.
void enter(struct call *call, enum kind kind, int32_t operation, const uint64_t *arguments, size_t size) {
	if (!begin_event(&call->event, kind, operation))
		return;
	bool marker = kind == KIND_MARKER || kind == KIND_MARKER_CONTROL;
	uint32_t payload_size = kind == KIND_HIP ? 120 : marker ? 32 : kind == KIND_RCCL ? 168 : 208;
	begin_payload(&call->payload, payload_size);
	if (release() == RELEASE_FUTURE && !marker)
		payload_size += 16;
	call->result_at = payload_size - (kind == KIND_HIP ? 24 : 8);
	SET(call->payload, call->result_at, uint64_t, 0);
	memcpy(call->payload.bytes + 8, arguments, size);
	call->operation = operation;
	innermost = call->event.correlation = new_correlation();
	call_back(&call->event, operation, PHASE_ENTER, &call->payload);
}

uint64_t leave(struct call *call, uint64_t result) {
	if (call->event.count) {
		SET(call->payload, call->result_at, uint64_t, result);
		call_back(&call->event, call->operation, PHASE_EXIT, &call->payload);
		innermost = call->event.correlation->outer;
		release_correlation(call->event.correlation);
	}
	return result;
}

static const struct operation {
	uint32_t kind;
	int32_t number;
	const char *name;
} operations[] = {
#define X(kind, number, name) {kind, number, #name},
    CALLS(X)
#undef X
        {KIND_CODE_OBJECT, 1, "CODE_OBJECT_LOAD"},
    {KIND_CODE_OBJECT, 2, "CODE_OBJECT_DEVICE_KERNEL_SYMBOL_REGISTER"},
    {KIND_SCRATCH, 1, "SCRATCH_MEMORY_ALLOC"},
    {KIND_DISPATCH, 1, "KERNEL_DISPATCH_ENQUEUE"},
    {KIND_DISPATCH, 2, "KERNEL_DISPATCH_COMPLETE"},
    {KIND_COPY, HOST_TO_HOST, "MEMORY_COPY_HOST_TO_HOST"},
    {KIND_COPY, HOST_TO_DEVICE, "MEMORY_COPY_HOST_TO_DEVICE"},
    {KIND_COPY, DEVICE_TO_HOST, "MEMORY_COPY_DEVICE_TO_HOST"},
    {KIND_COPY, DEVICE_TO_DEVICE, "MEMORY_COPY_DEVICE_TO_DEVICE"},
    {KIND_ALLOCATION, 1, "MEMORY_ALLOCATION_ALLOCATE"},
    {KIND_ALLOCATION, 3, "MEMORY_ALLOCATION_FREE"},
    {KIND_RUNTIME, RUNTIME_HSA, "RUNTIME_INITIALIZATION_HSA"},
    {KIND_RUNTIME, RUNTIME_HIP, "RUNTIME_INITIALIZATION_HIP"},
    {KIND_RUNTIME, RUNTIME_MARKER, "RUNTIME_INITIALIZATION_MARKER"},
    {KIND_RUNTIME, RUNTIME_RCCL, "RUNTIME_INITIALIZATION_RCCL"},
    {KIND_GRAPH, GRAPH_LAUNCH, "HIP_GRAPH_OPERATION_EXEC_LAUNCH"},
};

uint32_t rocprofiler_query_callback_tracing_kind_operation_name(uint32_t kind, int32_t number, const char **name,
                                                                uint64_t *length) {
	MAY_FAIL();
	if (kind >= callback_kinds())
		return KIND_NOT_FOUND;
	if (kind == 0)
		return INVALID_ARGUMENT;
	const char *found = NULL;
	for (size_t i = 0; i < sizeof operations / sizeof *operations; i++)
		if (operations[i].kind == kind && operations[i].number == number &&
		    (number < 512 || release() == RELEASE_FUTURE))
			found = operations[i].name;
	if (name)
		*name = found;
	if (length)
		*length = found ? strlen(found) : 0;
	return found ? SUCCESS : OPERATION_NOT_FOUND;
}
