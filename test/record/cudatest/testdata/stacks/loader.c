// Its arguments are steps: a library to load in place of the last, "rm PATH", "mv FROM TO", "cd FOLDER",
// "call FUNCTION BLOCKS", or "python CODE", for a library that is Python.

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "gpu.h"

static void *library;

static void check(int failed, const char *step) {
	if (failed) {
		fprintf(stderr, "host failed: %s\n", step);
		exit(99);
	}
}

static int run_python(const char *code) {
	((void (*)(void))dlsym(library, "Py_Initialize"))();
	int failed = ((int (*)(const char *))dlsym(library, "PyRun_SimpleString"))(code);
	return failed || ((int (*)(void))dlsym(library, "Py_FinalizeEx"))();
}

// take returns how many words the step has.
static int take(char **words) {
	if (!strcmp(*words, "rm")) {
		check(unlink(words[1]), *words);
		return 2;
	}
	if (!strcmp(*words, "mv")) {
		check(rename(words[1], words[2]), *words);
		return 3;
	}
	if (!strcmp(*words, "cd")) {
		check(chdir(words[1]), *words);
		return 2;
	}
	if (!strcmp(*words, "call")) {
		((void (*)(unsigned))dlsym(library, words[1]))(atoi(words[2]));
		return 3;
	}
	if (!strcmp(*words, "python")) {
		check(run_python(words[1]), *words);
		return 2;
	}
	check(library && dlclose(library), "dlclose");
	library = dlopen(*words, RTLD_NOW | RTLD_GLOBAL);
	check(!library, *words);
	return 1;
}

int main(int count, char **words) {
	gpu_launch(100);
	for (int i = 1; i < count;)
		i += take(words + i);
	gpu_launch(100);
	return 0;
}
