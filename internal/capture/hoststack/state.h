// What the agent keeps of stacks for one spool.

#ifndef GPUPROF_STACKS_STATE_H
#define GPUPROF_STACKS_STATE_H

#include <stdatomic.h>

#include "hoststack.h"
#include "known.h"
#include "modules.h"
#include "python.h"

#pragma GCC visibility push(hidden)

// A thread that has launched. Once it ends, a later thread takes its place in the list.
struct thread {
	// These are the bounds of its stack, or zero.
	_Alignas(64) uintptr_t low, high;
	struct trail trail;
	const char *_Atomic python_state; // as of its last launch
	_Atomic uint8_t launched;         // has the bits below
	bool is_autograd;
	_Atomic bool alive;
	uint32_t id;
	pthread_t handle;
	struct thread *next;
};

// A launch sets both bits. The periodic samples clear the first, and those at the start of a pass the second.
enum { SINCE_SAMPLE = 1, SINCE_PASS = 2 };

enum python_status {
	PYTHON_ABSENT,
	PYTHON_REFUSED,
	PYTHON_UNCHECKED, // its frames have not yet been compared with its layout
	PYTHON_READY,
};

enum { MAX_MODULES = 256 };

struct gpuprof_stacks {
	// A launch whose stack is known reads only what is above the lock.
	// A library that was loaded since loads was taken may be in the place of one on a known stack.
	const volatile uint64_t *_Atomic load_counter;
	_Atomic uint64_t loads;
	pthread_key_t thread_key;
	_Atomic enum python_status python_status;
	_Atomic bool native;
	_Atomic bool in_pass; // the last launch was by one of autograd's threads
	struct python python; // set before python_status is
	struct known known;

	// The lock is for all that follows, and for changes to the above.
	_Alignas(64) pthread_mutex_t lock;
	_Atomic bool lock_is_stuck;
	const struct gpuprof_spool *spool;
	struct thread *threads;
	bool can_copy; // through the kernel

	struct segment loader_data;
	uint64_t unloads;
	uint32_t trouble; // that is still to be sent
	uint32_t last_number;
	size_t sent_bytes; // since all was last forgotten
	struct module modules[MAX_MODULES];
	uint32_t module_count;

	uint64_t last_sample, next_sample, next_waiters;
	bool awaits_pauses; // a round of samples is half done
	unsigned seed;      // for rand_r

	// This is working room, which the program's stacks may be too small for.
	struct python_stack python_stack;
	struct python_code code;
	char path[PATH_MAX];
	struct definition {
		struct stack_head head;
		struct native_frame native[MAX_NATIVE_FRAMES];
		struct python_frame python[MAX_PYTHON_FRAMES];
	} definition;
	struct slots slots;
};

// attach.c
// gpuprof_stacks_lock gives up after a while, and at once if the calling thread has the lock.
bool gpuprof_stacks_lock(struct gpuprof_stacks *s);
// gpuprof_stacks_add_thread needs the lock, and returns NULL if it cannot add the calling thread.
struct thread *gpuprof_stacks_add_thread(struct gpuprof_stacks *s);

// launch.c
uint32_t gpuprof_stacks_take(struct gpuprof_stacks *s, void *buffer);

// The rest need the lock.

// sample.c
// gpuprof_stacks_sample_waiters reads the threads that may have called for a backward pass which has just begun.
void gpuprof_stacks_sample_waiters(struct gpuprof_stacks *s);

// process.c
// gpuprof_stacks_refresh catches up with the libraries that the process has loaded and unloaded.
void gpuprof_stacks_refresh(struct gpuprof_stacks *s);
// gpuprof_stacks_check_python decides, from the calling thread's frames, whether Python's can be read.
void gpuprof_stacks_check_python(struct gpuprof_stacks *s, const char *state);

// define.c
void gpuprof_stacks_forget(struct gpuprof_stacks *s);
// gpuprof_stacks_begin empties the definition.
void gpuprof_stacks_begin(struct gpuprof_stacks *s);
// gpuprof_stacks_module returns NULL if the address is in no module.
struct module *gpuprof_stacks_module(struct gpuprof_stacks *s, uintptr_t address);
// These two add frames to the definition, and send what those refer to. They report false if they cannot.
bool gpuprof_stacks_add_native(struct gpuprof_stacks *s, struct module *m, uintptr_t address);
bool gpuprof_stacks_add_python(struct gpuprof_stacks *s, copier copy, const char *state, pthread_t thread);
// gpuprof_stacks_define sends the definition unless it has been sent, and returns its number, or zero.
uint32_t gpuprof_stacks_define(struct gpuprof_stacks *s);

#pragma GCC visibility pop

#endif
