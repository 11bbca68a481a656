//go:build ignore

// Follows the process as it loads and unloads libraries, one of which may be Python.

#define _GNU_SOURCE
#include <dlfcn.h>

#include "state.h"
#include "writer.h"

// find_in_library finds an interpreter even if the program has loaded it with RTLD_LOCAL. The handle stays
// open, since the agent goes on calling into that library.
static bool find_in_library(struct gpuprof_stacks *s, const char *name) {
	if (!gpuprof_module_named(name, s->path))
		return false;
	void *handle = dlopen(s->path, RTLD_LAZY | RTLD_NOLOAD);
	if (handle && gpuprof_python_find(&s->python, handle, &s->trouble))
		return true;
	if (handle)
		dlclose(handle);
	return false;
}

// Only the first search is of the program's own symbols, as that waits for any dlopen to end.
static void find_python(struct gpuprof_stacks *s, bool first) {
	bool found = first && gpuprof_python_find(&s->python, RTLD_DEFAULT, &s->trouble);
	if (!found && !find_in_library(s, "libpython") && !find_in_library(s, "libpypy"))
		return;
	s->python_status = s->trouble ? PYTHON_REFUSED : PYTHON_UNCHECKED;
	gpuprof_stacks_forget(s); // earlier stacks lack HAS_INTERPRETER
}

static void send_trouble(struct gpuprof_stacks *s) {
	if (s->trouble && SPOOL_PUT(s->spool, 0, RECORD_TROUBLE, SPARE_CALL, {&s->trouble, sizeof s->trouble},
	                            text_part(s->python.version)))
		s->trouble = 0;
}

void gpuprof_stacks_refresh(struct gpuprof_stacks *s) {
	// This never equals loads, so without the loader's own counter every launch comes here.
	static const uint64_t no_counter = UINT64_MAX;
	if (!s->load_counter || *s->load_counter != s->loads) {
		struct module_counts counts = gpuprof_module_count(s->loader_data);
		if (counts.unloads != s->unloads)
			gpuprof_stacks_forget(s);
		s->unloads = counts.unloads;
		if (s->python_status == PYTHON_ABSENT && counts.loads != s->loads)
			find_python(s, s->loads == 0);
		s->load_counter = counts.counter ?: &no_counter;
		s->loads = counts.loads;
	}
	send_trouble(s);
}

static bool frames_fit_layout(struct gpuprof_stacks *s, const char *state) {
	struct python_stack *stack = &s->python_stack;
	if (!gpuprof_python_walk(&s->python, copy_through_kernel, state, pthread_self(), stack))
		return false;
	for (const struct python_place *p = stack->places; p < stack->places + stack->count; p++) {
		int32_t instruction;
		if (!gpuprof_python_read_head(&s->python, copy_through_kernel, p, &s->code, &instruction) ||
		    !gpuprof_python_read_rest(&s->python, copy_through_kernel, &s->code))
			return false;
	}
	return true;
}

void gpuprof_stacks_check_python(struct gpuprof_stacks *s, const char *state) {
	char byte;
	// Where the kernel refuses, the release, the build and the size of a code object have to be proof enough.
	s->can_copy = copy_through_kernel(&byte, state, 1);
	bool fits = !s->can_copy || frames_fit_layout(s, state);
	s->trouble = !fits ? TROUBLE_LAYOUT : !s->can_copy ? TROUBLE_NO_SAMPLES : 0;
	s->python_status = fits ? PYTHON_READY : PYTHON_REFUSED;
	if (!fits)
		gpuprof_stacks_forget(s); // earlier stacks have HAS_INTERPRETER
	send_trouble(s);
}
