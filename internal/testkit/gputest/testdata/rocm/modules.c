// Code objects and their kernels. An image is IMAGE_MAGIC and then the source, or
// else a real code object.

#include "rocm.h"

#include <elf.h>

enum { MAX_KERNELS = 16, LOAD = 1, SYMBOL = 2, IN_MEMORY = 2, KERNEL_BYTES = 256 };

// Only the contexts that were told of a module's loading are told of its unloading, and
// they do even if they have stopped.
struct module {
	uint64_t id;
	int gpu, count;
	char *image;
	size_t size;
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
	SET(p, 80, uint64_t, m->size);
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

static void add_kernel(struct module *m, const char *name, uint64_t entry) {
	static _Atomic uint64_t last_kernel;
	if (m->count == MAX_KERNELS)
		return;
	m->symbol_events[m->count] = m->event;
	struct kernel *k = &m->kernels[m->count++];
	*k = (struct kernel){.id = traced(RUNTIME_HSA) ? ++last_kernel : 0, .module = m->id, .entry = entry};
	snprintf(k->name, sizeof k->name, "%.*s", (int)strcspn(name, "("), name);
}

static void add_source_kernels(struct module *m) {
	static const char marker[] = "__global__ void ";
	for (const char *found = strstr(m->image, marker); found; found = strstr(found + 1, marker))
		add_kernel(m, found + strlen(marker), 0x1000 + m->count * KERNEL_BYTES);
}

// Any function that a code object exports passes for a kernel.
static void add_compiled_kernels(struct module *m) {
	const Elf64_Ehdr *header = (const void *)m->image;
	const Elf64_Shdr *sections = (const void *)(m->image + header->e_shoff);
	for (const Elf64_Shdr *s = sections; s < sections + header->e_shnum; s++) {
		const Elf64_Sym *symbols = (const void *)(m->image + s->sh_offset);
		for (size_t i = 0; s->sh_type == SHT_DYNSYM && i < s->sh_size / sizeof *symbols; i++)
			if (ELF64_ST_TYPE(symbols[i].st_info) == STT_FUNC)
				add_kernel(m, m->image + sections[s->sh_link].sh_offset + symbols[i].st_name, symbols[i].st_value);
	}
}

// A code object ends with its table of sections.
static size_t compiled_size(const char *image) {
	Elf64_Ehdr header;
	memcpy(&header, image, sizeof header);
	return header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr);
}

// load_module returns NULL for a bad image. A kernel that is loaded while the SDK
// does not trace HSA is dispatched with the id zero.
struct module *load_module(const char *image, int gpu) {
	static _Atomic uint64_t last_module;
	bool compiled = image && !strncmp(image, ELFMAG "\2\1", SELFMAG + 2);
	if (!compiled && (!image || strncmp(image, IMAGE_MAGIC, strlen(IMAGE_MAGIC))))
		return NULL;
	size_t size = compiled ? compiled_size(image) : strlen(image) + 1;
	ENTER(hsa_executable_freeze, 0);
	struct module *m = malloc(sizeof *m);
	*m = (struct module){.id = ++last_module, .gpu = gpu, .image = memcpy(malloc(size), image, size), .size = size};
	snprintf(m->uri, sizeof m->uri, "memory://%d#offset=%p&size=%zu", getpid(), (void *)m->image, size);
	begin_event(&m->event, KIND_CODE_OBJECT, ANY_OPERATION);
	(compiled ? add_compiled_kernels : add_source_kernels)(m);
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
	explicit_bzero(m->image, m->size);
	free(m->image);
	free(m);
	leave(&call, 0);
}
