//go:build cupti && linux && cgo

// Evidence of work that has no records: kernels and graphs that the GPU launches, and
// graphs whose records went to another profiler.

#define _GNU_SOURCE
#include <elf.h>

#include "activity.h"
#include "calls.h"
#include "inspect.h"

// A bit for each observation that holds for the rest of the process's life.
static _Atomic uint32_t lasting;

static void note_lasting(enum observation observation) {
	if (!(atomic_fetch_or(&lasting, 1u << observation) & 1u << observation))
		gpuprof_cupti_put_observation(c->state, observation);
}

void gpuprof_cupti_put_lasting_observations(uint32_t state) {
	for (uint32_t left = lasting; left; left &= left - 1)
		gpuprof_cupti_put_observation(state, __builtin_ctz(left));
}

static bool is_within(const Elf64_Shdr *s, size_t size) {
	return s->sh_offset <= size && s->sh_size <= size - s->sh_offset;
}

// Code that launches child kernels calls __cudaCDP2LaunchDeviceV2, or an older form of that.
static bool names_a_launch(const char *names, size_t size) {
	static const char current[] = "__cudaCDP2LaunchDevice", older[] = "cudaLaunchDevice";
	return memmem(names, size, current, sizeof current - 1) || memmem(names, size, older, sizeof older - 1);
}

static bool has_managed_variable(const char *symbols, size_t size) {
	enum { IS_MANAGED = 4 };
	for (Elf64_Sym s; size >= sizeof s; symbols += sizeof s, size -= sizeof s) {
		memcpy(&s, symbols, sizeof s);
		if (ELF64_ST_TYPE(s.st_info) == STT_OBJECT && s.st_other & IS_MANAGED)
			return true;
	}
	return false;
}

// This reads only a cubin's tables of symbols and names, as its code can be large.
void gpuprof_cupti_inspect_module(const void *data) {
	const void *module = FIELD(void *, data, CUpti_ResourceData_resourceDescriptor);
	const char *cubin = FIELD(char *, module, CUpti_ModuleResourceData_pCubin);
	size_t size = FIELD(size_t, module, CUpti_ModuleResourceData_cubinSize);
	Elf64_Ehdr file;
	if (!cubin || size < sizeof file || memcmp(cubin, ELFMAG, SELFMAG))
		return;
	memcpy(&file, cubin, sizeof file);
	if (file.e_shoff > size || file.e_shnum > (size - file.e_shoff) / sizeof(Elf64_Shdr))
		return;
	for (size_t i = 0; i < file.e_shnum; i++) {
		Elf64_Shdr s;
		memcpy(&s, cubin + file.e_shoff + i * sizeof s, sizeof s);
		if (s.sh_type == SHT_STRTAB && is_within(&s, size) && names_a_launch(cubin + s.sh_offset, s.sh_size))
			note_lasting(SAW_CHILD_KERNELS);
		if (s.sh_type == SHT_SYMTAB && is_within(&s, size) && has_managed_variable(cubin + s.sh_offset, s.sh_size))
			gpuprof_cupti_note_unified_memory();
	}
}

// has_variable takes the driver's two functions for one of its two kinds of kernel handle.
static bool has_variable(void *kernel, typeof(c->cuFuncGetModule) get_owner,
                         typeof(c->cuModuleGetGlobal_v2) get_variable, const char *variable) {
	void *owner;
	return get_owner && get_variable && !get_owner(&owner, kernel) &&
	       !get_variable(&(uint64_t){0}, &(size_t){0}, owner, variable);
}

// This is for a module that was loaded while the callbacks were off. If it has this variable, it has the runtime
// with which kernels launch work.
void gpuprof_cupti_inspect_kernel(void *kernel) {
	static const char variable[] = "__CNPRT_VERSION_NUMBER__";
	if (c->sees_all_modules || lasting & 1u << SAW_CHILD_KERNELS)
		return;
	mute(true);
	bool can_launch = has_variable(kernel, c->cuFuncGetModule, c->cuModuleGetGlobal_v2, variable) ||
	                  has_variable(kernel, c->cuKernelGetLibrary, c->cuLibraryGetGlobal, variable);
	mute(false);
	if (can_launch)
		note_lasting(SAW_CHILD_KERNELS);
}

void gpuprof_cupti_inspect_instantiation(uint64_t flags) {
	enum { DEVICE_LAUNCH = 4 }; // from cuda.h
	if (flags & DEVICE_LAUNCH)
		note_lasting(SAW_DEVICE_GRAPHS);
}

// Beside whole graphs, CUPTI also times those that kernels launch, if it is asked before CUDA has
// started. Where this fails, the decoder finds none, and tells of the loss.
void gpuprof_cupti_ask_for_device_graphs(void) {
	uint32_t (*enable)(uint8_t) = dlsym(c->library, "cuptiActivityEnableDeviceGraph");
	if (c->initializing && enable)
		enable(1);
}

// A graph's launch that no record follows was of an empty graph, or else another client has
// CUPTI's buffers. To tell which, CUPTI is made to give a record. An exiting process cannot
// do that, but the agent has seen every node.
void gpuprof_cupti_check_graphs(bool exiting) {
	if (!c->graph_unreported || c->short_records) // with those, no other client can take the buffers
		return;
	if (!exiting) {
		gpuprof_cupti_force_record();
		gpuprof_cupti_flush(0);
	}
	if (c->graph_unreported && (!exiting || c->has_nodes))
		gpuprof_cupti_put_observation(c->state, SAW_UNREPORTED_GRAPHS);
}
