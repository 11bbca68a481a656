//go:build ignore

// Finds the interpreter, and copies its frames and code objects with every step checked.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

#include "python.h"
#include "python_gen.h"

// Only a free-threaded build exports the first, and only a debug build the second.
static const char *const unusual_symbols[] = {"_Py_MergeZeroLocalRefcount", "_Py_NegativeRefcount"};

static const struct python_layout *layout_of(const char *version) {
	unsigned minor, patch;
	char next;
	// A letter after the numbers marks a pre-release, whose layout may not be the final one.
	if (sscanf(version, "3.%u.%u%c", &minor, &patch, &next) != 3 || (next != ' ' && next != '+'))
		return NULL;
	for (size_t i = 0; i < sizeof python_layouts / sizeof *python_layouts; i++)
		if (python_layouts[i].minor == minor)
			return &python_layouts[i];
	return NULL;
}

static uint32_t describe(struct python *python, void *handle) {
	const struct python_layout *layout = layout_of(python->version);
	if (!layout)
		return TROUBLE_RELEASE;
	for (size_t i = 0; i < sizeof unusual_symbols / sizeof *unusual_symbols; i++)
		if (dlsym(handle, unusual_symbols[i]))
			return TROUBLE_BUILD;
	python->layout = *layout;
	python->this_thread = dlsym(handle, "PyGILState_GetThisThreadState");
	python->is_finalizing = dlsym(handle, "Py_IsFinalizing") ?: dlsym(handle, "_Py_IsFinalizing");
	python->code_type = dlsym(handle, "PyCode_Type");
	python->text_type = dlsym(handle, "PyUnicode_Type");
	python->bytes_type = dlsym(handle, "PyBytes_Type");
	if (!python->this_thread || !python->is_finalizing || !python->code_type || !python->text_type ||
	    !python->bytes_type)
		return TROUBLE_RELEASE;
	return AT(size_t, python->code_type, layout->type_size) == layout->code_size ? 0 : TROUBLE_LAYOUT;
}

bool gpuprof_python_find(struct python *python, void *handle, uint32_t *trouble) {
	const char *(*get_version)(void) = dlsym(handle, "Py_GetVersion");
	bool found = true;
	if (dlsym(handle, "PyPy_GetVersion")) {
		python->version = "PyPy";
		*trouble = TROUBLE_RELEASE;
	} else if (get_version) {
		python->version = get_version();
		*trouble = describe(python, handle);
	} else {
		found = false;
	}
	dlerror(); // the program must not find our failures there
	return found;
}

static size_t larger(size_t a, size_t b) { return a > b ? a : b; }

// copy_frame copies the members of a frame that the layout names.
static bool copy_frame(const struct python_layout *l, copier copy, char *to, const char *frame) {
	size_t size = larger(l->frame_previous, larger(l->frame_code, l->frame_instruction)) + sizeof(void *);
	size = larger(size, larger(l->frame_index + sizeof(int32_t), l->frame_owner + 1));
	return copy(to, frame, size);
}

static bool find_innermost(const struct python_layout *l, copier copy, const char *state, pthread_t thread,
                           const char **frame) {
	_Alignas(8) char head[PYTHON_STRUCT_MAX];
	if (!copy(head, state, l->thread_id + sizeof thread) || AT(pthread_t, head, l->thread_id) != thread)
		return false;
	if (!l->thread_frame)
		return copy(frame, (const char *)(AT(uintptr_t, head, l->thread_cframe) + l->cframe_frame), sizeof *frame);
	*frame = AT(char *, head, l->thread_frame);
	return true;
}

bool gpuprof_python_walk(const struct python *python, copier copy, const char *state, pthread_t thread,
                         struct python_stack *stack) {
	const struct python_layout *l = &python->layout;
	const char *frame;
	if (!find_innermost(l, copy, state, thread, &frame))
		return false;
	stack->count = 0;
	// Each real frame may follow an entry. A longer chain of entries is a loop.
	for (int steps = 0; frame && steps <= 2 * MAX_PYTHON_FRAMES + 2; steps++) {
		_Alignas(8) char head[PYTHON_STRUCT_MAX];
		if (!copy_frame(l, copy, head, frame))
			return false;
		if (!python_is_entry(l, head)) {
			if (stack->count == MAX_PYTHON_FRAMES)
				break;
			stack->places[stack->count++] =
			    (struct python_place){frame, python_code_of(l, head), python_instruction_of(l, head)};
		}
		frame = AT(char *, head, l->frame_previous);
	}
	stack->cut = frame;
	return true;
}

