#include "host.h"

#include <dlfcn.h>
#include <time.h>

const char *text;
long number;
char **rest;

uint64_t now(void) {
	struct timespec t;
	clock_gettime(CLOCK_BOOTTIME, &t);
	return t.tv_sec * 1000000000ull + t.tv_nsec;
}

void fail(const char *what, long code) {
	fprintf(stderr, "host failed in process %d: %s: %ld\n", getpid(), what, code);
	_exit(99);
}

void *open_library(const char *name) {
	void *library = dlopen(name, RTLD_NOW);
	if (!library)
		fail(dlerror(), 0);
	return library;
}

void *symbol(void *library, const char *name) {
	void *address = dlsym(library, name);
	if (!address)
		fail(dlerror(), 0);
	return address;
}

static const struct step *find(const char *name, size_t length) {
	const struct step *tables[] = {cuda_steps, tool_steps, process_steps, signal_steps, NULL};
	for (const struct step **table = tables; *table; table++)
		for (const struct step *step = *table; step->name; step++)
			if (strlen(step->name) == length && !strncmp(step->name, name, length))
				return step;
	fail(name, 0);
}

int main(int argc, char **argv) {
	(void)argc;
	setvbuf(stdout, NULL, _IOLBF, 0);
	for (rest = argv + 1; *rest;) {
		const char *word = *rest++, *equals = strchrnul(word, '=');
		text = equals + (*equals != 0);
		number = atol(text);
		find(word, equals - word)->take();
	}
	return 0;
}
