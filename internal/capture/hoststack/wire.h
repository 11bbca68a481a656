// The records with which an agent tells gpuprof its stacks. mirror_gen.go is Go's copy.
//
// A launch carries only the number of its stack. That stack, and the code objects and modules that it
// refers to by number, come in earlier records. No number is zero, and none is used twice.

#ifndef GPUPROF_STACKS_WIRE_H
#define GPUPROF_STACKS_WIRE_H

#include <stdint.h>

// These types are the same in every vendor's spool, and belong to no recording in particular.
enum stack_record { RECORD_CODE = 0x200, RECORD_MODULE, RECORD_STACK, RECORD_SAMPLE, RECORD_TROUBLE };

enum {
	// An agent forgets what it has sent before its definitions add up to this many bytes. So
	// gpuprof need keep only the latest.
	DEFINITION_BYTES = 4 << 20,
	MAX_PYTHON_FRAMES = 256,
	MAX_NATIVE_FRAMES = 192,
};

// What to collect.
enum stack_mode { MODE_NONE, MODE_PYTHON, MODE_ALL };

// A reference is what a launch carries. It begins as the raw origin of a goroutine does, and has this flag.
enum { REFERENCE_FLAG = 8 };

struct reference {
	uint16_t unused, flags;
	uint32_t stack; // zero if the stack could not be sent
};

// A Python code object. Its name, its file's name and its line table follow.
struct code_record {
	uint32_t number;
	int32_t first_line;
	uint32_t name_size, file_size;
	uint8_t name_width, file_width; // the bytes in each character
	uint8_t minor;                  // of Python's version, on which the line table's format depends
};

// A program or a library. Its build id and its path follow.
struct module_record {
	uint32_t number, build_id_size;
	// The inode is that of the mapping. The other two are zero unless the path leads to that inode. The path of
	// a file that is gone ends in " (deleted)".
	uint64_t inode, size, modified_ns;
};

enum stack_flag {
	PYTHON_CUT = 1, // the outermost Python frames are missing
	NATIVE_CUT = 2,
	HAS_INTERPRETER = 4, // the process runs a Python whose frames can be read
};

// A stack. Its native frames and then its Python frames follow, each innermost first. Where there are
// Python frames, the native ones end at the interpreter.
struct stack_head {
	uint32_t number;
	uint16_t native_frames, python_frames;
	uint32_t flags;
};

struct native_frame {
	uint32_t module;
	uint32_t address; // a return address, as the module's file counts addresses
};

struct python_frame {
	uint32_t code;
	int32_t instruction; // its index, which is -1 before the first
};

// What a thread was doing at a time, which stands for the period before it. The period is zero if the
// stack was read only because a backward pass began.
struct sample_record {
	uint64_t time, period;
	uint32_t thread, stack;
};

// A record of trouble has one of these in 32 bits, and then the interpreter's version as text.
enum trouble {
	TROUBLE_RELEASE = 1, // a release or an implementation whose layout is unknown
	TROUBLE_BUILD,       // a free-threaded or debug build
	TROUBLE_LAYOUT,      // the frames are not as the release's headers say
	TROUBLE_NO_SAMPLES,  // the kernel does not let the process read its own memory
};

#endif
