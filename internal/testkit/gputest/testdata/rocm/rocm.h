// A stand-in for rocprofiler-sdk, rocprofiler-register, HSA, HIP, hiprtc and
// ROCTx, in one library with their ABIs. It copies what the SDK's source does,
// faults included; none of it was seen on a GPU. Its numbers are written out
// here, apart from the generated tables, so that each checks the other.
//
// Work takes effect at once, but is given the times that a queue would give it,
// and counts as running until the clock has passed its end.

#define _GNU_SOURCE
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum release { RELEASE_0_6, RELEASE_1_0, RELEASE_DEVELOP, RELEASE_1_1, RELEASE_1_3, RELEASE_FUTURE };

enum status {
	SUCCESS = 0,
	ERROR = 1,
	CONTEXT_NOT_FOUND = 2,
	BUFFER_NOT_FOUND = 3,
	KIND_NOT_FOUND = 4,
	OPERATION_NOT_FOUND = 5,
	AGENT_NOT_FOUND = 7,
	COUNTER_NOT_FOUND = 8,
	CONTEXT_INVALID = 10,
	CONTEXT_NOT_STARTED = 11,
	CONTEXT_ID_NOT_ZERO = 13,
	ALREADY_CONFIGURED = 15,
	CONFIGURATION_LOCKED = 16,
	NOT_IMPLEMENTED = 17,
	INCOMPATIBLE_ABI = 18,
	INVALID_ARGUMENT = 19,
	FINALIZED = 21,
	HSA_NOT_LOADED = 22,
	OUT_OF_RESOURCES = 29,
	DISPATCH_CONFLICT = 31,
	NOT_AVAILABLE = 37,
	EXCEEDS_HARDWARE = 38,
	ARCHITECTURE_NOT_SUPPORTED = 39,
};

// The kinds of callback that the double makes.
enum kind {
	KIND_HSA_CORE = 1,
	KIND_HSA_AMD = 2,
	KIND_HIP = 5,
	KIND_MARKER = 7,
	KIND_MARKER_CONTROL = 8,
	KIND_CODE_OBJECT = 10,
	KIND_SCRATCH = 11,
	KIND_DISPATCH = 12,
	KIND_COPY = 13,
	KIND_RCCL = 14,
	KIND_ALLOCATION = 16,
	KIND_RUNTIME = 17,
	KIND_GRAPH = 22, // from 1.3 on
};
enum { GRAPH_LAUNCH = 3 };
enum phase { PHASE_NONE, PHASE_ENTER, PHASE_EXIT };
enum runtime { RUNTIME_HSA = 1, RUNTIME_HIP, RUNTIME_MARKER, RUNTIME_RCCL, RUNTIMES };
enum direction { HOST_TO_HOST = 1, HOST_TO_DEVICE, DEVICE_TO_HOST, DEVICE_TO_DEVICE };

// X(kind, number, name) for each call that the double reports.
#define CALLS(X)                                      \
	X(KIND_HSA_CORE, 7, hsa_queue_create)             \
	X(KIND_HSA_CORE, 42, hsa_signal_store_screlease)  \
	X(KIND_HSA_CORE, 44, hsa_signal_wait_scacquire)   \
	X(KIND_HSA_CORE, 84, hsa_executable_destroy)      \
	X(KIND_HSA_CORE, 86, hsa_executable_freeze)       \
	X(KIND_HSA_AMD, 13, hsa_amd_memory_pool_allocate) \
	X(KIND_HSA_AMD, 14, hsa_amd_memory_pool_free)     \
	X(KIND_HSA_AMD, 15, hsa_amd_memory_async_copy)    \
	X(KIND_HIP, 41, hipDeviceGetAttribute)            \
	X(KIND_HIP, 66, hipDeviceSynchronize)             \
	X(KIND_HIP, 90, hipFree)                          \
	X(KIND_HIP, 136, hipGraphDestroy)                 \
	X(KIND_HIP, 160, hipGraphInstantiateWithFlags)    \
	X(KIND_HIP, 166, hipGraphLaunch)                  \
	X(KIND_HIP, 202, hipInit)                         \
	X(KIND_HIP, 215, hipMalloc)                       \
	X(KIND_HIP, 259, hipMemcpy)                       \
	X(KIND_HIP, 272, hipMemcpyDtoH)                   \
	X(KIND_HIP, 278, hipMemcpyHtoD)                   \
	X(KIND_HIP, 293, hipMemsetAsync)                  \
	X(KIND_HIP, 303, hipModuleGetFunction)            \
	X(KIND_HIP, 308, hipModuleLaunchKernel)           \
	X(KIND_HIP, 310, hipModuleLoadData)               \
	X(KIND_HIP, 316, hipModuleUnload)                 \
	X(KIND_HIP, 327, hipSetDevice)                    \
	X(KIND_HIP, 333, hipStreamBeginCapture)           \
	X(KIND_HIP, 335, hipStreamCreateWithFlags)        \
	X(KIND_HIP, 337, hipStreamDestroy)                \
	X(KIND_HIP, 338, hipStreamEndCapture)             \
	X(KIND_HIP, 346, hipStreamSynchronize)            \
	X(KIND_HIP, 530, hipLaunchKernelOfTheFuture)      \
	X(KIND_MARKER, 0, roctxMarkA)                     \
	X(KIND_MARKER, 1, roctxRangePushA)                \
	X(KIND_MARKER, 2, roctxRangePop)                  \
	X(KIND_MARKER, 3, roctxRangeStartA)               \
	X(KIND_MARKER, 4, roctxRangeStop)                 \
	X(KIND_MARKER_CONTROL, 0, roctxProfilerPause)     \
	X(KIND_MARKER_CONTROL, 1, roctxProfilerResume)    \
	X(KIND_RCCL, 1, ncclAllReduce)
