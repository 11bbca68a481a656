// The collector's state, and how records get into the spool.
//
// The collector's files have an order, and each calls only those below it. By header, from the top:
//
//   collector.h   starting and stopping a recording
//   callbacks.h   the subscription, and CUPTI's callbacks, which call what the plan asks for
//   hardware.h    counters and PC sampling
//   metrics.h     what those share
//   inspect.h     what calls, modules and graphs tell about later work
//   nvtx.h        marks and ranges
//   activity.h    CUPTI's activity records and their buffers
//   devices.h     the devices
//   guard.h       holding launches back for a moment
//   calls.h       the calling thread, and the call that it is in
//   state.h       this file
//   heap.h        CUPTI's calls of malloc and free
//   imports.h     diverting a loaded object's calls

#ifndef GPUPROF_CUPTI_COLLECTOR_STATE_H
#define GPUPROF_CUPTI_COLLECTOR_STATE_H

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#include "abi_gen.h"
#include "collector.h"
#include "writer_gen.h"

#pragma GCC visibility push(hidden)

// FIELD reads a member of one of CUPTI's structs.
#define FIELD(type, base, offset) (*(type const *)((const char *)(base) + OFFSET_##offset))

// TRY calls one of the functions in struct collector, and returns a failure if that fails.
#define TRY(name, ...)                                 \
	do {                                               \
		uint32_t result = c->name(__VA_ARGS__);        \
		if (result != CUPTI_SUCCESS)                   \
			return (struct failure){#name, result, 0}; \
	} while (0)

// DRIVER does the same for a function of the driver that few recordings need.
enum { CUDA_ERROR_NOT_FOUND = 500 };
#define DRIVER(name, parameters, ...)                                              \
	do {                                                                           \
		uint32_t(*function) parameters = dlsym(c->driver, #name);                  \
		uint32_t result = function ? function(__VA_ARGS__) : CUDA_ERROR_NOT_FOUND; \
		if (result)                                                                \
			return (struct failure){#name, result, 0};                             \
	} while (0)

// Markers and activity records leave this much of the ring to the more urgent records. A flood of
// markers must cost no kernel, and activity records can wait in CUPTI's buffers.
enum { SPARE_MARKER = 3 << 20, SPARE_ACTIVITY = 2 << 20 };

#define DRIVER_FUNCTIONS(X)                         \
	X(cuDriverGetVersion, (int *))                  \
	X(cuStreamIsCapturing, (uintptr_t, uint32_t *)) \
	X(cuCtxPushCurrent_v2, (void *))                \
	X(cuCtxPopCurrent_v2, (void **))

// An older driver may lack these. They too are looked up ahead, as dlsym waits for any thread's dlopen.
#define OPTIONAL_DRIVER_FUNCTIONS(X)                                      \
	X(cuFuncGetName, (const char **, void *))                             \
	X(cuKernelGetName, (const char **, void *))                           \
	X(cuFuncGetModule, (void **, void *))                                 \
	X(cuKernelGetLibrary, (void **, void *))                              \
	X(cuModuleGetGlobal_v2, (uint64_t *, size_t *, void *, const char *)) \
	X(cuLibraryGetGlobal, (uint64_t *, size_t *, void *, const char *))   \
	X(cuThreadExchangeStreamCaptureMode, (uint32_t *))

struct marker_with_domain {
	struct marker marker;
	char domain[256];
};

// This function takes the markers from before there is a spool, and reports whether it had room for one.
typedef bool gpuprof_cupti_early_store(const struct marker_with_domain *head, const char *name);

// See guard.c.
struct gate {
	_Atomic uint32_t guarding;     // the number of this period of guarding, or zero
	_Atomic uint32_t forgotten;    // how often the calls that were past the gate have been forgotten
	_Atomic uint64_t closed_until; // or zero
	_Atomic int locks;
	_Atomic bool has_seen_graph;
	_Atomic bool awaits_graphs; // see enabling.c
};

struct collector {
	// What every launch reads comes first, to share few cache lines.
	_Alignas(128) struct gpuprof_spool spool;
	// During EDGE, launches are noted only so that the decoder can leave their work out.
	_Atomic uint32_t state;
	_Atomic bool stacks, regions, watching;
	_Atomic bool names_may_be_stale; // a module has been unloaded, or may have been
	_Atomic bool migrations_due;     // the next launch is to call gpuprof_cupti_trace_migrations
	_Atomic bool skips_zeroing;      // see buffers.c
	struct gate gate;
	// This changes whenever a stream's handle may have become another stream's.
	_Atomic uint32_t stream_generation;

	// Callbacks of the last recording may still be reading these at a start.
	_Alignas(128) _Atomic uint32_t callbacks[PLAN_DOMAINS][PLAN_CALLBACKS];

#define X(name, parameters) uint32_t(*name) parameters;
	CUPTI_FUNCTIONS(X)
	DRIVER_FUNCTIONS(X)
	OPTIONAL_DRIVER_FUNCTIONS(X)
#undef X
	void *driver, *library, *_Atomic subscriber;
	gpuprof_cupti_listener *listener;
	gpuprof_cupti_chooser *choose;
	void (*want)(bool recording);      // for DO_RESUME and DO_PAUSE
	void (*on_stall)(bool is_stalled); // the agent's, for stalls.c
	gpuprof_cupti_early_store *_Atomic keep_early;
	uint64_t since;     // when it was attached
	bool hears_endings; // the agent can flush as the process ends without its exit handlers

	_Atomic bool short_records;
	_Atomic bool sees_all_modules; // the callbacks were on before the first module was loaded
	_Atomic bool has_nodes;        // a graph's node has been made
	_Atomic bool graph_unreported; // no record has come since the last graph was launched
	_Atomic bool flush_was_forced; // a forced flush took the records of work that may still be running
	_Atomic bool initializing;     // the first cuInit has not finished, and the driver does not call back
	_Atomic uint32_t waits;        // of the program for the GPU, under the agent
	_Atomic uint32_t faults;       // in this recording
	_Atomic uint64_t flushed_at;   // when the last flush that has returned began
	_Atomic uint64_t lost[LOSS_SOURCES];
};

extern struct collector gpuprof_cupti;
// c is the name that every file uses for it.
static struct collector *const c = &gpuprof_cupti;

// PUT appends a record of some parts to the recording that has a state, and reports whether there was room.
#define PUT(state, type, spare, ...) SPOOL_PUT(&c->spool, epoch_of(state), type, spare, __VA_ARGS__)

// A fault is a failure after which any number of records may be missing.
void gpuprof_cupti_fault(const char *text, uint32_t result);
void gpuprof_cupti_put_notice(enum notice_code code, const char *text);
// gpuprof_cupti_notice tells the user of a failed call that costs no record.
void gpuprof_cupti_notice(enum notice_code code, const char *function, uint32_t result, const char *consequence);
void gpuprof_cupti_put_observation(uint32_t state, enum observation observation);

// gpuprof_cupti_hash never returns zero, which can thus mark an empty slot.
uint64_t gpuprof_cupti_hash(const char *text, size_t size);

#pragma GCC visibility pop

#endif
