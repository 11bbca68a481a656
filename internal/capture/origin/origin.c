//go:build (cupti || rocm) && linux && cgo

// While a goroutine is in C, its stack stays where it is and it keeps its labels
// alive, so the thread that it runs on can read both.
//
// The same code serves launches and the check at start-up. For the check it is given
// a probe, and then reads so that no address, however wrong, can fault.

#define _GNU_SOURCE
#include "origin.h"

#include <link.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

extern uint32_t gpuprofOriginInGo(void *buffer, bool stack);
extern void gpuprofOriginCalledBack(void);

struct go_layout gpuprof_go_layout;
static __thread char anchor;

struct go_string {
	uintptr_t text;
	size_t size;
};

struct go_labels {
	uintptr_t pairs; // each is two of struct go_string
	size_t count;
};

// Inlining lets the compiler drop the probe from the code that launches run.
#define INLINE static inline __attribute__((always_inline))

// The kernel refuses to write to a pipe from a wrong address. These are bare system
// calls, as a sanitizer would look at the address first.
void gpuprof_origin_fetch(struct probe *probe, void *to, uintptr_t from, size_t size) {
	long written = syscall(SYS_write, probe->pipe[1], from, size);
	long copied = written > 0 ? syscall(SYS_read, probe->pipe[0], to, written) : 0;
	if (copied != (long)size) {
		memset(to, 0, size);
		probe->failed = true;
	}
}

// fetch returns the end of what it wrote.
INLINE char *fetch(struct probe *probe, void *to, uintptr_t from, size_t size) {
	if (probe)
		gpuprof_origin_fetch(probe, to, from, size);
	else if (size)
		memcpy(to, (const void *)from, size);
	return (char *)to + size;
}

INLINE uintptr_t word(struct probe *probe, uintptr_t address) {
	uintptr_t value;
	fetch(probe, &value, address, sizeof value);
	return value;
}

// In C, a thread's g is the one for its system stack, which an m begins with.
INLINE uintptr_t goroutine(struct probe *probe, const struct go_layout *l) {
	uintptr_t system = word(probe, (uintptr_t)&anchor + l->g);
	uintptr_t m = system ? word(probe, system + l->m) : 0;
	return m && word(probe, m) == system ? word(probe, m + l->goroutine) : 0;
}

// walk reads nothing outside the goroutine's stack, whose bounds a g begins with.
INLINE uint16_t walk(struct probe *probe, const struct go_layout *l, uintptr_t g, char *to, uint16_t *flags) {
	uintptr_t low = word(probe, g), high = word(probe, g + 8) - 16;
	uintptr_t frame = word(probe, g + l->frame);
	uint16_t count = 0;
	while (frame >= low && frame <= high && frame % 8 == 0) {
		if (count == ORIGIN_FRAMES) {
			*flags |= ORIGIN_STACK_CUT;
			break;
		}
		uintptr_t pc = word(probe, frame + 8);
		memcpy(to + 8 * count, &pc, 8);
		count++;
		low = frame + 16;
		frame = pc == l->callback ? frame + l->hop : word(probe, frame); // a callback's chain leads into C
	}
	return count;
}

INLINE char *copy_labels(struct probe *probe, uintptr_t address, char *to, uint16_t *flags) {
	const char *end = to + ORIGIN_LABELS;
	struct go_labels labels;
	fetch(probe, &labels, address, sizeof labels);
	// No check has this many labels, and a wrong count could keep it going for ever.
	if (probe && labels.count > ORIGIN_LABELS) {
		probe->failed = true;
		return to;
	}
	for (size_t i = 0; i < labels.count; i++) {
		struct go_string pair[2];
		fetch(probe, pair, labels.pairs + i * sizeof pair, sizeof pair);
		struct go_string key = pair[0], value = pair[1];
		if (value.size > ORIGIN_TEXT) {
			value.size = ORIGIN_TEXT;
			*flags |= ORIGIN_LABELS_CUT;
		}
		if (key.size > ORIGIN_LABELS || 4 + key.size + value.size > (size_t)(end - to)) {
			*flags |= ORIGIN_LABELS_CUT;
			continue;
		}
		// With a size that it knows to be small, gcc would inline a slow copy.
		__asm__("" : "+r"(key.size), "+r"(value.size));
		to = mempcpy(to, (uint16_t[]){key.size, value.size}, 4);
		to = fetch(probe, to, key.text, key.size);
		to = fetch(probe, to, value.text, value.size);
	}
	return to;
}

INLINE uint32_t read_origin(struct probe *probe, const struct go_layout *l, void *buffer, bool stack) {
	uintptr_t g = goroutine(probe, l);
	if (!g)
		return 0;
	char *first = (char *)buffer + ORIGIN_HEAD;
	uint16_t flags = 0, frames = stack ? walk(probe, l, g, first, &flags) : 0;
	char *end = first + 8 * frames;
	uintptr_t labels = l->labels ? word(probe, g + l->labels) : 0;
	if (labels)
		end = copy_labels(probe, labels, end, &flags);
	memcpy(buffer, (uint16_t[]){frames, flags}, ORIGIN_HEAD);
	return end == first && !flags ? 0 : end - (char *)buffer;
}

uint32_t gpuprof_origin(void *buffer, bool stack) {
	const struct go_layout *l = &gpuprof_go_layout;
	if (l->direct)
		return read_origin(NULL, l, buffer, stack);
	if (l->goroutine) {
		uintptr_t g = goroutine(NULL, l);
		if (!g)
			return 0;
		// Go panics if it is entered from a function that is marked nocallback.
		if (l->no_call && *(const char *)(g + l->no_call)) {
			memcpy(buffer, (uint16_t[]){0, ORIGIN_REFUSED}, ORIGIN_HEAD);
			return ORIGIN_HEAD;
		}
	}
	return gpuprofOriginInGo(buffer, stack);
}

uintptr_t gpuprof_origin_anchor(void) { return (uintptr_t)&anchor; }

static int find_storage(struct dl_phdr_info *module, size_t unused, void *result) {
	uintptr_t *found = result, start = (uintptr_t)module->dlpi_tls_data;
	for (int i = 0; start && i < module->dlpi_phnum; i++) {
		if (module->dlpi_phdr[i].p_type == PT_TLS && (uintptr_t)&anchor - start < module->dlpi_phdr[i].p_memsz) {
			found[0] = start;
			found[1] = module->dlpi_phdr[i].p_memsz;
		}
	}
	return found[0] != 0;
}

// gpuprof_origin_storage returns this thread's storage for the module that holds
// both this file and Go's runtime.
uintptr_t gpuprof_origin_storage(size_t *size) {
	uintptr_t found[2] = {0};
	*(volatile char *)&anchor = 0; // a shared library's is made on first use
	dl_iterate_phdr(find_storage, found);
	*size = found[1];
	return found[0];
}

uintptr_t gpuprof_origin_goroutine(struct probe *probe, const struct go_layout *l) { return goroutine(probe, l); }

uint32_t gpuprof_origin_try(struct probe *probe, const struct go_layout *l, void *buffer, bool call_back_first) {
	if (call_back_first)
		gpuprofOriginCalledBack();
	return read_origin(probe, l, buffer, true);
}

void gpuprof_origin_fetch_no_call(struct probe *probe, void *to, uintptr_t from, size_t size) {
	gpuprof_origin_fetch(probe, to, from, size);
}

void gpuprof_origin_call_back(void) { gpuprofOriginCalledBack(); }
