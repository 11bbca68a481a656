// The CUPTI collector: what Go hands it, and what it writes to the spool.
// "go generate" makes the Go constants and structs of ../internal/wire from this file.

#ifndef GPUPROF_CUPTI_COLLECTOR_H
#define GPUPROF_CUPTI_COLLECTOR_H

#include <stdbool.h>
#include <stdint.h>

#include "spool_gen.h"

enum {
	PLAN_DOMAINS = 8,
	PLAN_CALLBACKS = 2048,
	PLAN_KINDS = 128,
	PLAN_STRINGS = 4,
	PLAN_OWNED = 2,
	MAX_METRICS = 512,
	PLAN_NAMES = 32 << 10,
	PLAN_REASONS = 8 << 10
};

// A plan's actions for one callback.
enum {
	DO_RECORD = 1 << 0,
	DO_NOTIFY = 1 << 1,
	// The same two, unless a launching runtime call encloses this one.
	DO_RECORD_LAUNCH = 1 << 2,
	DO_NOTIFY_LAUNCH = 1 << 3,
	// Enable the callback, even if no other action asks for it.
	DO_WATCH = 1 << 4,
	HAS_SYMBOL = 1 << 5, // the callback names a kernel
	DO_MARKER = 1 << 6,  // see markers.c
	DO_GUARD = 1 << 8,   // see guard.c
	// See origins.c. DO_ORIGIN is for calls, which are never markers.
	DO_NODE = 1u << 31,
	DO_ORIGIN = DO_MARKER,
	// See symbols.c.
	DO_NAME = 1 << 7,
	DO_UNLOAD = 1 << 21,
	// See overlap.c.
	DO_OVERLAP = 1 << 9,
	WAITS = 1 << 11, // and outcomes.c
	LAUNCHES_GRAPH = 1 << 12,
	// What there is to inspect: see inspect.c.
	DO_INSPECT = 7 << 13,
	INSPECT_MODULE = 1 << 13, // of a resource; the rest are of calls
	INSPECT_CHANGE = 1 << 13,
	INSPECT_UNIFIED_MEMORY = 2 << 13,
	INSPECT_FLAGS = 3 << 13,
	INSPECT_FLAGS_IN_STRUCT = 4 << 13,
	INSPECT_KERNEL_NODE = 5 << 13,
	INSPECT_NODE = 6 << 13,
	INSPECT_NODE_V2 = 7 << 13,

	// These four are for the agent.
	DO_FLUSH = 1 << 16, // see gpuprof_cupti_flush_after_wait
	DO_READY = 1 << 17, // cuInit has finished
	DO_RESUME = 1 << 18,
	DO_PAUSE = 1 << 19,
	// See counting.c and sampling.c.
	DO_COUNT = 1 << 20,
	BEGINS_CAPTURE = 1 << 22,
	ENDS_CAPTURE = 1 << 23,
	DO_SAMPLE = 1 << 24,
	// See pcs.c.
	DO_PCS = 1 << 25,
	DO_DRAIN_PCS = 1 << 26,
	DO_CUBIN = 1 << 27,
	// See mapped.c. It is for calls, which have no cubin.
	DO_MAPPING = DO_CUBIN,

	// Which argument has the call's stream.
	STREAM_MASK = 7 << 28,
	STREAM_FIRST = 1 << 28,
	STREAM_SECOND = 2 << 28,
	STREAM_IN_LAUNCH = 3 << 28,  // where cuLaunchKernel has it
	STREAM_IN_CONFIG = 4 << 28,  // the first argument is a CUlaunchConfig
	STREAM_NULL = 5 << 28,       // the call has no such argument, and uses the null stream
	PER_THREAD_STREAM = 1 << 10, // to this function, the null stream is the thread's own

	DO_LASTING = DO_NODE | DO_UNLOAD | DO_INSPECT | DO_READY | DO_RESUME | DO_PAUSE | DO_CUBIN,
	// These only describe a callback, and are no reason to enable it.
	DETAILS = HAS_SYMBOL | WAITS | LAUNCHES_GRAPH | STREAM_MASK | PER_THREAD_STREAM,
};