bool gpuprof_python_is_still(const struct python *python, copier copy, const struct python_place *place, bool *moved) {
	const struct python_layout *l = &python->layout;
	_Alignas(8) char head[PYTHON_STRUCT_MAX];
	if (!copy_frame(l, copy, head, place->frame) || python_code_of(l, head) != place->code)
		return false;
	*moved = python_instruction_of(l, head) != place->instruction;
	return true;
}

bool gpuprof_python_read_head(const struct python *python, copier copy, const struct python_place *place,
                              struct python_code *code, int32_t *instruction) {
	enum { INSTRUCTION_SIZE = 2 };
	const struct python_layout *l = &python->layout;
	if (!copy(code->head, place->code, l->code_size) || AT(void *, code->head, l->object_type) != python->code_type)
		return false;
	int64_t index = place->instruction, count = INT32_MAX;
	if (l->frame_instruction) {
		index = (int64_t)(place->instruction - l->code_size) / INSTRUCTION_SIZE;
		count = AT(int64_t, code->head, l->object_length);
	}
	*instruction = index;
	return index >= -1 && index <= count;
}

// Where the characters of a string are.
struct text {
	size_t offset, size, width;
};

// text_of gives no characters for a string that keeps them elsewhere, as one of a subclass does.
static struct text text_of(const struct python_layout *l, const char *head, size_t longest) {
	uint8_t state = AT(uint8_t, head, l->text_state);
	size_t width = state >> l->text_width_shift & 7, length = AT(size_t, head, l->text_length);
	if (!(state & l->text_is_compact) || (width != 1 && width != 2 && width != 4))
		return (struct text){.width = 1};
	size_t size = length < longest ? length * width : longest;
	return (struct text){state & l->text_is_ascii ? l->ascii_data : l->text_data, size < longest ? size : longest,
	                     width};
}

static bool read_text(const struct python *python, copier copy, const char *object, char *to, uint32_t *size,
                      uint8_t *width) {
	const struct python_layout *l = &python->layout;
	_Alignas(8) char head[PYTHON_STRUCT_MAX];
	if (!copy(head, object, l->ascii_data))
		return false;
	struct text text = text_of(l, head, PYTHON_TEXT_MAX);
	if (text.size && AT(void *, head, l->object_type) != python->text_type)
		return false;
	*size = text.size;
	*width = text.width;
	return copy(to, object + text.offset, text.size);
}

static bool read_lines(const struct python *python, copier copy, const char *object, struct python_code *code) {
	const struct python_layout *l = &python->layout;
	_Alignas(8) char head[PYTHON_STRUCT_MAX];
	if (!copy(head, object, l->bytes_data))
		return false;
	size_t size = AT(void *, head, l->object_type) == python->bytes_type ? AT(size_t, head, l->object_length) : 0;
	code->lines_size = size < PYTHON_LINES_MAX ? size : PYTHON_LINES_MAX;
	return copy(code->lines, object + l->bytes_data, code->lines_size);
}

bool gpuprof_python_read_rest(const struct python *python, copier copy, struct python_code *code) {
	const struct python_layout *l = &python->layout;
	struct code_record *r = &code->record;
	memset(r, 0, sizeof *r);
	r->first_line = AT(int32_t, code->head, l->code_first_line);
	r->minor = l->minor;
	return read_text(python, copy, AT(char *, code->head, l->code_name), code->name, &r->name_size, &r->name_width) &&
	       read_text(python, copy, AT(char *, code->head, l->code_file), code->file, &r->file_size, &r->file_width) &&
	       read_lines(python, copy, AT(char *, code->head, l->code_lines), code);
}

static uint64_t hash_text(const struct python_layout *l, const char *object) {
	struct text text = text_of(l, object, PYTHON_TEXT_MAX);
	return mix_bytes(0, object + text.offset, text.size);
}

// Generated functions have line tables of many kilobytes, so only the size and both ends of a long one count.
static uint64_t hash_lines(const struct python_layout *l, const char *object) {
	enum { END = 128 };
	size_t size = AT(size_t, object, l->object_length);
	const char *data = object + l->bytes_data;
	if (size <= 2 * END)
		return mix_bytes(0, data, size);
	return mix(mix_bytes(size, data, END), mix_bytes(0, data + size - END, END) * 3);
}

uint64_t gpuprof_python_hash_contents(const struct python_layout *l, const char *code) {
	uint64_t hash = mix(0, AT(uint32_t, code, l->code_first_line));
	hash = mix(hash, hash_text(l, AT(char *, code, l->code_name)));
	hash = mix(hash, hash_text(l, AT(char *, code, l->code_file)));
	return mix(hash, hash_lines(l, AT(char *, code, l->code_lines)));
}
