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
// gpuprof_divert_imports takes a list that ends with a null name. It reports false if the object
// imports one of those functions, and that could not be diverted.
bool gpuprof_divert_imports(const struct dl_phdr_info *object, const struct diversion *diversions);
// gpuprof_bound_import returns the function that the object calls by a name. It returns NULL if the object does not
// import that, or the loader has yet to bind it.
void *gpuprof_bound_import(const struct dl_phdr_info *object, const char *name);

#pragma GCC visibility pop

#endif