// Where the fields of a kind's short record go in its whole one. See short.c.
enum { SHORT_FIELDS = 24, WHOLE_MAX = 256 };
struct short_field {
	uint8_t id, size;
	uint16_t offset;
};
struct short_form {
	uint16_t size, count;
	struct short_field fields[SHORT_FIELDS];
};

struct plan_kind {
	bool on;
	bool dump;                      // also report the objects that exist already
	bool apart;                     // it is not enabled with the others
	bool stays_on;                  // see kinds.c
	uint16_t owned[PLAN_OWNED];     // offsets of pointers that the client must free, or 0
	uint16_t strings[PLAN_STRINGS]; // offsets of string pointers, up to the first 0
	struct short_form form;
};

struct plan_metrics {
	uint64_t period; // of sampling, in nanoseconds
	uint32_t count;
	uint32_t one_pass;      // so many of the last names are a list of their own: see counting.c
	uint32_t launches;      // the most to count of each configuration, or zero
	bool choose;            // ask which kernels to count
	bool empty_cache;       // before each counted kernel
	uint32_t kernel_kind;   // it is off during a counted launch
	char names[PLAN_NAMES]; // each ends in a NUL
};

struct plan_pcs {
	uint64_t hardware_buffer, scratch_buffer;
	uint32_t period; // zero for no sampling
	uint32_t per_drain;
	bool serialize;
	uint32_t stride;            // of CUpti_PCSamplingPCData
	char reasons[PLAN_REASONS]; // each ends in a NUL; none means all
};

struct plan {
	uint32_t callbacks[PLAN_DOMAINS][PLAN_CALLBACKS];
	struct plan_kind kinds[PLAN_KINDS];
	bool guarded;        // launches are held while kinds are enabled and disabled
	bool awaits_graphs;  // see enabling.c
	bool checks_overlap; // see overlap.c
	bool stacks;
	bool regions;       // launches have their threads' pushed ranges
	bool small_buffers; // see buffers.c
	bool short_records;
	bool has_unified_memory; // from before the recording
	struct plan_metrics metrics;
	struct plan_pcs pcs;
};

enum record_type {
	RECORD_BEGIN = 1, // struct begin, then the setup text that Go gave
	RECORD_DEVICE,    // struct device
	RECORD_OPEN,      // struct moment: launches count from here
	RECORD_TICK,      // struct moment
	RECORD_CLOSE,     // struct moment: launches no longer count
	RECORD_END,       // a time
	RECORD_CALL,      // struct call, then a launch's origin
	RECORD_INSTANT,   // struct instant
	RECORD_STRING,    // a uint32_t slot, then the text
	RECORD_ACTIVITY,  // CUPTI's record, with slots in place of string pointers
	RECORD_LOSS,      // struct loss
	RECORD_FAULT,     // struct fault, then a text
	RECORD_NOTICE,    // struct notice, then a sentence for the user
	RECORD_MARKER,    // struct marker, then its domain's name, then its own
	RECORD_SYMBOL,    // struct symbol, then its text unless the decoder has it
	RECORD_COUNTERS,  // struct reading, then a whole one's values as doubles
	RECORD_SAMPLE,    // the same

	RECORD_PC_CONTEXT,  // struct pc_context, then each struct stall_reason
	RECORD_CUBIN,       // struct cubin_part, then its bytes
	RECORD_CUBIN_GONE,  // a CRC
	RECORD_PC_FUNCTION, // struct pc_function, then its name; the next PCs are in it
	RECORD_PC,          // struct pc, then each struct stall
	RECORD_PC_TOTALS,   // struct pc_totals

	RECORD_OBSERVATION, // an enum observation, as a uint32_t
	RECORD_THREAD,      // struct named_thread, then an origin with its stack, before a thread's first launch
	RECORD_SEED,        // the uint32_t id of a thread whose launch may be the seed of a backward pass

	RECORD_PLAN,           // the setup text of a plan that replaces the last one
	RECORD_FENCE,          // struct moment: that plan is in force
	RECORD_COUNTED_KERNEL, // struct counted_kernel, then its symbol
	RECORD_ORIGIN,         // struct call, whose value is a stream, then the origin of that wait or allocation
	RECORD_MAPPING,        // struct mapping_call

