// Diverting the calls that a loaded object makes of other libraries.

#ifndef GPUPROF_CUPTI_IMPORTS_H
#define GPUPROF_CUPTI_IMPORTS_H

#include <stdbool.h>

#pragma GCC visibility push(hidden)

struct dl_phdr_info;

struct diversion {
	const char *name;
	void *theirs, *ours;
};

bool gpuprof_object_has(const struct dl_phdr_info *object, const void *address);
// gpuprof_object_at returns NULL if no object has the address. It is for one thread at a time, and one object.
const struct dl_phdr_info *gpuprof_object_at(const void *address);
// gpuprof_bound_import returns the function that the object calls by a name. It returns NULL if the object does
// not import that, or the loader has yet to bind it.
void *gpuprof_bound_import(const struct dl_phdr_info *object, const char *name);
// gpuprof_divert_imports takes a list that ends with a null name. It reports false if the object
// imports one of those functions, and that could not be diverted.
bool gpuprof_divert_imports(const struct dl_phdr_info *object, const struct diversion *diversions);

// A brief diversion is of one function that one library imports. It is for one thread at a time.
struct brief_diversion {
	const char *name;
	void *ours;
	// theirs is what the library called before, which may be another tool's function. If the loader has yet
	// to bind the import, theirs stays as it was, and NULL means that nothing is diverted.
	void *_Atomic theirs;
};

// These take any address within the library, which must stay loaded.
void gpuprof_begin_diversion(const void *library, struct brief_diversion *diversion);
void gpuprof_end_diversion(const void *library, struct brief_diversion *diversion);

#pragma GCC visibility pop

#endif
