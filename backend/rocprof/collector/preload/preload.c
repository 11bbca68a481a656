// The library that gpuprof preloads into every process. rocprofiler-register takes it for the SDK, and it
// passes those calls on to the agent, which finds the process's own SDK.
//
// The agent itself must not be preloaded. An SDK that sees a tool among the global symbols reads the whole
// file of every loaded library in search of more, and starts any that it finds. This library also has no
// constructor and names no release of libc, so a process that never starts ROCm runs none of its code.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

typedef int pass_on(const void *caller, const char *name, uint64_t version, uint64_t instance, void **tables,
                    uint64_t count);

// find_agent loads the agent, which lies beside this library. If it returns NULL, dlerror has the reason.
static pass_on *find_agent(void) {
	Dl_info self;
	if (!dladdr((void *)find_agent, &self))
		return NULL;
	char path[4096];
	const char *slash = strrchr(self.dli_fname, '/');
	int folder = slash ? slash + 1 - self.dli_fname : 0;
	snprintf(path, sizeof path, "%.*slibgpuprof-agent.so", folder, self.dli_fname);
	void *agent = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
	return agent ? dlsym(agent, "gpuprof_rocprof_set_api_table") : NULL;
}

// rocprofiler-register calls this as each runtime starts. Without the agent the runtime goes on untraced.
int rocprofiler_set_api_table(const char *name, uint64_t version, uint64_t instance, void **tables, uint64_t count) {
	pass_on *entry = find_agent();
	if (entry)
		return entry(__builtin_return_address(0), name, version, instance, tables, count);
	dprintf(2, "gpuprof: this process's %s is not recorded: %s\n", name, dlerror() ?: "the agent was not found");
	return 0;
}
