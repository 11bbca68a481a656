// Reads CPython's frames, without the GIL and without writing to the interpreter's memory.

#ifndef GPUPROF_STACKS_PYTHON_H
#define GPUPROF_STACKS_PYTHON_H

#include <pthread.h>
#include <stdatomic.h>

#include "memory.h"
#include "wire.h"

#pragma GCC visibility push(hidden)

// Offsets within one release's structs. Zero stands for a member that the release lacks, except in
// cframe_frame and frame_code. Bytes are enough, and keep the whole layout within one cache line.
struct python_layout {
	uint8_t minor;
	// A thread's innermost frame is in its state, or else in the struct on the C stack to which that points.
	uint8_t thread_id, thread_frame, thread_cframe, cframe_frame;
	// A frame has the address of its instruction, or else its index.
	uint8_t frame_previous, frame_code, frame_instruction, frame_index;
	// A frame with a higher owner runs no code, and marks where C called the interpreter.
	uint8_t frame_owner, last_real_owner;
	// Instructions follow the first code_size bytes. Each code object has a version of its own.
	uint8_t code_first_line, code_file, code_name, code_lines, code_size, code_version;
	uint8_t object_type, object_length, type_size, bytes_data;
	uint8_t text_length, text_state, text_width_shift, text_is_compact, text_is_ascii, ascii_data, text_data;
};

// The functions are among those that need no GIL.
struct python {
	struct python_layout layout;
	const char *(*this_thread)(void);
	int (*is_finalizing)(void);
	const void *code_type, *text_type, *bytes_type;
	const char *version;
};

// gpuprof_python_find looks for an interpreter among a handle's symbols. It reports false if there is
// none. Otherwise it sets trouble, to zero if the interpreter can be read.
bool gpuprof_python_find(struct python *python, void *handle, uint32_t *trouble);

// Where one frame is.
struct python_place {
	const char *frame, *code;
	uint64_t instruction; // from python_instruction_of
};

struct python_stack {
	uint32_t count;
	bool cut;
	struct python_place places[MAX_PYTHON_FRAMES]; // innermost first
};

// gpuprof_python_walk reports false if the state is not that thread's, or if its frames cannot be read.
bool gpuprof_python_walk(const struct python *python, copier copy, const char *state, pthread_t thread,
                         struct python_stack *stack);

// gpuprof_python_is_still reports whether a frame runs the same code as it did, and sets moved if its
// instruction is another.
bool gpuprof_python_is_still(const struct python *python, copier copy, const struct python_place *place, bool *moved);

// Longer texts and tables are cut.
enum { PYTHON_TEXT_MAX = 4 << 10, PYTHON_LINES_MAX = 512 << 10, PYTHON_STRUCT_MAX = 256 };

// A copy of a code object.
struct python_code {
	_Alignas(8) char head[PYTHON_STRUCT_MAX];
	struct code_record record;
	uint32_t lines_size;
	char name[PYTHON_TEXT_MAX], file[PYTHON_TEXT_MAX], lines[PYTHON_LINES_MAX];
};

// gpuprof_python_read_head begins the copy of a frame's code object, and gives the index of the frame's
// instruction. It reports false unless that is an instruction of a code object.
bool gpuprof_python_read_head(const struct python *python, copier copy, const struct python_place *place,
                              struct python_code *code, int32_t *instruction);
// gpuprof_python_read_rest completes the copy, but for the record's number.
bool gpuprof_python_read_rest(const struct python *python, copier copy, struct python_code *code);

// gpuprof_python_hash_contents is for a code object of the calling thread's own stack.
uint64_t gpuprof_python_hash_contents(const struct python_layout *l, const char *code);

#pragma GCC visibility pop

// python_version_of tells a code object from the earlier ones at its address. It is zero before
// Python 3.12, and once the interpreter has run out of versions.
INLINE uint64_t python_version_of(const struct python_layout *l, const char *code) {
	uint32_t version = l->code_version ? AT(uint32_t, code, l->code_version) : 0;
	// Each subinterpreter counts on its own.
	return version ? (uint64_t)AT(uint32_t, code, l->code_first_line) << 32 | version : 0;
}

// Since Python 3.14 the lowest bits of a reference are flags.
INLINE const char *python_code_of(const struct python_layout *l, const char *frame) {
	return (const char *)(AT(uintptr_t, frame, l->frame_code) & ~(uintptr_t)3);
}

// python_instruction_of returns an offset from the code object, or else an index.
INLINE uint64_t python_instruction_of(const struct python_layout *l, const char *frame) {
	if (l->frame_instruction)
		return AT(uint64_t, frame, l->frame_instruction) - (uintptr_t)python_code_of(l, frame);
	return (uint64_t)AT(int32_t, frame, l->frame_index);
}

INLINE bool python_is_entry(const struct python_layout *l, const char *frame) {
	return l->frame_owner && AT(uint8_t, frame, l->frame_owner) > l->last_real_owner;
}

// python_hash_frames hashes the frames of the calling thread, which stand still. It returns zero if there
// are none. It sets entry to an address on the C stack, within the innermost call of the interpreter.
UNSANITIZED INLINE uint64_t python_hash_frames(const struct python *python, const char *state, const char **entry) {
	const struct python_layout *l = &python->layout;
	const char *inner = l->thread_cframe ? AT(char *, state, l->thread_cframe) : NULL;
	const char *frame = l->thread_frame ? AT(char *, state, l->thread_frame) : NULL;
	// Finalizing frees the state of a daemon thread, though not its frames. So what was read is good unless
	// that has begun.
	atomic_thread_fence(memory_order_acquire);
	if (python->is_finalizing())
		return 0;
	if (!l->thread_frame)
		frame = AT(char *, inner, l->cframe_frame);

	// The code objects are far apart, and seldom in the cache. So all are asked for before any is read.
	const char *frames[MAX_PYTHON_FRAMES + 1];
	uint32_t count = 0;
	for (; frame && count <= MAX_PYTHON_FRAMES; frame = AT(char *, frame, l->frame_previous)) {
		bool is_entry = python_is_entry(l, frame);
		__builtin_prefetch((const char *)((uintptr_t)python_code_of(l, frame) + l->code_first_line));
		inner = is_entry & !inner ? frame : inner;
		frames[count] = frame;
		count += !is_entry;
	}
	*entry = inner;

	uint64_t hash = 0;
	for (uint32_t i = 0; i < count; i++) {
		const char *code = python_code_of(l, frames[i]);
		uint64_t identity = python_version_of(l, code) ?: gpuprof_python_hash_contents(l, code);
		hash = mix(hash, identity * 0xff51afd7ed558ccd + python_instruction_of(l, frames[i]));
	}
	return hash;
}

#endif