#define X(kind, number, name) KIND_OF_##name = kind, NUMBER_OF_##name = number,
enum { CALLS(X) };
#undef X

enum {
	HIP_INVALID_VALUE = 1,
	HIP_NO_MEMORY = 2,
	HIP_INVALID_CONFIGURATION = 9,
	HIP_NO_DEVICE = 100,
	HIP_INVALID_DEVICE = 101
};

enum {
	MAX_GPUS = 2,
	CPU_AGENT = 0x5100, // the GPUs' handles follow
	SHADER_ENGINES = 8,
	CLOCK_KILOHERTZ = 100000, // of the clock that a kernel reads
	MAX_LISTENERS = 4,        // contexts with the same service
};
#define GPU_AGENT(gpu) ((uint64_t)CPU_AGENT + 1 + (gpu))

// A payload starts with its size. What lies past its known members is noise.
struct payload {
	_Alignas(8) uint8_t bytes[232];
};
#define SET(payload, offset, type, value) memcpy((payload).bytes + (offset), &(type){value}, sizeof(type))

struct context {
	uint64_t id;
	_Atomic bool active;
	enum { TRACE_NONE, TRACE_DISPATCHES, TRACE_DEVICE } thread_trace;
};

struct correlation {
	uint64_t id, ancestor;
	_Atomic uint32_t references;
	struct correlation *outer;
};

// An event goes to the contexts that were active when it began, each with a
// word of its own that lasts until the event's end.
struct event {
	enum kind kind;
	int count;
	const struct service *services[MAX_LISTENERS];
	uint64_t user_data[MAX_LISTENERS];
	uint64_t thread;
	struct correlation *correlation;
};

struct call {
	struct event event;
	int32_t operation;
	uint32_t result_at;
	struct payload payload;
};

struct kernel {
	char name[64];
	uint64_t id;
	uint64_t module, entry; // the second is its first instruction's offset there
};

struct packet;
typedef void packet_writer(const struct packet *packets, uint64_t count);
typedef void interceptor(const struct packet *packets, uint64_t count, uint64_t index, void *data, packet_writer *);

// Streams share a GPU's few queues. Its members up to the read index are laid out as HSA's.
struct queue {
	uint64_t type;
	struct packet *ring;
	uint64_t doorbell;
	uint32_t size;
	uint64_t id;
	_Atomic uint64_t write_index;
	uint64_t others[10];
	_Atomic uint64_t read_index;

	int gpu;
	bool intercepted;
	pthread_mutex_t lock;
	uint64_t next; // to be reported
	interceptor *tool_interceptor;
	void *tool_data;
};

struct stream {
	struct queue *queue;
	_Atomic uint64_t busy_until;
	struct graph *capture;
};

struct launch {
	const struct kernel *kernel;
	uint32_t blocks[3], threads[3], shared;
	union {
		uint64_t argument;
		uint64_t duration; // once it is dispatched
	};
};

// The thread trace of one dispatch.
struct choice {
	const struct tracer *tracer;
	uint64_t agent, dispatch, user_data;
};

// What the hardware counts.
struct activity {
	double waves, ns;
};

// The counting of one dispatch.
struct count {
	const struct config *config;
	uint64_t user_data;
	struct activity activity;
};

// Work on the GPU whose end is still to be reported.
struct completion {
	uint64_t due;
	struct event event;
	int32_t operation;
	enum phase phase;
	struct payload payload;
	struct choice choice;
	struct count count;
	enum scheduling { UNSEEN, FREE_RUNNING, SERIALIZED } scheduling;
};

