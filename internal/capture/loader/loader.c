//go:build (cupti || rocm) && linux && cgo

#define _GNU_SOURCE
#include "loader.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>

// gpuprof_load leaves the library's path in text, or the reason why it did not
// load. Both are fetched here because dlerror's text belongs to the thread.
uintptr_t gpuprof_load(const char *name, bool only_if_loaded, char *text, size_t size) {
	void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL | (only_if_loaded ? RTLD_NOLOAD : 0));
	struct link_map *map;
	if (library && dlinfo(library, RTLD_DI_LINKMAP, &map) == 0) {
		snprintf(text, size, "%s", map->l_name);
		return (uintptr_t)library;
	}
	const char *reason = dlerror();
	snprintf(text, size, "%s", reason ? reason : "not loaded");
	return 0;
}

uintptr_t gpuprof_symbol(uintptr_t library, const char *name) { return (uintptr_t)dlsym((void *)library, name); }

// On amd64 and arm64 a function ignores integer arguments beyond its own, so
// one signature serves all.
uintptr_t gpuprof_call(uintptr_t function, const uintptr_t *a) {
	typedef uintptr_t word;
	typedef word any(word, word, word, word, word, word, word, word, word, word, word, word);
	return ((any *)function)(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11]);
}

void gpuprof_copy_string(uintptr_t from, char *to, size_t size) {
	snprintf(to, size, "%s", from ? (const char *)from : "");
}
