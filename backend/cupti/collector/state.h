// What the collector's files share.

#ifndef GPUPROF_CUPTI_COLLECTOR_STATE_H
#define GPUPROF_CUPTI_COLLECTOR_STATE_H

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#include "abi_gen.h"
#include "collector.h"

#pragma GCC visibility push(hidden)

// FIELD reads a member of one of CUPTI's structs.
#define FIELD(type, base, offset) (*(type const *)((const char *)(base) + OFFSET_##offset))

// TRY returns the failure of one of the collector's functions.
#define TRY(name, ...)                                     \
	do {                                                   \
		uint32_t result = gpuprof_cupti.name(__VA_ARGS__); \
		if (result != CUPTI_SUCCESS)                       \
			return (struct failure){#name, result, 0};     \
	} while (0)

// DRIVER does the same for a function of the driver that few recordings need.
enum { CUDA_ERROR_NOT_FOUND = 500 };
#define DRIVER(name, parameters, ...)                                              \
	do {                                                                           \
		uint32_t(*function) parameters = dlsym(gpuprof_cupti.driver, #name);       \
		uint32_t result = function ? function(__VA_ARGS__) : CUDA_ERROR_NOT_FOUND; \
		if (result)                                                                \
			return (struct failure){#name, result, 0};                             \
	} while (0)

// How much of the ring each class of record leaves to the more urgent ones.
// A flood of markers must cost no kernel. Activity records can wait in CUPTI's buffers;
// a call cannot; and a call's exit, like the recording's end, must never be refused.
enum { SPARE_MARKER = 3 << 20, SPARE_ACTIVITY = 2 << 20, SPARE_CALL = 256 << 10, SPARE_NONE = 0 };

enum { STRING_MAX = 64 << 10 };

// While EDGE, recording is starting or stopping: launches are noted only so that
// the decoder can leave their work out.
enum phase { IDLE, EDGE, RECORDING };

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

// An early keeper takes the markers from before there is a spool, and reports whether it had room.
typedef bool gpuprof_cupti_early_keeper(const struct marker_with_domain *head, const char *name);

struct collector {
#define X(name, parameters) uint32_t(*name) parameters;
	CUPTI_FUNCTIONS(X)
	DRIVER_FUNCTIONS(X)
	OPTIONAL_DRIVER_FUNCTIONS(X)
#undef X
	void *driver, *library, *subscriber;
	struct gpuprof_spool spool;
	gpuprof_cupti_listener *listener;
	gpuprof_cupti_chooser *choose;
	void (*want)(bool recording); // for DO_RESUME and DO_PAUSE
	gpuprof_cupti_early_keeper *_Atomic keep_early;
	uint64_t since; // when it was attached

	_Atomic uint32_t state; // epoch << 16 | phase
	// Callbacks of the last recording may still be reading these at a start.
	_Atomic uint32_t callbacks[PLAN_DOMAINS][PLAN_CALLBACKS];
	_Atomic bool stacks, regions, watching;
	_Atomic bool short_records;
	_Atomic bool names_may_be_stale; // a module has been unloaded, or may have been
	_Atomic bool hears_all_modules;  // it has listened since before the first was loaded
	_Atomic bool has_nodes;          // a graph's node has been made
	_Atomic bool graph_unanswered;   // no record has come since the last graph was launched
	_Atomic bool gave_up;            // a forced flush took the records of work that may still be running
	_Atomic bool migrations_due;     // the next launch is to call gpuprof_cupti_trace_migrations
	_Atomic bool initializing;       // the first cuInit has not finished, and the driver does not call back
	_Atomic uint64_t lost[LOSS_SOURCES];
	_Alignas(128) _Atomic uint32_t launching[16];
};

extern struct collector gpuprof_cupti;

static inline enum phase phase_of(uint32_t state) { return state & 0xffff; }

// launching counts one recording's launch calls that have not returned.
static inline _Atomic uint32_t *launching(uint32_t state) { return &gpuprof_cupti.launching[(state >> 16) % 16]; }

// put appends a record that is made of two parts.
static inline bool put(uint32_t state, enum record_type type, uint32_t spare, const void *head, uint32_t head_size,
                       const void *rest, uint32_t rest_size) {
	struct gpuprof_spool *spool = &gpuprof_cupti.spool;
	char *record = spool->reserve(spool->ring, head_size + rest_size, spare);
	if (!record)
		return false;
	if (head_size)
		memcpy(record, head, head_size);
	if (rest_size)
		memcpy(record + head_size, rest, rest_size);
	spool->commit(record, head_size + rest_size, type, state >> 16);
	return true;
}

// collector.c
void gpuprof_cupti_fault(const char *text, uint32_t result);
void gpuprof_cupti_notice(const char *text);
// gpuprof_cupti_tell is the notice of a failed call that costs no record.
void gpuprof_cupti_tell(const char *function, uint32_t result, const char *consequence);

// kinds.c
struct failure gpuprof_cupti_enable_kinds(const struct plan *plan);
// gpuprof_cupti_disable_kinds leaves out those that stay on, and gpuprof_cupti_disable_work_kinds is for those.
void gpuprof_cupti_disable_kinds(void);
void gpuprof_cupti_disable_work_kinds(void);
// gpuprof_cupti_traces_work reports whether a kind that stays on is enabled.
bool gpuprof_cupti_traces_work(void);
// gpuprof_cupti_swap_kinds disables one kind and enables another. Zero stands for none.
bool gpuprof_cupti_swap_kinds(uint32_t off, uint32_t on);
void gpuprof_cupti_provoke_record(void);

// devices.c
void gpuprof_cupti_put_devices(uint32_t state);
bool gpuprof_cupti_device_of(void *context, uint32_t *device);
struct claim {
	bool held;
	int socket;
	uint64_t device, inode; // of the socket
};
// gpuprof_cupti_claim_gpu reports false if another process has claimed the GPU.
bool gpuprof_cupti_claim_gpu(uint32_t device, struct claim *claim);
void gpuprof_cupti_unclaim_gpu(struct claim *claim);

// flush.c
uint32_t gpuprof_cupti_flush(uint32_t flags);
// gpuprof_cupti_drain flushes until the buffers that were lent before a time are back, which is
// when their work is done. It reports false if the deadline comes first.
bool gpuprof_cupti_drain(uint64_t before, uint64_t deadline);
void gpuprof_cupti_count_drops(void);
bool gpuprof_cupti_put_losses(uint32_t spare);
struct moment gpuprof_cupti_moment(void);
void gpuprof_cupti_tick(void);
void gpuprof_cupti_settle(uint32_t state);

// callbacks.c
void gpuprof_cupti_on_callback(void *user, uint32_t domain, uint32_t id, const void *data);
bool gpuprof_cupti_fence(uint32_t *fence);
uint32_t gpuprof_cupti_thread(void);
void gpuprof_cupti_forget_thread(void);
// While a thread is muted its calls are ours, and their callbacks tell only that.
void gpuprof_cupti_mute(bool muted);
// gpuprof_cupti_report_instant does what DO_RECORD and DO_NOTIFY ask of a callback that has no entry and exit.
void gpuprof_cupti_report_instant(uint32_t state, uint32_t domain, uint32_t id, uint32_t todo, const void *data,
                                  const char *text);

// markers.c
// gpuprof_cupti_send_ranges comes before each record that needs its thread's regions.
void gpuprof_cupti_send_ranges(uint32_t state);

// origins.c
void gpuprof_cupti_note_node(uint32_t state, uint32_t id, const void *data);
void gpuprof_cupti_end_origins(void);

// guard.c
void gpuprof_cupti_guard(bool on);
void gpuprof_cupti_guard_entry(const void *data);
void gpuprof_cupti_guard_exit(const void *data);
// gpuprof_cupti_close_gate returns the time at which the gate opens by itself, which the next two take.
uint64_t gpuprof_cupti_close_gate(void);
void gpuprof_cupti_open_gate(uint64_t until);
bool gpuprof_cupti_gate_stayed_closed(uint64_t until);
// A locked gate holds launches for as long as it takes.
void gpuprof_cupti_lock_gate(void);
void gpuprof_cupti_unlock_gate(void);
// gpuprof_cupti_await_launches reports whether the calls that are past the gate have returned by the deadline.
bool gpuprof_cupti_await_launches(uint64_t deadline);
// gpuprof_cupti_forget_launches is for when the exits of the calls that are past the gate will not be heard.
void gpuprof_cupti_forget_launches(void);
// gpuprof_cupti_break_gate is for a forked child, in which no thread is left to open it.
void gpuprof_cupti_break_gate(void);

// overlap.c
void gpuprof_cupti_overlap_entry(uint32_t state, uint32_t todo, const void *data);
void gpuprof_cupti_overlap_exit(uint32_t todo, const void *data);
bool gpuprof_cupti_has_overlapped(void);

// inspect.c
void gpuprof_cupti_inspect_entry(uint32_t state, uint32_t todo, const void *data);
void gpuprof_cupti_inspect_exit(uint32_t todo, const void *data);

// streams.c
enum { STREAM_PER_THREAD = 2 }; // from cuda.h
uintptr_t gpuprof_cupti_stream_of(uint32_t todo, const void *data);
bool gpuprof_cupti_is_captured(uint32_t todo, const void *data);

// symbols.c
void gpuprof_cupti_name_launch(uint32_t state, uint32_t todo, const void *data);
// These two tell which kernel a node is for, if the thread's call makes one. The parameters are a
// CUDA_KERNEL_NODE_PARAMS.
void gpuprof_cupti_expect_node(uint32_t state, const void *parameters);
void gpuprof_cupti_expect_no_node(void);
void gpuprof_cupti_name_node(uint32_t state, uint64_t node);
// gpuprof_cupti_doubt_nodes is for a call that may put another kernel into a node.
void gpuprof_cupti_doubt_nodes(uint32_t state);
void gpuprof_cupti_forget_symbols(void);

// threads.c
void gpuprof_cupti_name_thread(uint32_t state, uint32_t thread, char *origin);
void gpuprof_cupti_note_seed(uint32_t state, const void *data);

// unified.c
void gpuprof_cupti_begin_migrations(const struct plan *plan);
void gpuprof_cupti_end_migrations(void);
void gpuprof_cupti_note_unified_memory(void);
// gpuprof_cupti_trace_migrations enables them, if they are wanted and the process has unified memory.
void gpuprof_cupti_trace_migrations(void);

// discard.c
void gpuprof_cupti_begin_discarding(void);
void gpuprof_cupti_end_discarding(void);
// gpuprof_cupti_discard_older_work comes as a recording starts, so that its records wait behind none from before.
void gpuprof_cupti_discard_older_work(void);

// unseen.c
void gpuprof_cupti_put_sign(uint32_t state, enum sign sign);
void gpuprof_cupti_put_lasting_signs(uint32_t state);
void gpuprof_cupti_inspect_module(const void *data);
void gpuprof_cupti_inspect_instantiation(uint64_t flags);
void gpuprof_cupti_inspect_kernel(void *function);
void gpuprof_cupti_ask_for_device_graphs(void);
void gpuprof_cupti_check_graphs(bool exiting);

// metrics.c
bool gpuprof_cupti_begin_metrics(const struct plan *plan);
// An exit takes only the last samples. Stopping PC sampling waits for the GPU, so amid work it is left out.
enum metrics_ending { END_ALL, EXIT_WHEN_IDLE, EXIT_AMID_WORK };
void gpuprof_cupti_end_metrics(uint64_t deadline, enum metrics_ending ending);
// gpuprof_cupti_is_overdue reports whether a launch of an earlier recording has left something on.
bool gpuprof_cupti_is_overdue(void);

// counting.c
void gpuprof_cupti_count_entry(uint32_t state, uint32_t todo, const void *data);
void gpuprof_cupti_count_exit(const void *data);
bool gpuprof_cupti_is_counting(void);
void gpuprof_cupti_note_capture(uint32_t todo, bool succeeded);
void gpuprof_cupti_forget_context(void *context);

// sampling.c
void gpuprof_cupti_sample_entry(uint32_t state, const void *data);
void gpuprof_cupti_drain_samples(void);

// pcs.c
void gpuprof_cupti_pcs_entry(uint32_t state, uint32_t todo, const void *data);
void gpuprof_cupti_drain_pcs(void *context, uint64_t wait_ns);
void gpuprof_cupti_on_module(const void *data, bool loaded);
void gpuprof_cupti_release_pcs(void *context);
// gpuprof_cupti_disown_pcs is for a forked child, which must not keep its parent's claims.
void gpuprof_cupti_disown_pcs(void);

// cubins.c
uint32_t gpuprof_cupti_name_cubins(void);
void gpuprof_cupti_note_cubin(const void *module, bool loaded);

// short.c
struct failure gpuprof_cupti_shorten(void *subscriber);
uint32_t gpuprof_cupti_enable_short(void *subscriber, uint32_t kind, const struct short_form *form);
// gpuprof_cupti_widen returns the whole record's size, or zero if CUPTI's layout is not the one asked for.
uint32_t gpuprof_cupti_widen(uint8_t whole[static WHOLE_MAX], uint32_t kind, const struct short_form *form,
                             const uint8_t *record, uint32_t size, const void *info);

// buffers.c
void gpuprof_cupti_on_request(uint8_t **buffer, size_t *size, size_t *max_records);
void gpuprof_cupti_on_complete(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t valid);
// gpuprof_cupti_take_back is given CUPTI's layouts for a buffer of short records, and otherwise NULL.
void gpuprof_cupti_take_back(uint8_t *buffer, size_t valid, const void *info);
void gpuprof_cupti_open_pool(const struct plan *plan);
void gpuprof_cupti_abandon_buffers(uint64_t before);
uint64_t gpuprof_cupti_hash(const char *text, size_t size);
void gpuprof_cupti_pace_buffers(void);
void gpuprof_cupti_shrink_pool(void);
uint64_t gpuprof_cupti_oldest_buffer(void);
int gpuprof_cupti_lent_buffers(void);

#pragma GCC visibility pop

#endif
