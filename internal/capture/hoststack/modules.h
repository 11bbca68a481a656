// What the dynamic loader has loaded.

#ifndef GPUPROF_STACKS_MODULES_H
#define GPUPROF_STACKS_MODULES_H

#include <limits.h>

#include "memory.h"
#include "wire.h"

#pragma GCC visibility push(hidden)

enum { MAX_SEGMENTS = 8, MAX_BUILD_ID = 64 };

// A program or a library. Its pointers last until it is unloaded.
struct module {
	uintptr_t bias; // what the loader added to the file's addresses
	struct segment {
		uintptr_t start, end;
	} segments[MAX_SEGMENTS]; // the readable ones
	uintptr_t unwind_index;   // the section .eh_frame_hdr, or zero
	const char *name, *build_id;
	uint32_t build_id_size;
	uint32_t number; // zero until it is sent
};

// module_end_of returns the end of the segment that holds an address, or zero if none does.
static inline uintptr_t module_end_of(const struct module *m, uintptr_t address) {
	for (const struct segment *s = m->segments; s < m->segments + MAX_SEGMENTS; s++)
		if (address >= s->start && address < s->end)
			return s->end;
	return 0;
}

// All but the last of these take the loader's lock.

// gpuprof_module_find reports false if the address is in no module.
bool gpuprof_module_find(uintptr_t address, struct module *m);

// gpuprof_module_named writes the path of the first library that has a text in its file's name.
bool gpuprof_module_named(const char *text, char path[PATH_MAX]);

// How many modules the process has ever loaded, and unloaded.
struct module_counts {
	uint64_t loads, unloads;
	// counter is where the loader counts loads, so that a launch can see a change without a lock. It is
	// NULL if that was not found.
	const volatile uint64_t *counter;
};

// gpuprof_module_count looks for the counter in the loader's data, which gpuprof_module_loader_data has found.
struct module_counts gpuprof_module_count(struct segment loader_data);
struct segment gpuprof_module_loader_data(void);

// gpuprof_module_describe fills in a record, but for its number, and writes the file's path.
void gpuprof_module_describe(const struct module *m, struct module_record *record, char path[PATH_MAX]);

#pragma GCC visibility pop

#endif
