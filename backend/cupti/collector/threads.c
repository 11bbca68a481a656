//go:build cupti && linux && cgo

// What the decoder needs to know of the threads that launch: their names, and
// which of them may be waiting for PyTorch's backward pass.

#include <sys/prctl.h>

#include "state.h"

static struct collector *const c = &gpuprof_cupti;

// The recording's state and the thread's id when the thread was last described. The id
// is there because a forked child inherits this.
static __thread uint64_t named;

// gpuprof_cupti_name_thread describes the calling thread, once in each recording. It takes
// the stack, which tells whether the thread runs Go, into the caller's buffer for an origin.
void gpuprof_cupti_name_thread(uint32_t state, uint32_t thread, char *origin) {
	uint64_t token = (uint64_t)state << 32 | thread;
	if (named == token)
		return;
	struct named_thread described = {.id = thread};
	prctl(PR_GET_NAME, described.name);
	uint32_t size = c->spool.origin ? c->spool.origin(origin, true) : 0;
	if (put(state, RECORD_THREAD, SPARE_CALL, &described, sizeof described, origin, size))
		named = token;
}

// gpuprof_cupti_note_seed follows a call's entry, and looks for the kernel with which
// PyTorch begins a backward pass: a fill of one block. A runtime call may lack the
// symbol, so the driver call within it is looked at too.
void gpuprof_cupti_note_seed(uint32_t state, const void *data) {
	// In cudaLaunchKernel and cuLaunchKernel, the grid's width follows the function's pointer.
	const uint32_t *parameters = FIELD(uint32_t *, data, CUpti_CallbackData_functionParams);
	if (!parameters || parameters[sizeof(void *) / sizeof *parameters] > 1)
		return;
	const char *symbol = FIELD(char *, data, CUpti_CallbackData_symbolName);
	if (!symbol || !strstr(symbol, "FillFunctor"))
		return;
	uint32_t thread = gpuprof_cupti_thread();
	put(state, RECORD_SEED, SPARE_CALL / 2, &thread, sizeof thread, NULL, 0);
}
