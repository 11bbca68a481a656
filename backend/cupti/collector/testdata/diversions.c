// With -DLIBRARY, a library that calls getpid. Otherwise a program that diverts that call, and prints the results.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <unistd.h>

#ifdef LIBRARY

int ask(void) { return getpid(); }

#else

#include "imports.h"

int ask(void);

static int searches;

int dl_iterate_phdr(int (*visit)(struct dl_phdr_info *, size_t, void *), void *data) {
	__typeof__(dl_iterate_phdr) *search = dlsym(RTLD_NEXT, "dl_iterate_phdr");
	searches++;
	return search(visit, data);
}

static int profiler(void) { return -1; }
static int other_tool(void) { return -2; }

static void show(const char *moment) { printf("%s: %d\n", moment, ask() == getpid() ? 0 : ask()); }

int main(void) {
	struct brief_diversion ours = {"getpid", profiler, NULL}, others = {"getpid", other_tool, NULL};
	show("at first");
	gpuprof_begin_diversion(ask, &ours);
	show("diverted");
	gpuprof_begin_diversion(ask, &ours); // as a child does that was forked during a diversion
	gpuprof_end_diversion(ask, &ours);
	show("restored");

	gpuprof_begin_diversion(ask, &others);
	gpuprof_begin_diversion(ask, &ours);
	gpuprof_end_diversion(ask, &ours);
	show("under another tool");

	gpuprof_end_diversion(ask, &others);
	gpuprof_begin_diversion(ask, &ours);
	gpuprof_end_diversion(ask, &ours);
	show("after that tool");
	printf("searches: %d\n", searches);
}

#endif
