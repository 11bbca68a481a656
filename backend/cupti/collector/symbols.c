//go:build cupti && linux && cgo

// Kernels' names, as their launches give them. Once a module has been unloaded, CUPTI's
// record of a later kernel can have the name of one of that module's.

#define _GNU_SOURCE
#include "calls.h"
#include "inspect.h"

// The hash of the symbol that each of the decoder's slots was last given.
static _Atomic uint64_t slots[SYMBOL_SLOTS];

void gpuprof_cupti_forget_symbols(void) {
	for (size_t i = 0; i < SYMBOL_SLOTS; i++)
		atomic_store_explicit(&slots[i], 0, memory_order_relaxed);
}

// The kernel of the thread's call, which may make a node for it. Once the state has changed,
// that call may have returned without a callback.
static __thread struct expectation {
	const char *symbol;
	uint32_t state;
} expected;

static _Atomic bool has_named_node; // since the decoder was last told that their names may be wrong

void gpuprof_cupti_name_launch(uint32_t state, uint32_t actions, const void *data) {
	const char *symbol = FIELD(char *, data, CUpti_CallbackData_symbolName);
	expected = (struct expectation){symbol, state};
	if (!symbol)
		return;
	uint32_t size = strnlen(symbol, TEXT_MAX);
	struct symbol head = {gpuprof_cupti_hash(symbol, size), FIELD(uint32_t, data, CUpti_CallbackData_correlationId), 0};
	_Atomic uint64_t *slot = &slots[head.hash % SYMBOL_SLOTS];
	bool is_known = atomic_load_explicit(slot, memory_order_acquire) == head.hash;
	// Where this has no room, the launch's own record had none either.
	if (!PUT(state, RECORD_SYMBOL, SPARE_CALL / 2, {&head, sizeof head}, {symbol, is_known ? 0 : size}) || is_known)
		return;
	if (c->state == state)
		atomic_store_explicit(slot, head.hash, memory_order_release);
	if (actions & STREAM_MASK)
		gpuprof_cupti_inspect_kernel(gpuprof_cupti_kernel_of(actions, data));
}

static const char *name_by(typeof(c->cuFuncGetName) get, void *kernel) {
	const char *name;
	return get && kernel && get(&name, kernel) == 0 ? name : NULL;
}

// The parameters begin with a CUfunction or a CUkernel. Only if that is null do they have a CUkernel further on.
void gpuprof_cupti_expect_node(uint32_t state, const void *parameters) {
	enum { LATER_HANDLE = 7 }; // in words
	void *const *words = parameters;
	if (!words || !c->names_may_be_stale)
		return;
	mute(true);
	expected.symbol =
	    name_by(c->cuFuncGetName, words[0]) ?: name_by(c->cuKernelGetName, words[0] ?: words[LATER_HANDLE]);
	expected.state = state;
	mute(false);
}

void gpuprof_cupti_expect_no_node(void) { expected.symbol = NULL; }

void gpuprof_cupti_name_node(uint32_t state, uint64_t node) {
	const char *symbol = expected.symbol;
	expected.symbol = NULL;
	if (!symbol || expected.state != state)
		return;
	PUT(state, RECORD_NODE_NAME, SPARE_CALL / 2, {&node, sizeof node}, {symbol, strnlen(symbol, TEXT_MAX)});
	has_named_node = true;
}

// An empty record stands for all nodes.
void gpuprof_cupti_invalidate_nodes(uint32_t state) {
	if (atomic_exchange(&has_named_node, false))
		PUT(state, RECORD_NODE_NAME, SPARE_NONE, {NULL, 0});
}
