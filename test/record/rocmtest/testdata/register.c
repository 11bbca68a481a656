// A wheel's rocprofiler-register, with a runtime that starts as soon as it is loaded. It looks for the
// SDK where the real one does, and like that one aborts if there is a tool and no SDK.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>

typedef int set_api_table(const char *, uint64_t, uint64_t, void **, uint64_t);

__attribute__((constructor)) static void start_runtime(void) {
	const char *named = getenv("ROCPROFILER_REGISTER_LIBRARY");
	if (!named && !getenv("ROCP_TOOL_LIBRARIES"))
		return;
	set_api_table *entry = dlsym(RTLD_DEFAULT, "rocprofiler_set_api_table");
	if (!entry)
		entry = dlsym(dlopen(named ?: "librocprofiler-sdk.so", RTLD_LAZY | RTLD_GLOBAL), "rocprofiler_set_api_table");
	if (!entry || entry("hip_compiler", 0, 0, NULL, 0))
		abort();
}
