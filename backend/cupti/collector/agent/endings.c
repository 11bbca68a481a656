//go:build ignore

// Hearing that the program is about to end without running its exit handlers, so that CUPTI can be flushed
// then, and not after each of the program's waits.
// For that, the few functions of the C library that end a process are diverted.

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
#include <unistd.h>

#include "endings.h"
#include "../imports.h"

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

static const struct diversion endings[] = {
#define X(type, name, ...) {#name, name, our_##name},
    ENDINGS(X){0},
#undef X
};

// Go ends a process by a system call of its own. Its linker leaves a note whose name is "Go".
static bool has_go_note(const struct dl_phdr_info *o) {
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
	bool is_agent = gpuprof_object_has(o, announce);
	if (!scan->is_outdated && !is_agent)
		scan->all = !has_go_note(o) && gpuprof_divert_imports(o, endings);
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
