// A program whose arguments are the steps that it takes, such as
//
//	host init increment=100 sync count _exit=0
//
// It reaches the driver through dlopen, so it runs on the real one and on the
// double alike. A step that fails ends it with status 99.

#define _GNU_SOURCE
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// A table of steps ends with one that has no name.
struct step {
	const char *name;
	void (*take)(void);
};
extern const struct step cuda_steps[], tool_steps[], process_steps[], signal_steps[];

// These are what follows the step's "=", and the steps that are still to come.
extern const char *text;
extern long number;
extern char **rest;

uint64_t now(void);
_Noreturn void fail(const char *what, long code);
void *open_library(const char *name);
void *symbol(void *library, const char *name);

#define DRIVER "libcuda.so.1"