	RECORD_OUTCOME, // struct call_outcome
	RECORD_HELD,    // as RECORD_ACTIVITY, for an incomplete record in a buffer that CUPTI still has
	RECORD_STALL,   // struct stall_state; the held records since the last one, if any, replace all earlier ones

	// These are also written between recordings, while watching.
	RECORD_OPEN_RANGES = 0x101, // struct open_ranges, then each range's number, then their names, each with a NUL
	RECORD_NODE,                // struct node, then a new one's origin
	RECORD_NODE_NAME,           // a new node's id, then its kernel's symbol
};

enum { MARKER_NAME_MAX = 64 << 10, REGION_NAME_MAX = 1 << 10 };

// A push and a pop are a start and an end that also change their thread's regions.
enum marker_part { MARKER_START, MARKER_END, MARKER_MARK, MARKER_PUSH, MARKER_POP };

// A mark, or one end of a range. The low half of a pushed range's id is its number.
struct marker {
	uint64_t time, id;
	uint32_t thread;
	uint8_t part;
	uint8_t early; // it is from before the recording could begin, and belongs to it all the same
	uint16_t domain_size;
};

// All of a thread's regions, outermost first.
struct open_ranges {
	uint32_t thread, count;
};

// The sizes of the tables that the collector and the decoder both keep. There are PLAN_STRINGS tables of strings.
enum { SYMBOL_SLOTS = 1 << 13, STRING_SLOTS = 4096 };

// The kernel that a launch is of.
struct symbol {
	uint64_t hash;
	uint32_t correlation, unused;
};

// Something that the collector has seen, from which the decoder judges whether a recording is complete.
enum observation {
	SAW_CHILD_KERNELS,
	SAW_DEVICE_GRAPHS,
	SAW_UNREPORTED_GRAPHS,
	SAW_OVERLAP,
	SAW_MIGRATIONS,    // the program has unified memory, and CUPTI traces it
	SAW_NO_MIGRATIONS, // or refuses to
	OBSERVATION_COUNT,
};

struct node {
	uint64_t time, id, original;
	uint32_t thread;
	uint32_t what; // the resource callback
};

// A launch that was chosen for counters has one reading, unless it fails. READING_BEGUN is never written.
enum reading_state { READING_BEGUN, READING_WHOLE, READING_LOST, READING_AMID_CAPTURE };

// It comes before its reading. Its times are the host's, and cover all the passes.
struct counted_kernel {
	uint64_t start, end;
	uint32_t id, device, context, stream;
	uint32_t grid[3], block[3];
	uint32_t shared, registers;
};

struct reading {
	uint64_t start, end;
	uint32_t id; // of the launch, or of the sampled device
	uint32_t state;
};

enum mapping_operation { MAPPING_CREATE, MAPPING_RETAIN, MAPPING_RELEASE, MAPPING_MAP, MAPPING_UNMAP };

// A call for mapped memory that has succeeded. What is not among its arguments is zero.
struct mapping_call {
	uint64_t start, end;
	uint64_t handle, address, bytes;
	uint32_t correlation;
	uint32_t what;   // an enum mapping_operation
	uint32_t device; // UINT32_MAX for memory of the host
	uint32_t unused;
};

struct pc_context {
	uint32_t context, device;
};

struct stall_reason {
	uint32_t index;
	char name[128];
};

enum { LARGEST_CUBIN = 128 << 20 };

// The size is zero for a cubin without line tables.
struct cubin_part {
	uint64_t crc, size, offset;
};

struct pc_function {
	uint64_t crc, time;
	uint32_t context, unused;
};

struct pc {
	uint64_t offset;
	uint32_t correlation, unused;
};

// The samples of one PC that had the reason with this index.
struct stall {
	uint32_t reason, samples;
};

enum { PCS_OVERFLOWED = 1, PCS_LAST = 2, PCS_SKIPPED = 4 };

// CUPTI's counts of samples since the last ones. The total includes the other two.
struct pc_totals {
	uint64_t total, dropped, foreign;
	uint32_t context, flags;
};

struct begin {
	uint32_t version, process;
};

