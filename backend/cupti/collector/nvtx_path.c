//go:build cupti && linux && cgo

// How NVTX can find this code in a program that has the library.

#define _GNU_SOURCE
#include <dlfcn.h>

#include "state.h"

// opens_this_code does what NVTX does with a path.
static bool opens_this_code(const char *path, const Dl_info *ours) {
	void *object = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
	if (!object)
		return false;
	Dl_info found;
	void *entry = dlsym(object, "InitializeInjectionNvtx2");
	bool same = entry && dladdr(entry, &found) && found.dli_fbase == ours->dli_fbase;
	dlclose(object);
	return same;
}

// The empty path opens the main program. Go code can also be in a shared library.
const char *gpuprof_cupti_nvtx_path(void) {
	Dl_info ours;
	if (!dladdr((void *)opens_this_code, &ours))
		return NULL;
	if (opens_this_code("", &ours))
		return "";
	return opens_this_code(ours.dli_fname, &ours) ? ours.dli_fname : NULL;
}
