// Reading the calling goroutine's stack and labels. raw.go gives the result's form.

#ifndef GPUPROF_ORIGIN_H
#define GPUPROF_ORIGIN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { ORIGIN_HEAD = 4, ORIGIN_FRAMES = 128, ORIGIN_TEXT = 2048, ORIGIN_LABELS = 4096 };
enum { ORIGIN_STACK_CUT = 1, ORIGIN_LABELS_CUT = 2, ORIGIN_REFUSED = 4 };

// go_layout says where Go's runtime keeps things. Zero stands for unknown.
struct go_layout {
	intptr_t g;                       // from gpuprof_origin_anchor, in a thread's own storage
	uintptr_t m, goroutine;           // in a g, and in an m
	uintptr_t labels, frame, no_call; // in a g
	uintptr_t callback, hop;          // where a callback returns to, and how far up its caller's frame is
	bool direct;                      // all that passed the check, so Go need not be entered
};

extern struct go_layout gpuprof_go_layout;

// gpuprof_origin returns the size of what it wrote, which is zero if there is
// nothing to tell.
uint32_t gpuprof_origin(void *buffer, bool stack);

// The rest serves the check at start-up.

// A probe reads memory through a pipe. A wrong address gives zeros, and sets failed.
struct probe {
	int pipe[2];
	bool failed;
};

uintptr_t gpuprof_origin_anchor(void);
uintptr_t gpuprof_origin_storage(size_t *size);
void gpuprof_origin_fetch(struct probe *probe, void *to, uintptr_t from, size_t size);
void gpuprof_origin_fetch_no_call(struct probe *probe, void *to, uintptr_t from, size_t size);
// These two read as a launch would with the given layout, but through the probe.
uintptr_t gpuprof_origin_goroutine(struct probe *probe, const struct go_layout *layout);
uint32_t gpuprof_origin_try(struct probe *probe, const struct go_layout *layout, void *buffer, bool call_back_first);
void gpuprof_origin_call_back(void);

#endif
