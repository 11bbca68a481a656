// Code objects and their kernels. An image is IMAGE_MAGIC and then the source.

#include "rocm.h"

enum { MAX_KERNELS = 16, LOAD = 1, SYMBOL = 2, IN_MEMORY = 2, KERNEL_BYTES = 256 };

// Only the contexts that heard of a module's loading hear of its unloading, and
// they do even if they have stopped.
struct module {
	uint64_t id;
	int gpu, count;
	char *image;
	char uri[96];
	struct kernel kernels[MAX_KERNELS];
	struct event event, symbol_events[MAX_KERNELS];
};

static uint64_t load_address(const struct module *m) { return UINT64_C(0x7e0000000000) + (m->id << 16); }

static void report_module(struct module *m, enum phase phase) {
	struct payload p;
	begin_payload(&p, 88);
	SET(p, 8, uint64_t, m->id);
	SET(p, 16, uint64_t, GPU_AGENT(m->gpu));
	SET(p, 24, uint64_t, 0xa6e000 + m->gpu); // HSA's own handle
	SET(p, 32, const char *, m->uri);
	SET(p, 40, uint64_t, load_address(m));
	SET(p, 48, uint64_t, 0x4000);
	SET(p, 56, int64_t, load_address(m));
	SET(p, 64, uint32_t, IN_MEMORY);
	SET(p, 72, const char *, m->image);
	SET(p, 80, uint64_t, strlen(m->image) + 1);
	m->event.thread = thread_id();
	call_back(&m->event, LOAD, phase, &p);

	for (int i = 0; i < m->count; i++) {
		char symbol[sizeof m->kernels[i].name + 3];
		snprintf(symbol, sizeof symbol, "%s.kd", m->kernels[i].name);
		uint64_t descriptor = load_address(m) + i * KERNEL_BYTES;
		begin_payload(&p, 88);
		SET(p, 8, uint64_t, m->kernels[i].id);
		SET(p, 16, uint64_t, m->id);
		SET(p, 24, const char *, symbol);
		SET(p, 32, uint64_t, descriptor);
		SET(p, 40, uint32_t, 8);  // bytes of arguments
		SET(p, 44, uint32_t, 16); // their alignment
		SET(p, 56, uint32_t, 16); // scalar registers
		SET(p, 60, uint32_t, 8);  // vector registers
		SET(p, 72, int64_t, 0x1000);
		SET(p, 80, uint64_t, descriptor + 0x1000);
		m->symbol_events[i].thread = thread_id();
		call_back(&m->symbol_events[i], SYMBOL, phase, &p);
	}
}

// load_module returns NULL for a bad image. A kernel that is loaded while the SDK
// does not trace HSA is dispatched with the id zero.
struct module *load_module(const char *image, int gpu) {
	static _Atomic uint64_t last_module, last_kernel;
	static const char marker[] = "__global__ void ";
	if (!image || strncmp(image, IMAGE_MAGIC, strlen(IMAGE_MAGIC)))
		return NULL;
	ENTER(hsa_executable_freeze, 0);
	struct module *m = malloc(sizeof *m);
	*m = (struct module){.id = ++last_module, .gpu = gpu, .image = strdup(image)};
	snprintf(m->uri, sizeof m->uri, "memory://%d#offset=%p&size=%zu", getpid(), (void *)m->image, strlen(image) + 1);
	hear(&m->event, KIND_CODE_OBJECT, ANY_OPERATION);
	for (const char *name = image; m->count < MAX_KERNELS && (name = strstr(name, marker)); m->count++) {
		struct kernel *k = &m->kernels[m->count];
		name += strlen(marker);
		snprintf(k->name, sizeof k->name, "%.*s", (int)strcspn(name, "("), name);
		k->id = traced(RUNTIME_HSA) ? ++last_kernel : 0;
		m->symbol_events[m->count] = m->event;
	}
	report_module(m, PHASE_ENTER);
	leave(&call, 0);
	return m;
}

const struct kernel *find_kernel(const struct module *m, const char *name) {
	for (int i = 0; i < m->count; i++)
		if (!strcmp(m->kernels[i].name, name))
			return &m->kernels[i];
	return NULL;
}

void unload_module(struct module *m) {
	ENTER(hsa_executable_destroy, m->id);
	report_module(m, PHASE_EXIT);
	free(m->image);
	free(m);
	leave(&call, 0);
}
