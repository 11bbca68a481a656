// The rocprofiler-sdk collector: what Go hands it, and what it writes to the
// spool. plan.go, query.go and records.go describe the same memory.

#ifndef GPUPROF_ROCPROF_COLLECTOR_H
#define GPUPROF_ROCPROF_COLLECTOR_H

#include <stdbool.h>
#include <stdint.h>

#include "spool_gen.h"

enum { ROC_KINDS = 64, ROC_OPERATIONS = 1024, ROC_PARAMETERS = 16, ROC_COUNTERS = 256 };

// What to do on one operation's callbacks.
enum {
	ROC_RECORD = 1 << 0,
	ROC_NOTIFY = 1 << 1,
	ROC_LAUNCH = 1 << 2,   // the work that is enqueued within this call gets its id
	ROC_TEXT = 1 << 3,     // its first argument is a string
	ROC_PAYLOAD = 1 << 4,  // copy the payload at its end
	ROC_ARGUMENT = 1 << 5, // its value is its first argument, not its result
	ROC_AWAIT = 1 << 6,    // at its end, give finished work the time to report
};

// roc_counting is how one recording uses the counters that were reserved.
struct roc_counting {
	uint64_t period;   // between samples, in nanoseconds
	uint32_t launches; // of each kernel, or 0 for all
	uint8_t choosing;  // ask which kernels
	uint8_t restarts;  // start the counters again after each sample
};

struct roc_plan {
	uint8_t operations[ROC_KINDS][ROC_OPERATIONS]; // by callback kind
	uint8_t buffered[ROC_KINDS];                   // by buffer kind
	uint8_t thread_trace, stacks, counters, pc_sampling;
	struct roc_counting counting;
};

// roc_layout has the offsets that differ between the SDK's releases.
struct roc_layout {
	uint16_t kind, operation, phase, payload; // offsets in a callback's record
	uint8_t result[ROC_KINDS];                // how far before a payload's end its result is, or 0
	uint8_t before_1_0;
};

struct roc_parameter {
	uint32_t type;
	uint64_t value, simd_mask;
};

struct roc_service {
	uint64_t agent;
	uint16_t device_mode;
	uint16_t stays_on; // its context is never stopped
	uint32_t count;
	struct roc_parameter parameters[ROC_PARAMETERS];
};

// What one GPU counts. Either all sets are sampled or none is.
struct roc_counter_set {
	uint64_t agent;
	uint64_t config; // the collector fills this in
	uint32_t count, sampled;
	uint64_t ids[ROC_COUNTERS];
	uint8_t averaged[ROC_COUNTERS]; // over its dimensions, and not summed
};

// How one GPU's PCs are sampled, and where the members of its samples lie.
struct roc_sampler {
	uint64_t agent, interval;
	uint32_t method, unit;
	uint32_t kind; // of its records
	uint16_t code, offset, dispatch;
	uint16_t issued, snapshot; // 0 for a method without reasons
	uint32_t issued_mask;
	uint32_t reason_mask, pipes_mask; // within the snapshot
};

// What the agent configures the SDK with. Its services follow it.
struct roc_reservation {
	uint32_t services;
	uint8_t on_request;
	struct roc_layout layout;
	struct roc_plan plan;
};

enum roc_subject {
	ROC_LIST_AGENTS,     // with an argument, only if the driver has a topology
	ROC_LIST_COUNTERS,   // of the agent in the argument
	ROC_LIST_OPERATIONS, // of the callback kinds whose bits the argument has
	ROC_LIST_OBSTACLES,  // one entry if the obstacle in the argument is there
	ROC_LIST_METHODS,    // of PC sampling, for the agent in the argument
};

enum roc_obstacle { ROC_NO_DEFINITIONS, ROC_DENIED, ROC_NO_DRIVER };

struct roc_query {
	uint64_t argument;
	uint16_t subject, size; // of the SDK's struct
	uint16_t texts[2];      // the offsets of strings in that, or 0
};

// An answer is entries, each followed by so many bytes of the struct and its strings.
// An entry with ROC_FAILED as its id has a status, and the name of the call that gave it.
#define ROC_FAILED UINT64_MAX
struct roc_entry {
	uint64_t id;
	uint32_t fields;
	uint16_t texts[2];
};

enum roc_record_type {
	ROC_BEGIN = 1, // the setup text that Go gave
	ROC_OPEN,      // two times: the recording's clock and the wall's
	ROC_TICK,      // a time
	ROC_CLOSE,     // a time
	ROC_END,       // nothing
	ROC_CALL,      // struct roc_call; with ROC_HAS_PAYLOAD the SDK's payload; then a text, or a launch's origin
	ROC_BUFFERED,  // the SDK's record
	ROC_SYMBOL,    // struct roc_symbol, then the name
	ROC_CHOSEN,    // three ids: of a traced dispatch, its kernel and its launch
	ROC_BLOB,      // struct roc_blob, then a URI
	ROC_PIECE,     // the next bytes of the last blob
	ROC_LOSS,      // struct roc_loss
	ROC_FAULT,     // a uint64_t status, then a text
	ROC_ENQUEUED,  // the callback kind of some work, its launch, and the time if no call has that id
	ROC_COUNTED,   // the id of a dispatch that is being enqueued with counters
	ROC_VALUES,    // the ids of a dispatch and its agent, then a double for each of the set
	ROC_SAMPLE,    // two times and an agent, then a double for each counter's total between them
	ROC_DISPATCH,  // the ids of a dispatch that may be sampled, its kernel, its launch and its thread
	ROC_PCS,       // a time and an agent, then struct roc_pc for each instruction and state
	ROC_UNLOADED,  // the id of a code object that has no more samples to come
	ROC_THREAD,    // struct named_thread, then an origin with its stack, before a thread's first launch
	ROC_SEED,      // the uint32_t id of a thread whose launch may be the seed of a backward pass
	ROC_PLAN,      // the setup text of a plan that replaces the last one
};

