//go:build rocm && linux && cgo

// What the decoder needs to know of the threads that launch: their names, and
// which of them may be waiting for PyTorch's backward pass.

#include <sys/prctl.h>

#include "state.h"

static struct collector *const c = &gpuprof_rocprof;

#define DISPATCH(member) FIELD(uint32_t, dispatch, callback_tracing_kernel_dispatch_data_t_dispatch_info_##member)

// gpuprof_rocprof_name_thread describes the calling thread, and reports whether the
// spool had room. It takes the stack, which tells whether the thread runs Go, into the
// caller's buffer for an origin.
bool gpuprof_rocprof_name_thread(uint16_t epoch, uint32_t thread, char *origin) {
	struct roc_thread described = {.id = thread};
	prctl(PR_GET_NAME, described.name);
	uint32_t size = c->spool.origin ? c->spool.origin(origin, true) : 0;
	return PUT(epoch, ROC_THREAD, SPARE_CALL, {&described, sizeof described}, {origin, size});
}

// gpuprof_rocprof_note_seed looks for the kernel with which PyTorch begins a backward
// pass: a fill of one block.
void gpuprof_rocprof_note_seed(uint16_t epoch, uint32_t thread, const char *kernel, const void *dispatch) {
	if (kernel && DISPATCH(grid_size_x) <= DISPATCH(workgroup_size_x) && strstr(kernel, "FillFunctor"))
		PUT(epoch, ROC_SEED, SPARE_CALL / 2, {&thread, sizeof thread});
}
