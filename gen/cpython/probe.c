//go:build ignore

// Prints a struct python_layout for the CPython whose headers it is built against.

#define Py_BUILD_CORE
#include <Python.h>
#include <frameobject.h>
#include <stddef.h>

#if defined(Py_GIL_DISABLED) || defined(Py_DEBUG)
#error "these are the headers of a free-threaded or debug build"
#endif

#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe_structs.h>
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif

static void print(const char *name, size_t value) { printf("        .%s = %zu,\n", name, value); }

static void print_thread(void) {
	print("thread_id", offsetof(PyThreadState, thread_id));
#if PY_MINOR_VERSION == 10
	print("thread_frame", offsetof(PyThreadState, frame));
#elif PY_MINOR_VERSION >= 13
	print("thread_frame", offsetof(PyThreadState, current_frame));
#else
	print("cframe_frame", offsetof(_PyCFrame, current_frame));
#endif
#if PY_MINOR_VERSION <= 12
	print("thread_cframe", offsetof(PyThreadState, cframe));
#endif
}

static void print_frame(void) {
#if PY_MINOR_VERSION == 10
	print("frame_previous", offsetof(PyFrameObject, f_back));
	print("frame_code", offsetof(PyFrameObject, f_code));
	print("frame_index", offsetof(PyFrameObject, f_lasti));
#else
	print("frame_previous", offsetof(_PyInterpreterFrame, previous));
#if PY_MINOR_VERSION <= 12
	print("frame_code", offsetof(_PyInterpreterFrame, f_code));
	print("frame_instruction", offsetof(_PyInterpreterFrame, prev_instr));
#else
	print("frame_code", offsetof(_PyInterpreterFrame, f_executable));
	print("frame_instruction", offsetof(_PyInterpreterFrame, instr_ptr));
#endif
#endif
#if PY_MINOR_VERSION >= 12
	print("frame_owner", offsetof(_PyInterpreterFrame, owner));
	print("last_real_owner", FRAME_OWNED_BY_FRAME_OBJECT);
#endif
}

static void print_code(void) {
	print("code_first_line", offsetof(PyCodeObject, co_firstlineno));
	print("code_file", offsetof(PyCodeObject, co_filename));
	print("code_lines", offsetof(PyCodeObject, co_linetable));
#if PY_MINOR_VERSION == 10
	print("code_name", offsetof(PyCodeObject, co_name));
	print("code_size", sizeof(PyCodeObject));
#else
	print("code_name", offsetof(PyCodeObject, co_qualname));
	print("code_size", offsetof(PyCodeObject, co_code_adaptive));
#endif
#if PY_MINOR_VERSION >= 12
	print("code_version", offsetof(PyCodeObject, co_version));
#endif
}

// state_bits returns the bits that are set in the state of a string.
static uint8_t state_bits(PyASCIIObject text) { return *(uint8_t *)&text.state; }

static void print_objects(void) {
	print("object_type", offsetof(PyObject, ob_type));
	print("object_length", offsetof(PyVarObject, ob_size));
	print("type_size", offsetof(PyTypeObject, tp_basicsize));
	print("bytes_data", offsetof(PyBytesObject, ob_sval));
	print("text_length", offsetof(PyASCIIObject, length));
	print("text_state", offsetof(PyASCIIObject, state));
	print("text_width_shift", __builtin_ctz(state_bits((PyASCIIObject){.state.kind = 1})));
	print("text_is_compact", state_bits((PyASCIIObject){.state.compact = 1}));
	print("text_is_ascii", state_bits((PyASCIIObject){.state.ascii = 1}));
	print("ascii_data", sizeof(PyASCIIObject));
	print("text_data", sizeof(PyCompactUnicodeObject));
}

int main(void) {
	printf("    {\n");
	print("minor", PY_MINOR_VERSION);
	print_thread();
	print_frame();
	print_code();
	print_objects();
	printf("    },\n");
}
