// NVTX, as a program has it. It looks for a tool at its first call, and never
// again; a call whose slot the tool left empty does nothing.

#include "double.h"

#include <dlfcn.h>

#include "nvtx.h"

enum { NO_TOOL = -2 };

static nvtx_function core[MODULE_SLOTS], core2[MODULE_SLOTS];

static int get_module_function_table(int module, nvtx_function ***table, unsigned *size) {
	static nvtx_function *tables[2][MODULE_SLOTS + 1];
	if (module != MODULE_CORE && module != MODULE_CORE2)
		return 0;
	nvtx_function **addresses = tables[module == MODULE_CORE2];
	for (int i = 1; i < MODULE_SLOTS; i++)
		addresses[i] = module == MODULE_CORE ? &core[i] : &core2[i];
	if (table)
		*table = addresses;
	if (size)
		*size = MODULE_SLOTS;
	return 1;
}

static const void *get_export_table(uint32_t id) {
	static const struct nvtx_callbacks callbacks = {sizeof callbacks, get_module_function_table};
	return id == EXPORT_CALLBACKS ? &callbacks : NULL;
}

static void find_tool(void) {
	const char *path = getenv("NVTX_INJECTION64_PATH");
	void *tool = path ? dlopen(path, RTLD_LAZY) : NULL;
	if (!tool)
		return;
	int (*inject)(export_getter *) = dlsym(tool, "InitializeInjectionNvtx2");
	if (inject && inject(get_export_table))
		return;
	memset(core, 0, sizeof core);
	memset(core2, 0, sizeof core2);
	dlclose(tool);
}

static nvtx_function slot(nvtx_function *module, int id) {
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, find_tool);
	return module[id];
}

#define FORWARD(self, module, id, otherwise, ...)  \
	typeof(&self) tool = (void *)slot(module, id); \
	return tool ? tool(__VA_ARGS__) : otherwise

void nvtxMarkA(const char *text) { FORWARD(nvtxMarkA, core, MARK_A, (void)0, text); }
int nvtxRangePushA(const char *text) { FORWARD(nvtxRangePushA, core, RANGE_PUSH_A, NO_TOOL, text); }
int nvtxRangePushEx(const struct attributes *a) { FORWARD(nvtxRangePushEx, core, RANGE_PUSH_EX, NO_TOOL, a); }
int nvtxRangePop(void) { FORWARD(nvtxRangePop, core, RANGE_POP, NO_TOOL); }
void *nvtxDomainCreateA(const char *name) { FORWARD(nvtxDomainCreateA, core2, DOMAIN_CREATE_A, NULL, name); }
int nvtxDomainRangePop(void *domain) { FORWARD(nvtxDomainRangePop, core2, DOMAIN_RANGE_POP, NO_TOOL, domain); }

int nvtxDomainRangePushEx(void *domain, const struct attributes *a) {
	FORWARD(nvtxDomainRangePushEx, core2, DOMAIN_RANGE_PUSH_EX, NO_TOOL, domain, a);
}

const char *nvtxDomainRegisterStringA(void *domain, const char *text) {
	FORWARD(nvtxDomainRegisterStringA, core2, DOMAIN_REGISTER_STRING_A, NULL, domain, text);
}