// A wave's state is the SDK's reason or ROC_ISSUED, with ROC_NONE_ISSUED if no other wave issued either.
enum { ROC_ISSUED = 16, ROC_NONE_ISSUED = 32 };

struct roc_pc {
	uint64_t dispatch, code, offset;
	uint32_t state, samples;
};

enum { ROC_IS_LAUNCH = 4, ROC_HAS_PAYLOAD = 8 }; // beside the phase, in flags

struct roc_call {
	uint64_t time, correlation, value;
	uint32_t thread;
	uint16_t operation;
	uint8_t kind, flags;
};

struct roc_symbol {
	uint64_t kernel, registers;
};

// A blob is a code object, or what one shader engine wrote.
struct roc_blob {
	uint64_t is_code, id, agent, size;
	uint64_t engine;
	uint64_t base, extent, delta;
};

// A loss's source is a callback kind, a buffer kind, thread trace, counters or PC
// samples. An empty loss warns that a count is to come.
enum {
	ROC_LOSS_BUFFERS = ROC_KINDS,
	ROC_LOSS_TRACES = 2 * ROC_KINDS,
	ROC_LOSS_COUNTS,
	ROC_LOSS_SAMPLES,
	ROC_LOSS_PCS,
	ROC_LOSS_INVALID_PCS,
	ROC_LOSS_SOURCES,
};

struct roc_loss {
	uint64_t source, dropped, untimed;
};

// A failure names the call that failed, or has NULL for success.
struct roc_failure {
	const char *call;
	uint32_t status;
};

typedef void gpuprof_rocprof_listener(struct roc_call *call, char *text);
typedef bool gpuprof_rocprof_chooser(char *kernel, uint64_t agent, uint64_t dispatch);

// gpuprof_rocprof_attach comes first, and takes a handle from dlopen.
struct roc_failure gpuprof_rocprof_attach(uintptr_t sdk, const struct gpuprof_spool *spool,
                                          gpuprof_rocprof_listener *listener, gpuprof_rocprof_chooser *chooser);

// gpuprof_rocprof_query returns the size of its answer, which may overwrite the query.
uint32_t gpuprof_rocprof_query(const struct roc_query *query, char *answer, uint32_t room);

// gpuprof_rocprof_try_counters asks whether the hardware can count a set, at any time.
struct roc_failure gpuprof_rocprof_try_counters(const struct roc_counter_set *set);
// gpuprof_rocprof_want_counters adds these sets to the configuration that follows.
struct roc_failure gpuprof_rocprof_want_counters(const struct roc_counter_set *sets, uint32_t count);
// gpuprof_rocprof_want_pcs does the same for PC sampling.
struct roc_failure gpuprof_rocprof_want_pcs(const struct roc_sampler *samplers, uint32_t count);
// gpuprof_rocprof_forget_kernels forgets which kernels were chosen for counters, and how often each was counted.
void gpuprof_rocprof_forget_kernels(void);

// gpuprof_rocprof_configure can succeed only once, and no later plan may ask for more than it reserves.
struct roc_failure gpuprof_rocprof_configure(const struct roc_layout *layout, const struct roc_plan *reserved,
                                             const struct roc_service *services, int count);
// gpuprof_rocprof_reserve does the same from within a tool's initialize.
struct roc_failure gpuprof_rocprof_reserve(const struct roc_layout *layout, const struct roc_plan *reserved,
                                           const struct roc_service *services, int count);

// Start and stop alternate, and do not overlap.
struct roc_failure gpuprof_rocprof_start(const struct roc_plan *plan, const char *setup, uint32_t setup_size);
// gpuprof_rocprof_update replaces the plan of the recording that is running. Neither plan uses the profiling hardware.
struct roc_failure gpuprof_rocprof_update(const struct roc_plan *plan, const char *setup, uint32_t setup_size);
void gpuprof_rocprof_stop(uint64_t wait_ns);
// gpuprof_rocprof_leave takes the place of the last stop in a process that is exiting.
void gpuprof_rocprof_leave(uint64_t wait_ns);
// gpuprof_rocprof_start_late adds the thread trace or the counters that were reserved
// to a recording whose plan had neither.
void gpuprof_rocprof_start_late(void);
// gpuprof_rocprof_forked forgets the parent's recording.
void gpuprof_rocprof_forked(void);

#endif
