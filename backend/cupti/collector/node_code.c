//go:build cupti && linux && cgo

// Finding the code of CUPTI's that has the leak of node_blocks.c.
//
// No function of CUPTI's interface leads to it, so it is recognised by its x86-64 instructions. A library
// that lacks exactly those is left alone.

#define _GNU_SOURCE
#include <link.h>
#include <string.h>

#include "heap.h"

struct node_code gpuprof_cupti_node_code;

// The anchor is the mask that picks is_instantiating and is_preparing out of a word.
static const uint8_t anchor[] = {0xff, 0x00, 0xff, 0x00};

// A layout has the distances from the anchor to the other instructions, which are all within REACH bytes.
enum { REACH = 320 };
static const struct layout {
	int call_for_state, load_flags, load_graph, load_size, call_malloc, load_node;
	bool forgets_new_block;
} layouts[] = {
    {-65, -6, 257, 277, 282, 300, false}, // 12.1
    {-66, -6, 258, 278, 283, 301, false}, // 12.2
    {-61, -6, 223, 243, 248, 266, false}, // 12.4
    {-69, -6, 245, 265, 270, 288, false}, // 12.6
    {-49, -13, 51, 75, 80, 101, false},   // 12.8
    {-48, -12, 50, 74, 86, 111, false},   // 12.9
    {-75, -12, 48, 98, 107, 126, true},   // 13.0 to 13.2
};

// A call, and each of the loads, ends with a number of 32 bits.
enum { CALL = 0xe8, CALL_SIZE = 5, LOAD_FLAGS_SIZE = 6, LOAD_POINTER_SIZE = 7 };

static int32_t number_before(const uint8_t *end) {
	int32_t number;
	memcpy(&number, end - sizeof number, sizeof number);
	return number;
}

static bool begins_with(const uint8_t *code, const char *bytes, size_t size) { return !memcmp(code, bytes, size); }

// The instruction is a mov from 12.8 on, and a test before.
static bool loads_flags(const uint8_t *code) {
	return begins_with(code, "\x8b\x90", 2) || begins_with(code, "\xf7\x80", 2);
}

static bool loads_pointer(const uint8_t *code, int32_t offset) {
	return begins_with(code, "\x48\x8b", 2) && number_before(code + LOAD_POINTER_SIZE) == offset;
}

static int32_t offset_in_state(const uint8_t *at, const struct layout *l) {
	uint32_t of_flags = number_before(at + l->load_flags + LOAD_FLAGS_SIZE);
	return of_flags - offsetof(struct current_node, is_instantiating);
}

static bool has_layout(const uint8_t *at, const struct layout *l) {
	int32_t offset = offset_in_state(at, l);
	return at[l->call_for_state] == CALL && at[l->call_malloc] == CALL && loads_flags(at + l->load_flags) &&
	       begins_with(at + l->load_size, "\xbf\x18\0\0\0", 5) && // 24 bytes
	       loads_pointer(at + l->load_node, offset + offsetof(struct current_node, node)) &&
	       loads_pointer(at + l->load_graph, offset + offsetof(struct current_node, graph));
}

// try_anchor reports whether it has found the code.
static bool try_anchor(const uint8_t *at) {
	for (const struct layout *l = layouts; l < layouts + sizeof layouts / sizeof *layouts; l++) {
		if (!has_layout(at, l))
			continue;
		const uint8_t *after_call = at + l->call_for_state + CALL_SIZE;
		gpuprof_cupti_node_code.get_thread_state = (void *)(after_call + number_before(after_call));
		gpuprof_cupti_node_code.forgets_new_block = l->forgets_new_block;
		gpuprof_cupti_node_code.offset = offset_in_state(at, l);
		gpuprof_cupti_node_code.after_malloc = at + l->call_malloc + CALL_SIZE;
		return true;
	}
	return false;
}

void gpuprof_cupti_find_node_code(const struct dl_phdr_info *library) {
	for (const ElfW(Phdr) *s = library->dlpi_phdr; s < library->dlpi_phdr + library->dlpi_phnum; s++) {
		if (s->p_type != PT_LOAD || s->p_flags != (PF_R | PF_X) || s->p_filesz < 2 * REACH)
			continue;
		const uint8_t *start = (const uint8_t *)(library->dlpi_addr + s->p_vaddr);
		const uint8_t *end = start + s->p_filesz - REACH;
		const uint8_t *at = memmem(start + REACH, end - start - REACH, anchor, sizeof anchor);
		while (at && !try_anchor(at))
			at = memmem(at + 1, end - at - 1, anchor, sizeof anchor);
	}
}
