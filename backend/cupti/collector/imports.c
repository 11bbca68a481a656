//go:build cupti && linux && cgo

// Each loaded object calls other libraries through a table of addresses. This puts functions of ours
// there. No code is changed.

#define _GNU_SOURCE
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "imports.h"

#if defined(__x86_64__)
enum { CALL_SLOT = R_X86_64_JUMP_SLOT, ADDRESS_SLOT = R_X86_64_GLOB_DAT };
#else
enum { CALL_SLOT = R_AARCH64_JUMP_SLOT, ADDRESS_SLOT = R_AARCH64_GLOB_DAT };
#endif

typedef const struct dl_phdr_info object;

// segment_at returns the object's segment of a type that has an address, or NULL.
static const ElfW(Phdr) * segment_at(object *o, uint32_t type, uintptr_t address) {
	for (const ElfW(Phdr) *s = o->dlpi_phdr; s < o->dlpi_phdr + o->dlpi_phnum; s++)
		if (s->p_type == type && address - (o->dlpi_addr + s->p_vaddr) < s->p_memsz)
			return s;
	return NULL;
}

// The loader makes the whole pages of one segment read-only once it has filled them.
static bool write_slot(object *o, uintptr_t slot, void *address) {
	uintptr_t page_size = getpagesize(), page = slot & -page_size;
	const ElfW(Phdr) *loaded = segment_at(o, PT_LOAD, slot);
	bool is_protected = segment_at(o, PT_GNU_RELRO, page + page_size - 1);
	if (!loaded || !(loaded->p_flags & PF_W))
		return false;
	if (is_protected && mprotect((void *)page, page_size, PROT_READ | PROT_WRITE))
		return false;
	__atomic_store_n((void **)slot, address, __ATOMIC_RELEASE);
	if (is_protected)
		mprotect((void *)page, page_size, PROT_READ);
	return true;
}

// dynamic_value returns zero for a tag that the object lacks.
static uintptr_t dynamic_value(object *o, int64_t tag) {
	for (const ElfW(Phdr) *s = o->dlpi_phdr; s < o->dlpi_phdr + o->dlpi_phnum; s++) {
		if (s->p_type != PT_DYNAMIC)
			continue;
		for (const ElfW(Dyn) *d = (const void *)(o->dlpi_addr + s->p_vaddr); d->d_tag != DT_NULL; d++)
			if (d->d_tag == tag)
				return d->d_un.d_val;
	}
	return 0;
}

// Some loaders have added the object's base to the address, and some have not.
static const void *dynamic_address(object *o, int64_t tag) {
	uintptr_t address = dynamic_value(o, tag);
	return (const void *)(segment_at(o, PT_LOAD, address) ? address : o->dlpi_addr + address);
}

// A search goes through the slots of the functions that an object imports.
struct search {
	object *object;
	const ElfW(Sym) * symbols;
	const char *names;
	const ElfW(Rela) * next, *end;
	// These are of the slot that was found last.
	const char *name;
	uintptr_t slot;
};

// An object has two lists of relocations.
enum list { CALLS, ADDRESSES };

static struct search begin_search(object *o, enum list list) {
	struct search s = {o, .symbols = dynamic_address(o, DT_SYMTAB), .names = dynamic_address(o, DT_STRTAB)};
	s.next = dynamic_address(o, list == CALLS ? DT_JMPREL : DT_RELA);
	s.end = s.next + dynamic_value(o, list == CALLS ? DT_PLTRELSZ : DT_RELASZ) / sizeof *s.next;
	// The relocations that have no symbol come first, and there can be millions.
	if (list == ADDRESSES)
		s.next += dynamic_value(o, DT_RELACOUNT);
	return s;
}

static bool find_next(struct search *s) {
	while (s->next < s->end) {
		const ElfW(Rela) *r = s->next++;
		if (ELF64_R_TYPE(r->r_info) != CALL_SLOT && ELF64_R_TYPE(r->r_info) != ADDRESS_SLOT)
			continue;
		const ElfW(Sym) *symbol = &s->symbols[ELF64_R_SYM(r->r_info)];
		if (symbol->st_shndx != SHN_UNDEF)
			continue;
		s->name = s->names + symbol->st_name;
		s->slot = s->object->dlpi_addr + r->r_offset;
		return true;
	}
	return false;
}

static bool is_named(const struct search *s, const char *name) {
	return s->name[0] == name[0] && !strcmp(s->name, name);
}

static bool divert(object *o, enum list list, const struct diversion *diversions) {
	bool all = true;
	for (struct search s = begin_search(o, list); find_next(&s);) {
		for (const struct diversion *d = diversions; d->name; d++) {
			if (!is_named(&s, d->name))
				continue;
			// A program that is not position-independent can lend a function the address of its own stub for it.
			bool would_loop = gpuprof_object_has(o, d->theirs);
			all = !would_loop && write_slot(o, s.slot, d->ours) && all;
		}
	}
	return all;
}

bool gpuprof_object_has(object *o, const void *address) { return segment_at(o, PT_LOAD, (uintptr_t)address); }

bool gpuprof_divert_imports(object *o, const struct diversion *diversions) {
	return divert(o, CALLS, diversions) && divert(o, ADDRESSES, diversions);
}

void *gpuprof_bound_import(object *o, const char *name) {
	for (enum list list = CALLS; list <= ADDRESSES; list++) {
		for (struct search s = begin_search(o, list); find_next(&s);) {
			if (!is_named(&s, name))
				continue;
			void *function = __atomic_load_n((void **)s.slot, __ATOMIC_RELAXED);
			// Until its first call, a slot may point to a stub that asks the loader.
			return gpuprof_object_has(o, function) ? NULL : function;
		}
	}
	return NULL;
}

// The loader's list is searched only once. A child that is forked during a search inherits its lock, and
// then hangs in dlopen.
static struct dl_phdr_info last_found;

static int keep_if_it_has(struct dl_phdr_info *o, size_t size, void *address) {
	if (!gpuprof_object_has(o, address))
		return 0;
	last_found =
	    (struct dl_phdr_info){.dlpi_addr = o->dlpi_addr, .dlpi_phdr = o->dlpi_phdr, .dlpi_phnum = o->dlpi_phnum};
	return 1;
}

object *gpuprof_object_at(const void *address) {
	bool is_found = gpuprof_object_has(&last_found, address) || dl_iterate_phdr(keep_if_it_has, (void *)address);
	return is_found ? &last_found : NULL;
}

static void set_import(object *o, const struct brief_diversion *d, void *function) {
	if (o && d->theirs)
		gpuprof_divert_imports(o, (struct diversion[]){{d->name, d->theirs, function}, {0}});
}

void gpuprof_begin_diversion(const void *library, struct brief_diversion *d) {
	object *o = gpuprof_object_at(library);
	void *bound = o ? gpuprof_bound_import(o, d->name) : NULL;
	if (bound && bound != d->ours) // a child inherits ours if it is forked during a diversion
		d->theirs = bound;
	set_import(o, d, d->ours);
}

void gpuprof_end_diversion(const void *library, struct brief_diversion *d) {
	set_import(gpuprof_object_at(library), d, d->theirs);
}
