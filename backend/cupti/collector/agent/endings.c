//go:build ignore

// Hearing that the program is about to end without running its exit handlers, so that CUPTI can be flushed
// then, and not after each of the program's waits.
//
// Each loaded object calls the C library through a table of addresses. This puts a function of ours there
// for each of the few that end a process. No code is changed.

#define _GNU_SOURCE
#include <assert.h>
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "endings.h"

static void (*callback)(void);
static pid_t owner; // a child of vfork shares our memory

// This may run in a signal handler.
static void announce(void) {
	if (getpid() != owner)
		return;
	int error = errno, cancel_state;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	callback();
	pthread_setcancelstate(cancel_state, NULL);
	errno = error;
}

// Each line has a function's type, name and parameters, and when a call of it can end this process.
#define ENDINGS(X)                                                                                                   \
	X(void, _exit, (int status), (status), true)                                                                     \
	X(void, _Exit, (int status), (status), true)                                                                     \
	X(void, quick_exit, (int status), (status), true)                                                                \
	X(void, abort, (void), (), true)                                                                                 \
	X(void, __assert_fail, (const char *text, const char *file, unsigned line, const char *function),                \
	  (text, file, line, function), true)                                                                            \
	X(int, raise, (int signal), (signal), signal)                                                                    \
	X(int, kill, (pid_t process, int signal), (process, signal), signal && (process <= 0 || process == owner))       \
	X(int, execv, (const char *path, char *const *arguments), (path, arguments), true)                               \
	X(int, execvp, (const char *path, char *const *arguments), (path, arguments), true)                              \
	X(int, execve, (const char *path, char *const *arguments, char *const *variables), (path, arguments, variables), \
	  true)

#define X(type, name, parameters, arguments, can_end) \
	type name parameters;                             \
	static type our_##name parameters {               \
		if (can_end)                                  \
			announce();                               \
		return name arguments;                        \
	}
ENDINGS(X)
#undef X

static const struct ending {
	const char *name;
	void *theirs, *ours;
} endings[] = {
#define X(type, name, ...) {#name, name, our_##name},
    ENDINGS(X){0},
#undef X
};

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
	__atomic_store_n((void **)slot, address, __ATOMIC_RELAXED);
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

// divert goes through one of an object's two lists of relocations, and reports whether it diverted every ending.
static bool divert(object *o, int64_t list_tag, int64_t size_tag) {
	const ElfW(Sym) *symbols = dynamic_address(o, DT_SYMTAB);
	const char *names = dynamic_address(o, DT_STRTAB);
	const ElfW(Rela) *list = dynamic_address(o, list_tag), *end = list + dynamic_value(o, size_tag) / sizeof *list;
	// The relocations that have no symbol come first, and there can be millions.
	if (list_tag == DT_RELA)
		list += dynamic_value(o, DT_RELACOUNT);
	bool all = true;
	for (const ElfW(Rela) *r = list; r < end; r++) {
		if (ELF64_R_TYPE(r->r_info) != CALL_SLOT && ELF64_R_TYPE(r->r_info) != ADDRESS_SLOT)
			continue;
		const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(r->r_info)];
		if (symbol->st_shndx != SHN_UNDEF)
			continue;
		for (const struct ending *e = endings; e->name; e++) {
			if (names[symbol->st_name] != e->name[0] || strcmp(names + symbol->st_name, e->name))
				continue;
			// A program that is not position-independent can lend a function the address of its own stub for it.
			bool would_loop = segment_at(o, PT_LOAD, (uintptr_t)e->theirs);
			all = !would_loop && write_slot(o, o->dlpi_addr + r->r_offset, e->ours) && all;
		}
	}
	return all;
}

// Go ends a process by a system call of its own. Its linker leaves a note whose name is "Go".
static bool has_go_note(object *o) {
	for (const ElfW(Phdr) *s = o->dlpi_phdr; s < o->dlpi_phdr + o->dlpi_phnum; s++) {
		const char *notes = (const char *)(o->dlpi_addr + s->p_vaddr);
		if (s->p_type == PT_NOTE && memmem(notes, s->p_memsz, "\4\0\0\0Go\0\0", 8))
			return true;
	}
	return false;
}

struct scan {
	uint64_t loads; // how many objects had ever been loaded when it began
	bool is_outdated, all;
};

static int count_loads(struct dl_phdr_info *o, size_t size, void *scan) {
	((struct scan *)scan)->loads = o->dlpi_adds;
	return 1;
}

static int visit(struct dl_phdr_info *o, size_t size, void *argument) {
	struct scan *scan = argument;
	scan->is_outdated = o->dlpi_adds != scan->loads;
	bool is_agent = segment_at(o, PT_LOAD, (uintptr_t)announce);
	if (!scan->is_outdated && !is_agent)
		scan->all = !has_go_note(o) && divert(o, DT_JMPREL, DT_PLTRELSZ) && divert(o, DT_RELA, DT_RELASZ);
	return scan->is_outdated || !scan->all;
}

bool gpuprof_hear_endings(void (*before_ending)(void)) {
	enum { TRIES = 5 };
	callback = before_ending;
	owner = getpid();
	for (int try = 0; try < TRIES; try++) {
		struct scan scan = {.all = true};
		dl_iterate_phdr(count_loads, &scan);
		// An object is listed before the loader has filled its table, but dlsym waits for any thread's dlopen.
		// The symbol is in every Go program that uses cgo, with a note or without.
		if (dlsym(RTLD_DEFAULT, "_cgo_topofstack"))
			return false;
		dl_iterate_phdr(visit, &scan);
		if (!scan.is_outdated)
			return scan.all;
	}
	return false;
}
