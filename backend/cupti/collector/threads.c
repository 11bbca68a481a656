//go:build cupti && linux && cgo

// The calling thread: its id, and what its calls tell.

#define _GNU_SOURCE
#include <sys/syscall.h>
#include <unistd.h>

#include "calls.h"

__thread struct caller gpuprof_cupti_caller;

uint32_t gpuprof_cupti_find_thread(void) {
	gpuprof_cupti_caller.id = syscall(SYS_gettid);
	return gpuprof_cupti_caller.id;
}

// gpuprof_cupti_fence learns the next correlation id, by making a harmless call
// that the plan watches. It fails if CUPTI no longer calls back.
bool gpuprof_cupti_fence(uint32_t *fence) {
	*fence = 0;
	if (c->initializing)
		return true;
	gpuprof_cupti_caller.fence = fence;
	// The second try is for the one call in 2^32 whose id is zero.
	for (int try = 0, version; try < 2 && !*fence; try++)
		c->cuDriverGetVersion(&version);
	gpuprof_cupti_caller.fence = NULL;
	return *fence;
}

// The addresses of symbols that are not a seed's. They spare most launches the search through a long name.
enum { NO_SEEDS = 1 << 10 };
static const char *_Atomic no_seeds[NO_SEEDS];

// Once a module has been unloaded, its addresses can be other symbols'.
void gpuprof_cupti_forget_seeds(void) {
	for (int i = 0; i < NO_SEEDS; i++)
		atomic_store_explicit(&no_seeds[i], NULL, memory_order_relaxed);
}

// gpuprof_cupti_note_seed follows a call's entry, and looks for the kernel with which
// PyTorch begins a backward pass: a fill of one block. A runtime call may lack the
// symbol, so the driver call within it is looked at too.
HOT void gpuprof_cupti_note_seed(uint32_t state, const void *data) {
	// In cudaLaunchKernel and cuLaunchKernel, the grid's width follows the function's pointer.
	const uint32_t *parameters = FIELD(uint32_t *, data, CUpti_CallbackData_functionParams);
	if (!parameters || parameters[sizeof(void *) / sizeof *parameters] > 1)
		return;
	const char *symbol = FIELD(char *, data, CUpti_CallbackData_symbolName);
	const char *_Atomic *slot = &no_seeds[(uintptr_t)symbol / 16 % NO_SEEDS];
	if (atomic_load_explicit(slot, memory_order_relaxed) == symbol)
		return;
	if (!is_seed_kernel(symbol)) {
		atomic_store_explicit(slot, symbol, memory_order_relaxed);
		return;
	}
	uint32_t thread = thread_id();
	PUT(state, RECORD_SEED, SPARE_CALL / 2, {&thread, sizeof thread});
}