struct device {
	uint64_t memory;
	uint32_t ordinal, processors, major, minor;
	uint8_t uuid[16];
	char pci[24], name[128];
};

struct moment {
	uint64_t time;
	uint64_t other; // RECORD_OPEN: the wall clock. RECORD_TICK: when CUPTI got the oldest buffer that it holds.
	uint32_t fence; // a correlation id above those of all earlier calls
	uint32_t unused;
};

enum { CALL_EXIT = 1, CALL_LAUNCH = 2, CALL_CAPTURED = 4, CALL_OUTSIDE = 8 };

struct call {
	uint64_t time;
	uint32_t correlation, thread;
	uint32_t value; // the context on entry, the result on exit
	uint16_t id;
	uint8_t domain, flags;
};

// For how long the same incomplete record has been the oldest. See stalls.c.
struct stall_state {
	uint64_t since, now;   // since is zero when the stall is over
	uint64_t is_confirmed; // CUPTI has just found that record's work unfinished
};

// How one of the driver's waits ended. One for a stream has that stream's id, if it succeeded.
// An error that the collector asked for has only a result.
struct call_outcome {
	uint32_t correlation, function, result;
	uint32_t context, stream;
};

struct instant {
	struct call call;
	uint64_t object, bytes; // the id of a module or graph, and a module's size
};

// A loss counts the records of one activity kind, or has one of these sources.
enum {
	LOSS_CALLBACKS = PLAN_KINDS, // plus the callback domain
	LOSS_VENDOR = LOSS_CALLBACKS + PLAN_DOMAINS,
	LOSS_READINGS,
	LOSS_MARKERS,
	LOSS_EARLY_MARKERS,
	LOSS_DEEP_RANGES,
	LOSS_SOURCES,
};

struct loss {
	uint64_t source, count;
};

// A fault is a failure after which any number of records may be missing.
struct fault {
	uint32_t result;
};

// Each of these stands for the tracing.NoticeCode of the same name.
enum notice_code { NOTICE_OTHER, NOTICE_DETAIL_LOST, NOTICE_DISTORTED };

struct notice {
	uint32_t code;
};

// A failure names the call that failed. Its argument matters for a kind.
struct failure {
	const char *call;
	uint32_t result, argument;
};

typedef void gpuprof_cupti_listener(struct call *call, char *text);
typedef bool gpuprof_cupti_chooser(char *symbol);

// gpuprof_cupti_attach comes first, once, and takes two handles from dlopen.
// The result's call is NULL on success, here and below.
struct failure gpuprof_cupti_attach(uintptr_t driver, uintptr_t cupti, const struct gpuprof_spool *spool,
                                    gpuprof_cupti_listener *listener, gpuprof_cupti_chooser *chooser);
// gpuprof_cupti_initialize has CUPTI set itself up, which waits for the GPU with all launches locked out.
// A failure is left for the first start to report.
void gpuprof_cupti_initialize(void);
// gpuprof_cupti_find_unified_memory reports whether the process has any, even from when nothing listened.
bool gpuprof_cupti_find_unified_memory(void);
struct failure gpuprof_cupti_device(int ordinal, struct device *device);
// gpuprof_cupti_nvtx_path returns the path by which NVTX finds the library's collector, or NULL if there is none.
const char *gpuprof_cupti_nvtx_path(void);

// Start and stop alternate, and do not overlap. Watch can come before any start.
// After a watch, the DO_LASTING callbacks stay on, and every plan must have them.
struct failure gpuprof_cupti_watch(const struct plan *plan);
struct failure gpuprof_cupti_start(const struct plan *plan, const char *setup, uint32_t setup_size);
// gpuprof_cupti_update replaces the plan of the recording that is running. Neither plan has counters or PC sampling.
// If watching is set, it also does what gpuprof_cupti_watch would.
struct failure gpuprof_cupti_update(const struct plan *plan, const char *setup, uint32_t setup_size, bool watching);
void gpuprof_cupti_stop(uint64_t wait_ns);
// gpuprof_cupti_leave is the stop of a process that is exiting. It leaves CUPTI on.
void gpuprof_cupti_leave(uint64_t wait_ns);

#endif
