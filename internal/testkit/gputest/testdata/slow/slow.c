// A library whose loading lasts until the named pipe in SLOW_PIPE has been opened and closed.

#include <stdio.h>
#include <stdlib.h>

__attribute__((constructor)) static void load(void) {
	FILE *pipe = fopen(getenv("SLOW_PIPE"), "r");
	fgetc(pipe);
	fclose(pipe);
}
