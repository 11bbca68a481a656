#ifndef GPUPROF_LOADER_H
#define GPUPROF_LOADER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { GPUPROF_MAX_ARGUMENTS = 12 };

uintptr_t gpuprof_load(const char *name, bool only_if_loaded, char *text, size_t size);
uintptr_t gpuprof_symbol(uintptr_t library, const char *name);
uintptr_t gpuprof_call(uintptr_t function, const uintptr_t *arguments);
void gpuprof_copy_string(uintptr_t from, char *to, size_t size);

#endif
