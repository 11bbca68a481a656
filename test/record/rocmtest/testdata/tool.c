// Another tool of rocprofiler-sdk's, which only says that it was found.

#include <stdio.h>

void *rocprofiler_configure(void) {
	fputs("another tool\n", stderr);
	return NULL;
}
