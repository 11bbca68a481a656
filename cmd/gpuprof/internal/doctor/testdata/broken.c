// A vendor's library that misbehaves in its first call, as BROKEN says.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int misbehave(void) {
	const char *how = getenv("BROKEN");
	puts("\033[2Jlast words");
	fflush(stdout);
	if (!strcmp(how, "crash"))
		return *(volatile int *)0;
	if (!strcmp(how, "abort"))
		abort();
	if (!strcmp(how, "exit"))
		exit(0);
	// It hangs, and so does a process of its own, which holds the same descriptors.
	pid_t child = fork();
	if (child > 0)
		dprintf(STDOUT_FILENO, "forked %d\n", child);
	for (;;)
		pause();
}

int cuptiGetVersion(void) { return misbehave(); }
int rocprofiler_get_version(void) { return misbehave(); }
