// Finds the libraries of the process's own ROCm.
//
// A program may bring its own ROCm, as PyTorch's wheels do, and a second copy of the SDK would hang or
// abort it. Only the process can tell which copy is its own, so rocprofiler-register's calls
// come here through preload/preload.c, and are passed on to that copy.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "agent.h"
#include "../state.h"

struct search {
	const char *prefix;
	unsigned skip;
	char path[PATH_MAX];
};

static int match(struct dl_phdr_info *library, size_t size, void *data) {
	struct search *s = data;
	if (strncmp(basename(library->dlpi_name), s->prefix, strlen(s->prefix)))
		return 0;
	if (s->skip > 0) {
		s->skip--;
		return 0;
	}
	snprintf(s->path, sizeof s->path, "%s", library->dlpi_name);
	return 1;
}

// gpuprof_rocprof_loaded returns the handle of a loaded library whose file's name begins with the prefix, or NULL.
// It skips so many of them first. It goes by the file, since wheels drop the version from a library's name.
void *gpuprof_rocprof_loaded(const char *prefix, unsigned skip) {
	struct search s = {.prefix = prefix, .skip = skip};
	return dl_iterate_phdr(match, &s) ? dlopen(s.path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
}

// gpuprof_rocprof_find_beside reports whether a library's folder has a file with one of the names, and leaves
// its path. The names end with NULL.
bool gpuprof_rocprof_find_beside(const char *library, const char *const *names, char *path, size_t size) {
	int folder = basename(library) - library;
	for (; folder > 0 && *names; names++) {
		snprintf(path, size, "%.*s%s", folder, library, *names);
		if (access(path, F_OK) == 0)
			return true;
	}
	return false;
}

static const char *const sdk_names[] = {"librocprofiler-sdk.so.1", "librocprofiler-sdk.so.0", "librocprofiler-sdk.so",
                                        NULL};

// load_sdk takes the machine's SDK only for a process that has none of its own, not for one whose own fails
// to load. The caller is an address in rocprofiler-register. If it returns NULL, it leaves the reason.
static void *load_sdk(const void *caller, char *reason, size_t size) {
	void *sdk = gpuprof_rocprof_loaded("librocprofiler-sdk.so", 0);
	if (sdk)
		return sdk;
	Dl_info found;
	const char *library = dladdr(caller, &found) ? found.dli_fname : "rocprofiler-register";
	char own[PATH_MAX];
	bool has_own = gpuprof_rocprof_find_beside(library, sdk_names, own, sizeof own);
	const char *path = has_own ? own : secure_getenv("GPUPROF_ROCPROFILER_FALLBACK");
	if (!path || !*path) {
		snprintf(reason, size, "there is none beside %s, and the machine has none", library);
		return NULL;
	}
	sdk = dlopen(path, RTLD_LAZY | RTLD_GLOBAL); // as rocprofiler-register would
	if (!sdk)
		snprintf(reason, size, "%s", dlerror());
	return sdk;
}

typedef int set_api_table(const char *name, uint64_t version, uint64_t instance, void **tables, uint64_t count);

static set_api_table *_Atomic sdk_entry;
static _Atomic bool failed;

// This takes no lock, as its caller may hold the dynamic loader's. Threads that race find the same SDK.
static void find_entry(const void *caller) {
	char reason[1024] = "the library of that name has no rocprofiler_set_api_table";
	void *sdk = load_sdk(caller, reason, sizeof reason);
	set_api_table *entry = sdk ? dlsym(sdk, "rocprofiler_set_api_table") : NULL;
	if (entry) {
		sdk_entry = entry;
		return;
	}
	bool first = !atomic_exchange(&failed, true);
	if (first)
		gpuprof_rocprof_report_no_sdk(reason);
}

// This is called as each runtime starts. Without an SDK the runtime goes on untraced.
GPUPROF_EXPORT int gpuprof_rocprof_set_api_table(const void *caller, const char *name, uint64_t version,
                                                 uint64_t instance, void **tables, uint64_t count) {
	if (!sdk_entry && !failed)
		find_entry(caller);
	set_api_table *entry = sdk_entry;
	return entry ? entry(name, version, instance, tables, count) : 0;
}