#pragma GCC visibility push(hidden)
// system.c
enum release release(void);
uint64_t now(void);
void sleep_until(uint64_t time);
uint64_t thread_id(void);
void spawn(void *(*function)(void *), void *argument);
_Noreturn void die(const char *reason);
void begin_payload(struct payload *payload, uint64_t size);

// faults.c
uint32_t injected(const char *function);
void need_driver(void);
#define MAY_FAIL_AS(function)                  \
	do {                                       \
		uint32_t failure = injected(function); \
		if (failure)                           \
			return failure;                    \
	} while (0)
#define MAY_FAIL() MAY_FAIL_AS(__func__)
extern _Atomic uint64_t completion_delay;
extern _Atomic bool fill_thread_trace;
extern _Atomic enum values { VALUES_AFTER, VALUES_BEFORE, VALUES_NEVER } values_come;

// registration.c
bool locked(void);
bool finalized(void);
void look_for_tools(void);
void start_runtime(enum runtime runtime);
bool traced(enum runtime runtime);

// contexts.c
struct context *find_context(uint64_t id);
void stop_contexts(void);
uint32_t active_contexts(void);
bool reserved(enum kind kind);
enum { ANY_OPERATION = -1 };
bool begin_event(struct event *event, enum kind kind, int32_t operation);
void call_back(struct event *event, int32_t operation, enum phase phase, const struct payload *payload);
uint32_t callback_kinds(void);

// buffers.c
void report_retirement(uint64_t correlation);
bool buffer_exists(uint64_t buffer);
void report_sample(uint64_t buffer, uint32_t kind, const struct payload *sample);
void drop_samples(uint64_t buffer, uint64_t count);

// calls.c
struct correlation *join_correlation(void);
void release_correlation(struct correlation *correlation);
void enter(struct call *call, enum kind kind, int32_t operation, const uint64_t *arguments, size_t size);
uint64_t leave(struct call *call, uint64_t result);
// ENTER begins a call. Its arguments are words, laid out as the SDK's struct.
#define ENTER(name, ...)                                                                 \
	struct call call;                                                                    \
	enter(&call, (enum kind)KIND_OF_##name, NUMBER_OF_##name, (uint64_t[]){__VA_ARGS__}, \
	      sizeof((uint64_t[]){__VA_ARGS__}))
#define WORD(pointer) ((uint64_t)(uintptr_t)(pointer))

// agents.c
int gpus(void);

// threadtrace.c
bool thread_trace_reserved(void);
void start_thread_trace(const struct context *context);
void stop_thread_trace(const struct context *context);
void discard_thread_trace(void);
const struct tracer *dispatch_tracer(int gpu);
bool serializes_all(const struct tracer *tracer);
struct choice choose_dispatch(const struct tracer *tracer, const struct queue *queue, uint64_t correlation,
                              uint64_t kernel, uint64_t dispatch);
void finish_dispatch(struct choice choice);

// counters.c
struct counter_record {
	uint64_t id;
	double value;
	uint64_t dispatch, user_data, agent;
};
enum { MAX_RECORDS = 1024 }; // of one configuration
void need_definitions(void);
uint32_t live_configs(void);
const struct config *find_config(uint64_t id);
size_t read_counters(const struct config *config, struct activity activity, struct counter_record *records);

// counting.c
bool dispatch_counting_reserved(void);
bool counting_dispatches(void);
bool has_counted_dispatches(void);
struct count begin_count(const struct payload *dispatch, struct activity activity);
void finish_count(const struct count *count, const struct payload *dispatch);
void note_activity(int gpu, struct activity activity);
void prepare_counting(const struct context *context);
uint32_t start_counting(const struct context *context);
void stop_counting(const struct context *context);
void resume_counting(void);

// serializer.c
void begin_kernel(enum scheduling scheduling);
void end_kernel(enum scheduling scheduling);
void enable_serializer(void);
void abandon_serializer(bool serializing_all);

// pcsampling.c
bool pc_sampling_reserved(void);
void sample_dispatch(int gpu, const struct kernel *kernel, uint64_t dispatch, uint64_t correlation);

// completions.c
void complete_at(uint64_t end, struct completion *completion);
void await_work_at_end(void);
void await_reports(void);

// hsa.c
struct queue *take_queue(int gpu);
void offer_hsa_table(void);
void dispatch(const struct launch *launch, struct stream *stream);
void copy(void *to, const void *from, size_t bytes, enum direction direction, struct stream *stream);
void *allocate(int gpu, size_t bytes);
void deallocate(void *address);
void wait_until(uint64_t time);
extern _Atomic uint64_t busy_until[MAX_GPUS];

// modules.c
struct module *load_module(const char *image, int gpu);
const struct kernel *find_kernel(const struct module *module, const char *name);
void unload_module(struct module *module);
#pragma GCC visibility pop

#define IMAGE_MAGIC "\177ELF of the double\n"
