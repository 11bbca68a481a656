// A stand-in for libcuda, libcudart, NVTX and libcupti, in one library with
// their ABIs. It copies what those did on an H200, faults included. Its numbers
// are written out here, apart from the generated tables, so that each checks
// the other.
//
// Work takes effect at once, but is given the times that a queue would give it,
// and counts as running until the clock has passed its end.

#define _GNU_SOURCE
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { DOMAIN_DRIVER = 1, DOMAIN_RUNTIME, DOMAIN_RESOURCE, DOMAIN_SYNCHRONIZE, DOMAIN_NVTX, DOMAIN_STATE, DOMAINS };
enum {
	KIND_MEMCPY = 1,
	KIND_MEMSET = 2,
	KIND_SERIAL_KERNEL = 3,
	KIND_CONTEXT = 9,
	KIND_KERNEL = 10,
	KIND_OVERHEAD = 17,
	KIND_MEMCPY2 = 22,
	KIND_MIGRATION = 25,
	KIND_STREAM = 37,
	KIND_SYNCHRONIZATION = 38,
	KIND_MEMORY2 = 49,
	KIND_GRAPH_TRACE = 51,
	KIND_DEVICE_GRAPH = 53,
	KINDS = 64,
};

enum { L2_SIZE = 1 << 20 };

struct callback_data {
	uint32_t site;
	const char *function;
	const void *parameters;
	void *result;
	const char *symbol;
	void *context;
	uint32_t context_id;
	uint64_t *kept;
	uint32_t correlation;
};

struct resource_data {
	void *context, *stream, *descriptor;
};

// A record under construction. Zero offsets mean that it has no GPU times.
struct record {
	uint32_t start_at, end_at;
	uint64_t end;
	_Alignas(8) uint8_t bytes[256];
};
#define SET(record, offset, type, value) memcpy((record).bytes + (offset), &(type){value}, sizeof(type))

struct activity_config {
	size_t size, selection_size, count;
	const int *ids;
};

struct kernel {
	const char *name, *name_in_records;
	uint64_t crc; // of its module
};

#pragma GCC visibility push(hidden)
uint32_t version(void);
uint64_t now(void);
uint64_t stamp(uint64_t time);
void sleep_until(uint64_t time);
uint32_t thread_id(void);
bool legacy_device(void);
void count_events(const char *kernel, uint32_t blocks, uint32_t threads);
bool call_back(uint32_t domain, uint32_t id, const void *data);
bool is_initialized(void);
void break_captures(bool all);
bool tracing_kernels(void), tracing_graphs(void);
bool is_profiling_ranges(void);
size_t count_passes(const char *image, size_t size);
bool count_kernel(uint32_t blocks, uint32_t threads, uint32_t elements);
uint32_t *this_context(void);
uint64_t sample_module(const void *image, size_t size, bool loaded);
void sample_kernel(const struct kernel *kernel, uint32_t blocks, uint32_t correlation);
uint32_t context_error(void);
void wait_with_flushes_held(void);
void prepare_node(const void *graph, void **node, bool is_new);
void note_attributes(void); // of the kernel that the thread is about to launch
void emit(uint32_t kind, struct record *record);
bool choose_fields(uint32_t kind, const struct activity_config *config);
uint32_t short_size(uint32_t kind);
const void *short_layouts(void);
void shorten(uint32_t kind, struct record *record);
uint32_t tracing_objects(void), counting_objects(void), sampling_objects(void);
void reclaim_counters(void), reclaim_samplers(void);

// Every function that a profiler calls has a FAULT_POINT.
uint32_t injected(const char *function);
#define FAULT_POINT                        \
	uint32_t failure = injected(__func__); \
	if (failure)                           \
	return failure
#define UNLESS_FAULT(...) (injected(__func__) ?: (uint32_t)(__VA_ARGS__))

extern _Atomic uint64_t busy_until; // when the GPU falls idle
extern _Atomic uint64_t faults_at;  // when a kernel makes an illegal access, after which nothing runs
extern _Atomic int graph_launches;  // calls in progress
extern _Atomic bool locked_out;     // launches wait for CUPTI
extern _Atomic uint64_t slow_launch_ends;
extern _Atomic bool has_unified_memory;
extern _Atomic uint32_t last_correlation;
extern _Atomic int64_t skew;
extern _Atomic uint32_t hosts, retains; // of the host API, and of the primary context
extern uint32_t context;

// An API call. One within another, or within its entry's callback, shares its correlation id.
struct api_call {
	struct callback_data data;
	uint32_t domain, id, result;
	uint64_t kept;
	bool outermost;
};
void enter(struct api_call *call, uint32_t domain, uint32_t id, const char *function, const char *symbol,
           const void *parameters);
uint32_t leave(struct api_call *call, uint32_t result);
#define ENTER_WITH(domain, id, symbol, parameters) \
	struct api_call call;                          \
	enter(&call, domain, id, __func__, symbol, parameters)
#define ENTER(domain, id, symbol) ENTER_WITH(domain, id, symbol, NULL)
#pragma GCC visibility pop

struct stream;
uint32_t cuLaunchKernel(struct kernel *, uint32_t, uint32_t, uint32_t, uint32_t, uint32_t, uint32_t, uint32_t,
                        struct stream *, void **, void **);
uint32_t cuMemAlloc_v2(void **, size_t);
uint32_t cuMemFree_v2(void *);
uint32_t cuMemcpyHtoD_v2(void *, const void *, size_t);
uint32_t cuProfilerStart(void);
uint32_t cuProfilerStop(void);
