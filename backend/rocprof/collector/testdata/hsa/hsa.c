// A stand-in for what lies beneath AMD's real rocprofiler-sdk: the kernel
// driver's topology, the HSA runtime and one HIP call. The library wraps these
// tables as it wraps the real ones, so every callback and record is its own.
// No kernel runs, no byte is copied, and thread-trace data is only its header.
//
// Name this library in LD_PRELOAD, because the SDK reads the topology from a
// fixed path. It has one CPU (node 0) and one gfx942 (node 1).
//
// The standin_ functions return 0 on success. Work may be submitted from any
// thread; standin_start, standin_hip, standin_load and standin_unload must not
// overlap with other calls.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include <hsa/amd_hsa_signal.h>
#include <hsa/hsa.h>
#include <hsa/hsa_api_trace_version.h>
#include <hsa/hsa_ext_amd.h>
#include <hsa/hsa_ven_amd_loader.h>
#include <rocprofiler-sdk/rocprofiler.h>

// Many functions here have HSA's signature and need little of it.
#pragma GCC diagnostic ignored "-Wunused-parameter"

#define OK HSA_STATUS_SUCCESS
#define INVALID HSA_STATUS_ERROR_INVALID_ARGUMENT
#define COUNT(array) (sizeof(array) / sizeof *(array))

// Answers a query for an attribute, whose result goes to a pointer named value.
#define ANSWER(attribute, type, answer) \
	case attribute:                     \
		*(type *)value = (answer);      \
		return OK

enum { NOT_PRELOADED = -1, NOT_THE_SDK = -2, OUT_OF_ORDER = -3 };

static void *zeroed(size_t size) {
	void *memory;
	if (posix_memalign(&memory, 64, size))
		abort();
	return memset(memory, 0, size);
}

static void spawn(void *(*run)(void *), void *argument) {
	pthread_t thread;
	if (pthread_create(&thread, NULL, run, argument))
		abort();
	pthread_detach(thread);
}

// The topology, served from memory to the calls that libstdc++ and the SDK make.

#define NODES "/sys/class/kfd/kfd/topology/nodes"
#define ANY_NODE                                                                                  \
	"mem_banks_count 0\ncaches_count 0\nio_links_count 0\ncpu_core_id_base 0\ngds_size_in_kb 0\n" \
	"domain 0\nhive_id 0\nmax_engine_clk_ccompute 2400\n"

static const struct file {
	const char *path, *text; // a folder has no text
} topology[] = {
    {"", NULL},
    {"/", NULL},
    {"/0", NULL},
    {"/0/name", "\n"},
    {"/0/gpu_id", "0\n"},
    {"/0/properties",
     ANY_NODE "cpu_cores_count 2\nsimd_count 0\nsimd_id_base 0\nmax_waves_per_simd 0\nlds_size_in_kb 0\n"
              "num_gws 0\nwave_front_size 0\narray_count 0\nsimd_arrays_per_engine 0\ncu_per_simd_array 0\n"
              "simd_per_cu 0\nmax_slots_scratch_cu 0\ngfx_target_version 0\nvendor_id 0\ndevice_id 0\n"
              "location_id 0\ndrm_render_minor 0\nnum_sdma_engines 0\nnum_sdma_xgmi_engines 0\n"
              "num_sdma_queues_per_engine 0\nnum_cp_queues 0\n"},
    {"/1", NULL},
    {"/1/name", "ip discovery\n"},
    {"/1/gpu_id", "4242\n"},
    {"/1/properties",
     ANY_NODE "cpu_cores_count 0\nsimd_count 1216\nsimd_id_base 2147487744\nmax_waves_per_simd 8\n"
              "lds_size_in_kb 64\nnum_gws 64\nwave_front_size 64\narray_count 32\nsimd_arrays_per_engine 1\n"
              "cu_per_simd_array 10\nsimd_per_cu 4\nmax_slots_scratch_cu 32\ngfx_target_version 90402\n"
              "vendor_id 4098\ndevice_id 29857\nlocation_id 1280\ndrm_render_minor 128\nnum_sdma_engines 2\n"
              "num_sdma_xgmi_engines 14\nnum_sdma_queues_per_engine 8\nnum_cp_queues 24\nnum_xcc 8\n"
              "unique_id 81985529216486895\nmax_engine_clk_fcompute 2100\nlocal_mem_size 0\nfw_version 150\n"
              "capability 0\nsdma_fw_version 19\n"},
};

static bool in_topology(const char *path) { return !strncmp(path, NODES, strlen(NODES)); }

static const struct file *find(const char *path) {
	for (size_t i = 0; i < COUNT(topology); i++)
		if (!strcmp(path + strlen(NODES), topology[i].path))
			return &topology[i];
	errno = ENOENT;
	return NULL;
}

int stat(const char *path, struct stat *status) {
	if (!in_topology(path))
		return fstatat(AT_FDCWD, path, status, 0);
	const struct file *file = find(path);
	if (!file)
		return -1;
	*status = (struct stat){.st_mode = file->text ? S_IFREG | 0444 : S_IFDIR | 0555};
	return 0;
}

FILE *fopen64(const char *path, const char *mode) {
	if (!in_topology(path))
		return ((__typeof__(&fopen64))dlsym(RTLD_NEXT, "fopen64"))(path, mode);
	const struct file *file = find(path);
	if (!file || !file->text)
		return NULL;
	int fd = memfd_create("topology", MFD_CLOEXEC); // a C++ stream reads the descriptor, not the FILE
	if (fd < 0 || pwrite(fd, file->text, strlen(file->text), 0) < 0)
		abort();
	return fdopen(fd, "r");
}

// Conda's libstdc++, which is built for an old glibc, calls these instead.
int __xstat(int version, const char *path, struct stat *status) { return stat(path, status); }
FILE *fopen(const char *path, const char *mode) { return fopen64(path, mode); }

// The SDK names an agent, and so finds its counters, only if libdrm opens it.
int drmOpenRender(int minor) { return memfd_create("render", MFD_CLOEXEC); }
int drmClose(int fd) { return close(fd); }
int amdgpu_device_initialize(int fd, uint32_t *major, uint32_t *minor, void **device) { return 0; }
int amdgpu_device_deinitialize(void *device) { return 0; }
int amdgpu_query_gpu_info(void *device, void *info) { return -ENOSYS; }
const char *amdgpu_get_marketing_name(void *device) { return "Stand-in gfx942"; }

// Signals. One lock guards them, their watchers and the engines' work.

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static int unfinished; // jobs, and the handler that is running

static void release(void) {
	pthread_cond_broadcast(&changed);
	pthread_mutex_unlock(&lock);
}

// The clock is the SDK's own, in nanoseconds.
static uint64_t now(void) {
	struct timespec time;
	clock_gettime(CLOCK_BOOTTIME, &time);
	return time.tv_sec * 1000000000ull + time.tv_nsec;
}

static struct timespec to_timespec(uint64_t ns) { return (struct timespec){ns / 1000000000, ns % 1000000000}; }

// The SDK reaches into a signal for its times, so the layout is the real one.
static amd_signal_t *state(hsa_signal_t signal) { return (amd_signal_t *)signal.handle; }

static bool holds(hsa_signal_t signal, hsa_signal_condition_t condition, hsa_signal_value_t operand) {
	hsa_signal_value_t value = state(signal)->value;
	switch (condition) {
	case HSA_SIGNAL_CONDITION_EQ:
		return value == operand;
	case HSA_SIGNAL_CONDITION_NE:
		return value != operand;
	case HSA_SIGNAL_CONDITION_LT:
		return value < operand;
	default:
		return value >= operand;
	}
}

static hsa_status_t signal_create(hsa_signal_value_t value, uint32_t count, const hsa_agent_t *consumers,
                                  hsa_signal_t *signal) {
	signal->handle = (uintptr_t)zeroed(sizeof(amd_signal_t));
	state(*signal)->kind = AMD_SIGNAL_KIND_USER;
	state(*signal)->value = value;
	return OK;
}

static hsa_status_t amd_signal_create(hsa_signal_value_t value, uint32_t count, const hsa_agent_t *consumers,
                                      uint64_t attributes, hsa_signal_t *signal) {
	return signal_create(value, count, consumers, signal);
}

static hsa_status_t signal_destroy(hsa_signal_t signal) {
	free(state(signal));
	return OK;
}

static hsa_signal_value_t signal_load(hsa_signal_t signal) {
	pthread_mutex_lock(&lock);
	hsa_signal_value_t value = state(signal)->value;
	pthread_mutex_unlock(&lock);
	return value;
}

static void ring_doorbell(hsa_queue_t *queue, uint64_t index);

static void signal_store(hsa_signal_t signal, hsa_signal_value_t value) {
	if (state(signal)->kind == AMD_SIGNAL_KIND_DOORBELL) {
		ring_doorbell((hsa_queue_t *)state(signal)->queue_ptr, value);
		return;
	}
	pthread_mutex_lock(&lock);
	state(signal)->value = value;
	release();
}

static void signal_add(hsa_signal_t signal, hsa_signal_value_t value) {
	pthread_mutex_lock(&lock);
	state(signal)->value += value;
	release();
}

static void signal_subtract(hsa_signal_t signal, hsa_signal_value_t value) { signal_add(signal, -value); }

static hsa_signal_value_t signal_wait(hsa_signal_t signal, hsa_signal_condition_t condition, hsa_signal_value_t operand,
                                      uint64_t timeout_ns, hsa_wait_state_t hint) {
	struct timespec deadline;
	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline.tv_sec += timeout_ns / 1000000000 + 1;
	pthread_mutex_lock(&lock);
	while (!holds(signal, condition, operand) && !pthread_cond_timedwait(&changed, &lock, &deadline)) {
	}
	hsa_signal_value_t value = state(signal)->value;
	pthread_mutex_unlock(&lock);
	return value;
}

static struct watcher {
	struct watcher *next;
	hsa_signal_t signal;
	hsa_signal_condition_t condition;
	hsa_signal_value_t operand;
	hsa_amd_signal_handler handler;
	void *argument;
} *watchers, **last_watcher = &watchers;

static hsa_status_t watch(hsa_signal_t signal, hsa_signal_condition_t condition, hsa_signal_value_t operand,
                          hsa_amd_signal_handler handler, void *argument) {
	struct watcher *watcher = zeroed(sizeof *watcher);
	*watcher = (struct watcher){NULL, signal, condition, operand, handler, argument};
	pthread_mutex_lock(&lock);
	*last_watcher = watcher;
	last_watcher = &watcher->next;
	release();
	return OK;
}

static struct watcher **first_due(void) {
	struct watcher **link = &watchers;
	while (*link && !holds((*link)->signal, (*link)->condition, (*link)->operand))
		link = &(*link)->next;
	return link;
}

// One thread runs every handler, as in the real runtime.
static void *run_watchers(void *unused) {
	for (;;) {
		pthread_mutex_lock(&lock);
		struct watcher **link = first_due();
		while (!*link) {
			pthread_cond_wait(&changed, &lock);
			link = first_due();
		}
		struct watcher *due = *link;
		*link = due->next;
		if (!*link)
			last_watcher = link;
		hsa_signal_value_t value = state(due->signal)->value;
		unfinished++;
		pthread_mutex_unlock(&lock);

		if (due->handler(value, due->argument))
			watch(due->signal, due->condition, due->operand, due->handler, due->argument);
		free(due);
		pthread_mutex_lock(&lock);
		unfinished--;
		release();
	}
	return NULL;
}

static hsa_status_t dispatch_time(hsa_agent_t agent, hsa_signal_t signal, hsa_amd_profiling_dispatch_time_t *time) {
	*time = (hsa_amd_profiling_dispatch_time_t){state(signal)->start_ts, state(signal)->end_ts};
	return OK;
}

static hsa_status_t copy_time(hsa_signal_t signal, hsa_amd_profiling_async_copy_time_t *time) {
	*time = (hsa_amd_profiling_async_copy_time_t){state(signal)->start_ts, state(signal)->end_ts};
	return OK;
}

// Engines. Each is a thread that takes its jobs in order.

struct job {
	struct job *next;
	hsa_signal_t after[5], completion;
	uint64_t duration_ns;
};

struct engine {
	struct job *first, *last;
};

static void submit(struct engine *engine, struct job description) {
	struct job *job = zeroed(sizeof *job);
	*job = description;
	pthread_mutex_lock(&lock);
	*(engine->first ? &engine->last->next : &engine->first) = job;
	engine->last = job;
	unfinished++;
	release();
}

static void *run_engine(void *argument) {
	for (struct engine *engine = argument;;) {
		pthread_mutex_lock(&lock);
		while (!engine->first)
			pthread_cond_wait(&changed, &lock);
		struct job *job = engine->first;
		engine->first = job->next;
		for (size_t i = 0; i < COUNT(job->after); i++)
			while (job->after[i].handle && state(job->after[i])->value)
				pthread_cond_wait(&changed, &lock);
		pthread_mutex_unlock(&lock);

		uint64_t start = now(), end = start + job->duration_ns;
		struct timespec deadline = to_timespec(end);
		while (now() < end)
			clock_nanosleep(CLOCK_BOOTTIME, TIMER_ABSTIME, &deadline, NULL);

		pthread_mutex_lock(&lock);
		amd_signal_t *completion = state(job->completion);
		if (completion) {
			completion->start_ts = start;
			completion->end_ts = end;
			completion->value--;
		}
		unfinished--;
		release();
		free(job);
	}
	return NULL;
}

// Queues. They last as long as the process.

union packet {
	hsa_kernel_dispatch_packet_t dispatch; // its kernarg_address holds the duration in nanoseconds
	hsa_barrier_and_packet_t barrier;
};

typedef void packet_writer(const void *packets, uint64_t count);
typedef void interceptor(const void *packets, uint64_t count, uint64_t index, void *data, packet_writer *write);

struct queue {
	hsa_queue_t public;
	struct engine engine;
	bool may_intercept;
	interceptor *intercept, *tool_intercept; // the SDK's, and one that runs ahead of it
	void *intercept_data, *tool_data;
	_Atomic uint64_t read_index, write_index;
};

static _Thread_local struct queue *writing; // a packet_writer is not told its queue

static void write_packets(const void *packets, uint64_t count) {
	for (const union packet *packet = packets; count--; packet++) {
		struct job job = {.completion = packet->dispatch.completion_signal};
		uint8_t type = packet->dispatch.header >> HSA_PACKET_HEADER_TYPE;
		if (type == HSA_PACKET_TYPE_KERNEL_DISPATCH)
			job.duration_ns = (uintptr_t)packet->dispatch.kernarg_address;
		if (type == HSA_PACKET_TYPE_BARRIER_AND)
			memcpy(job.after, packet->barrier.dep_signal, sizeof job.after);
		submit(&writing->engine, job);
	}
}

static void write_to_sdk(const void *packets, uint64_t count) {
	writing->intercept(packets, count, 0, writing->intercept_data, write_packets);
}

static void enqueue(struct queue *queue, const union packet *packet, uint64_t index) {
	struct queue *outer = writing;
	writing = queue;
	if (queue->tool_intercept)
		queue->tool_intercept(packet, 1, index, queue->tool_data, write_to_sdk);
	else if (queue->intercept)
		write_to_sdk(packet, 1);
	else
		write_packets(packet, 1);
	writing = outer;
}

// The SDK writes its own packets to the ring, and rings once for each.
static void ring_doorbell(hsa_queue_t *queue, uint64_t index) {
	enqueue((struct queue *)queue, (union packet *)queue->base_address + index % queue->size, index);
	((struct queue *)queue)->read_index++;
}

static hsa_status_t queue_create(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type,
                                 void (*on_error)(hsa_status_t, hsa_queue_t *, void *), void *data,
                                 uint32_t private_bytes, uint32_t group_bytes, hsa_queue_t **result) {
	static _Atomic uint64_t ids;
	struct queue *queue = zeroed(sizeof *queue);
	queue->public =
	    (hsa_queue_t){.type = type, .base_address = zeroed(size * sizeof(union packet)), .size = size, .id = ++ids};
	signal_create(0, 0, NULL, &queue->public.doorbell_signal);
	state(queue->public.doorbell_signal)->kind = AMD_SIGNAL_KIND_DOORBELL;
	state(queue->public.doorbell_signal)->queue_ptr = (void *)queue;
	spawn(run_engine, &queue->engine);
	*result = &queue->public;
	return OK;
}

static hsa_status_t intercept_create(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type,
                                     void (*on_error)(hsa_status_t, hsa_queue_t *, void *), void *data,
                                     uint32_t private_bytes, uint32_t group_bytes, hsa_queue_t **result) {
	queue_create(agent, size, type, on_error, data, private_bytes, group_bytes, result);
	((struct queue *)*result)->may_intercept = true;
	return OK;
}

static hsa_status_t intercept_register(struct queue *queue, interceptor *intercept, void *data) {
	if (queue->intercept) {
		queue->tool_intercept = intercept;
		queue->tool_data = data;
	} else if (queue->may_intercept) {
		queue->intercept = intercept;
		queue->intercept_data = data;
	} else {
		return HSA_STATUS_ERROR_INVALID_QUEUE;
	}
	return OK;
}

static uint64_t load_read_index(const hsa_queue_t *queue) { return ((struct queue *)queue)->read_index; }

static uint64_t add_write_index(const hsa_queue_t *queue, uint64_t count) {
	return atomic_fetch_add(&((struct queue *)queue)->write_index, count);
}

// Agents and their memory.

static const hsa_agent_t cpu = {1}, gpu = {2};
enum { HOST_POOL = 1, KERNARG_POOL, DEVICE_POOL };
enum { COPY_NS = 50000 };
static struct engine copier;

static hsa_status_t system_info(hsa_system_info_t attribute, void *value) {
	switch ((int)attribute) {
		ANSWER(HSA_SYSTEM_INFO_TIMESTAMP, uint64_t, now());
		ANSWER(HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY, uint64_t, 1000000000);
	}
	return INVALID;
}

static hsa_status_t status_string(hsa_status_t status, const char **text) {
	*text = "refused by the stand-in HSA";
	return OK;
}

static hsa_status_t iterate_agents(hsa_status_t (*visit)(hsa_agent_t, void *), void *data) {
	hsa_status_t status = visit(cpu, data);
	return status ? status : visit(gpu, data);
}

static hsa_status_t agent_info(hsa_agent_t agent, hsa_agent_info_t attribute, void *value) {
	bool is_gpu = agent.handle == gpu.handle;
	switch ((int)attribute) {
		ANSWER(HSA_AGENT_INFO_DEVICE, hsa_device_type_t, is_gpu ? HSA_DEVICE_TYPE_GPU : HSA_DEVICE_TYPE_CPU);
		ANSWER(HSA_AMD_AGENT_INFO_DRIVER_NODE_ID, uint32_t, is_gpu);
		ANSWER(HSA_AMD_AGENT_INFO_NEAREST_CPU, hsa_agent_t, cpu);
		ANSWER(HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT, uint32_t, 304);
		ANSWER(HSA_AMD_AGENT_INFO_NUM_XCC, uint32_t, 8);
		ANSWER(HSA_AMD_AGENT_INFO_CHIP_ID, uint32_t, 29857);
		ANSWER(HSA_AMD_AGENT_INFO_NUM_SHADER_ENGINES, uint32_t, 32);
		ANSWER(HSA_AMD_AGENT_INFO_NUM_SHADER_ARRAYS_PER_SE, uint32_t, 1);
	case HSA_AGENT_INFO_NAME:
		strcpy(value, is_gpu ? "gfx942" : "cpu");
		return OK;
	}
	return INVALID;
}

static hsa_status_t iterate_pools(hsa_agent_t agent, hsa_status_t (*visit)(hsa_amd_memory_pool_t, void *), void *data) {
	if (agent.handle == gpu.handle)
		return visit((hsa_amd_memory_pool_t){DEVICE_POOL}, data);
	hsa_status_t status = visit((hsa_amd_memory_pool_t){HOST_POOL}, data);
	return status ? status : visit((hsa_amd_memory_pool_t){KERNARG_POOL}, data);
}

static hsa_status_t pool_info(hsa_amd_memory_pool_t pool, hsa_amd_memory_pool_info_t attribute, void *value) {
	switch ((int)attribute) {
		ANSWER(HSA_AMD_MEMORY_POOL_INFO_SEGMENT, hsa_amd_segment_t, HSA_AMD_SEGMENT_GLOBAL);
		ANSWER(HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS, uint32_t,
		       pool.handle == KERNARG_POOL ? HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT
		                                   : HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED);
	}
	return INVALID;
}

// An allocation is zeroed and untouched, and follows a page that holds its size.
enum { PAGE = 4096 };

static hsa_status_t pool_allocate(hsa_amd_memory_pool_t pool, size_t size, uint32_t flags, void **memory) {
	if (size > SIZE_MAX - PAGE)
		return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
	size_t *page = mmap(NULL, PAGE + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (page == MAP_FAILED)
		return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
	*page = size;
	*memory = (char *)page + PAGE;
	return OK;
}

static hsa_status_t pool_free(void *memory) {
	if (!memory)
		return OK;
	size_t *page = (size_t *)((char *)memory - PAGE);
	return munmap(page, PAGE + *page) ? INVALID : OK;
}

static hsa_status_t memory_copy(void *to, const void *from, size_t size) {
	memcpy(to, from, size);
	return OK;
}

static hsa_status_t memory_fill(void *memory, uint32_t value, size_t count) {
	for (size_t i = 0; i < count; i++)
		((uint32_t *)memory)[i] = value;
	return OK;
}

static hsa_status_t async_copy(void *to, hsa_agent_t to_agent, const void *from, hsa_agent_t from_agent, size_t size,
                               uint32_t count, const hsa_signal_t *after, hsa_signal_t completion) {
	submit(&copier, (struct job){.completion = completion, .duration_ns = COPY_NS});
	return OK;
}

// Executables. One address is the handle of an executable, of its code object
// and of its kernel.

struct executable {
	struct image {
		Elf64_Ehdr header;
		uint32_t descriptor[16];
	} image;
	struct executable *previous;
	char uri[96], symbol[];
};

static struct executable *loaded;

static hsa_status_t iterate_code_objects(hsa_executable_t executable,
                                         hsa_status_t (*visit)(hsa_executable_t, hsa_loaded_code_object_t, void *),
                                         void *data) {
	return visit(executable, (hsa_loaded_code_object_t){executable.handle}, data);
}

static hsa_status_t
iterate_symbols(hsa_executable_t executable, hsa_agent_t agent,
                hsa_status_t (*visit)(hsa_executable_t, hsa_agent_t, hsa_executable_symbol_t, void *), void *data) {
	return visit(executable, agent, (hsa_executable_symbol_t){executable.handle}, data);
}

static hsa_status_t code_object_info(hsa_loaded_code_object_t object,
                                     hsa_ven_amd_loader_loaded_code_object_info_t attribute, void *value) {
	struct executable *executable = (struct executable *)object.handle;
#define INFO(name) HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_##name
	switch ((int)attribute) {
		ANSWER(INFO(AGENT), hsa_agent_t, gpu);
		ANSWER(INFO(CODE_OBJECT_STORAGE_TYPE), uint32_t, HSA_VEN_AMD_LOADER_CODE_OBJECT_STORAGE_TYPE_MEMORY);
		ANSWER(INFO(CODE_OBJECT_STORAGE_MEMORY_BASE), uint64_t, object.handle);
		ANSWER(INFO(CODE_OBJECT_STORAGE_MEMORY_SIZE), uint64_t, sizeof(struct image));
		ANSWER(INFO(LOAD_BASE), uint64_t, object.handle);
		ANSWER(INFO(LOAD_DELTA), int64_t, object.handle);
		ANSWER(INFO(LOAD_SIZE), uint64_t, sizeof(struct image));
		ANSWER(INFO(URI_LENGTH), uint32_t, strlen(executable->uri));
	case INFO(URI):
		return memory_copy(value, executable->uri, strlen(executable->uri));
	}
#undef INFO
	return INVALID;
}

static hsa_status_t symbol_info(hsa_executable_symbol_t symbol, hsa_executable_symbol_info_t attribute, void *value) {
	struct executable *executable = (struct executable *)symbol.handle;
#define INFO(name) HSA_EXECUTABLE_SYMBOL_INFO_##name
	switch ((int)attribute) {
		ANSWER(INFO(TYPE), hsa_symbol_kind_t, HSA_SYMBOL_KIND_KERNEL);
		ANSWER(INFO(KERNEL_OBJECT), uint64_t, (uintptr_t)executable->image.descriptor);
		ANSWER(INFO(KERNEL_KERNARG_SEGMENT_SIZE), uint32_t, 24);
		ANSWER(INFO(KERNEL_KERNARG_SEGMENT_ALIGNMENT), uint32_t, 16);
		ANSWER(INFO(KERNEL_GROUP_SEGMENT_SIZE), uint32_t, 0);
		ANSWER(INFO(KERNEL_PRIVATE_SEGMENT_SIZE), uint32_t, 0);
		ANSWER(INFO(NAME_LENGTH), uint32_t, strlen(executable->symbol));
	case INFO(NAME):
		return memory_copy(value, executable->symbol, strlen(executable->symbol));
	}
#undef INFO
	return INVALID;
}

static hsa_status_t host_address(const void *device, const void **host) {
	*host = device;
	return OK;
}

static hsa_status_t extension_table(uint16_t extension, uint16_t major, size_t size, void *table) {
	hsa_ven_amd_loader_1_01_pfn_t loader = {
	    .hsa_ven_amd_loader_query_host_address = host_address,
	    .hsa_ven_amd_loader_executable_iterate_loaded_code_objects = iterate_code_objects,
	    .hsa_ven_amd_loader_loaded_code_object_get_info = code_object_info,
	};
	if (extension == HSA_EXTENSION_AMD_AQLPROFILE)
		return OK; // asked for, and never used
	if (extension != HSA_EXTENSION_AMD_LOADER)
		return INVALID;
	return memory_copy(table, &loader, size < sizeof loader ? size : sizeof loader);
}

// AMD's aqlprofile, which builds the packets for thread trace and counters,
// calls these by name and not through the tables.
#define EXPORT(name, function) __typeof__(function) name __attribute__((alias(#function)))
EXPORT(hsa_system_get_info, system_info);
EXPORT(hsa_system_get_major_extension_table, extension_table);
EXPORT(hsa_iterate_agents, iterate_agents);
EXPORT(hsa_agent_get_info, agent_info);
EXPORT(hsa_amd_agent_iterate_memory_pools, iterate_pools);
EXPORT(hsa_amd_memory_pool_get_info, pool_info);

// The tables. HSA declares them only for C++; each is a version and then one
// pointer for each operation, in the order of the SDK's operation numbers.

struct version {
	uint32_t major, size, step, reserved;
};

static struct table {
	struct version version;
	void *slot[256];
} core, amd, finalizer, image, tools, sampling;

#define CORE(name) core.slot[ROCPROFILER_HSA_CORE_API_ID_hsa_##name]
#define AMD(name) amd.slot[ROCPROFILER_HSA_AMD_EXT_API_ID_hsa_amd_##name]
#define CALL_CORE(name) ((__typeof__(&hsa_##name))CORE(name))
#define CALL_AMD(name) ((__typeof__(&hsa_amd_##name))AMD(name))

static hsa_status_t succeed(void) { return OK; }
static hsa_status_t refuse(void) { return HSA_STATUS_ERROR; }

static struct table *blank(struct table *table, uint32_t major, uint32_t step, uint32_t count) {
	table->version = (struct version){major, sizeof(struct version) + count * sizeof(void *), step, 0};
	for (uint32_t i = 0; i < count; i++)
		table->slot[i] = refuse;
	return table;
}

#define BLANK(table, NAME, count) \
	blank(&table, HSA_##NAME##_API_TABLE_MAJOR_VERSION, HSA_##NAME##_API_TABLE_STEP_VERSION, count)

static void fill_tables(void) {
	CORE(init) = CORE(shut_down) = CORE(queue_destroy) = CORE(executable_freeze) = CORE(executable_destroy) = succeed;
	CORE(system_get_info) = system_info;
	CORE(system_get_major_extension_table) = extension_table;
	CORE(status_string) = status_string;
	CORE(iterate_agents) = iterate_agents;
	CORE(agent_get_info) = agent_info;
	CORE(queue_create) = queue_create;
	AMD(queue_intercept_create) = intercept_create;
	CORE(queue_load_read_index_relaxed) = CORE(queue_load_read_index_scacquire) = load_read_index;
	CORE(queue_add_write_index_relaxed) = CORE(queue_add_write_index_scacq_screl) = add_write_index;
	CORE(memory_copy) = memory_copy;
	CORE(signal_create) = signal_create;
	CORE(signal_destroy) = signal_destroy;
	CORE(signal_load_relaxed) = CORE(signal_load_scacquire) = signal_load;
	CORE(signal_store_relaxed) = CORE(signal_store_screlease) = signal_store;
	CORE(signal_add_relaxed) = CORE(signal_add_screlease) = CORE(signal_add_scacq_screl) = signal_add;
	CORE(signal_subtract_relaxed) = CORE(signal_subtract_screlease) = CORE(signal_subtract_scacq_screl) =
	    signal_subtract;
	CORE(signal_wait_relaxed) = CORE(signal_wait_scacquire) = signal_wait;
	CORE(executable_iterate_agent_symbols) = iterate_symbols;
	CORE(executable_symbol_get_info) = symbol_info;

	AMD(profiling_set_profiler_enabled) = AMD(profiling_async_copy_enable) = succeed;
	AMD(agents_allow_access) = AMD(queue_set_priority) = succeed;
	AMD(profiling_get_dispatch_time) = dispatch_time;
	AMD(profiling_get_async_copy_time) = copy_time;
	AMD(signal_create) = amd_signal_create;
	AMD(signal_async_handler) = watch;
	AMD(queue_intercept_register) = intercept_register;
	AMD(agent_iterate_memory_pools) = iterate_pools;
	AMD(memory_pool_get_info) = pool_info;
	AMD(memory_pool_allocate) = pool_allocate;
	AMD(memory_pool_free) = pool_free;
	AMD(memory_fill) = memory_fill;
	AMD(memory_async_copy) = async_copy;
}

static int hand_over(void *sdk, const char *runtime, uint64_t version, void *table) {
	int (*set_table)(const char *, uint64_t, uint64_t, void **, uint64_t) = dlsym(sdk, "rocprofiler_set_api_table");
	return set_table ? set_table(runtime, version, 0, &table, 1) : NOT_THE_SDK;
}

// Without the topology, the SDK aborts on agents that it does not know.
static bool preloaded(void) {
	Dl_info first, self;
	return dladdr(dlsym(dlopen(NULL, RTLD_LAZY), "fopen64"), &first) && dladdr(topology, &self) &&
	       first.dli_fbase == self.dli_fbase;
}

// What a test calls.

static hsa_queue_t *the_queue;

// standin_start starts HSA under the SDK whose dlopen handle is given, and
// makes a queue on the GPU. It may be called once.
int standin_start(void *sdk) {
	static struct {
		struct version version;
		struct table *core, *amd, *finalizer, *image, *tools, *sampling;
	} root;
	if (!preloaded())
		return NOT_PRELOADED;
	if (root.core)
		return OUT_OF_ORDER;
	root.version = (struct version){HSA_API_TABLE_MAJOR_VERSION, sizeof root, HSA_API_TABLE_STEP_VERSION, 0};
	root.core = BLANK(core, CORE, ROCPROFILER_HSA_CORE_API_ID_LAST);
	root.amd = BLANK(amd, AMD_EXT, ROCPROFILER_HSA_AMD_EXT_API_ID_LAST);
	root.finalizer = BLANK(finalizer, FINALIZER, ROCPROFILER_HSA_FINALIZE_EXT_API_ID_LAST);
	root.image = BLANK(image, IMAGE, ROCPROFILER_HSA_IMAGE_EXT_API_ID_LAST);
	root.tools = BLANK(tools, TOOLS, 6);
	root.sampling = BLANK(sampling, PC_SAMPLING, 7);
	fill_tables();
	spawn(run_watchers, NULL);
	spawn(run_engine, &copier);
	int status = hand_over(sdk, "hsa", 11800, &root);
	if (status)
		return status;
	return CALL_CORE(queue_create)(gpu, 64, HSA_QUEUE_TYPE_MULTI, NULL, NULL, UINT32_MAX, UINT32_MAX, &the_queue);
}

// standin_load loads a code object of 128 bytes, from memory, with one kernel.
// The real loader's symbols end in ".kd"; this one is reported as given.
int standin_load(const char *kernel_symbol) {
	if (!the_queue)
		return OUT_OF_ORDER;
	struct executable *executable = zeroed(sizeof *executable + strlen(kernel_symbol) + 1);
	executable->image = (struct image){
	    .header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
	               .e_type = ET_DYN,
	               .e_machine = EM_AMDGPU,
	               .e_version = EV_CURRENT,
	               .e_ehsize = sizeof(Elf64_Ehdr)},
	    // 32 vector registers, 8 accumulation registers and 48 scalar ones.
	    .descriptor = {[11] = 7, [12] = 4 | 4 << 6},
	};
	snprintf(executable->uri, sizeof executable->uri, "memory://%d#offset=%p&size=%zu", getpid(), (void *)executable,
	         sizeof(struct image));
	strcpy(executable->symbol, kernel_symbol);
	executable->previous = loaded;
	loaded = executable;
	return CALL_CORE(executable_freeze)((hsa_executable_t){(uintptr_t)executable}, NULL);
}

// standin_unload unloads the latest code object that is still loaded.
int standin_unload(void) {
	struct executable *executable = loaded;
	if (!executable)
		return OUT_OF_ORDER;
	int status = CALL_CORE(executable_destroy)((hsa_executable_t){(uintptr_t)executable});
	loaded = executable->previous;
	free(executable);
	return status;
}

// standin_dispatch queues the latest kernel and returns. Kernels run one after
// another, each for exactly its duration.
int standin_dispatch(uint32_t blocks, uint32_t threads, uint32_t lds_bytes, uint64_t duration_ns) {
	if (!loaded)
		return OUT_OF_ORDER;
	if (threads > UINT16_MAX || (uint64_t)blocks * threads > UINT32_MAX)
		return INVALID;
	union packet packet = {.dispatch = {
	                           .header = HSA_PACKET_TYPE_KERNEL_DISPATCH << HSA_PACKET_HEADER_TYPE,
	                           .setup = 1 << HSA_KERNEL_DISPATCH_PACKET_SETUP_DIMENSIONS,
	                           .workgroup_size_x = threads,
	                           .workgroup_size_y = 1,
	                           .workgroup_size_z = 1,
	                           .grid_size_x = blocks * threads,
	                           .grid_size_y = 1,
	                           .grid_size_z = 1,
	                           .group_segment_size = lds_bytes,
	                           .kernel_object = (uintptr_t)loaded->image.descriptor,
	                           .kernarg_address = (void *)duration_ns,
	                       }};
	enqueue((struct queue *)the_queue, &packet, 0);
	return 0;
}

static bool discard_signal(hsa_signal_value_t value, void *signal) {
	free(signal);
	return false;
}

// standin_copy queues a copy between host address 0x10000 and device address
// 0x20000, and returns. A copy of any size takes COPY_NS.
int standin_copy(int to_device, uint64_t bytes) {
	if (!the_queue)
		return OUT_OF_ORDER;
	void *host = (void *)0x10000, *device = (void *)0x20000;
	hsa_signal_t done;
	signal_create(1, 0, NULL, &done);
	int status = to_device ? CALL_AMD(memory_async_copy)(device, gpu, host, cpu, bytes, 0, NULL, done)
	                       : CALL_AMD(memory_async_copy)(host, cpu, device, gpu, bytes, 0, NULL, done);
	return status ? status : (int)watch(done, HSA_SIGNAL_CONDITION_LT, 1, discard_signal, state(done));
}

// standin_allocate allocates device memory and frees it.
int standin_allocate(uint64_t bytes) {
	if (!the_queue)
		return OUT_OF_ORDER;
	void *memory = NULL;
	int status = CALL_AMD(memory_pool_allocate)((hsa_amd_memory_pool_t){DEVICE_POOL}, bytes, 0, &memory);
	return status ? status : (int)CALL_AMD(memory_pool_free)(memory);
}

// standin_wait returns once all queued work has finished and the SDK has
// handled its completion.
int standin_wait(void) {
	pthread_mutex_lock(&lock);
	while (unfinished || *first_due())
		pthread_cond_wait(&changed, &lock);
	pthread_mutex_unlock(&lock);
	return 0;
}

static struct HipDispatchTable hip;

struct launch {
	uint64_t duration_ns;
	int result, status;
};

static hipError_t launch_kernel(hipFunction_t function, unsigned blocks, unsigned blocks_y, unsigned blocks_z,
                                unsigned threads, unsigned threads_y, unsigned threads_z, unsigned lds_bytes,
                                hipStream_t stream, void **arguments, void **extra) {
	struct launch *launch = arguments[0];
	launch->status = standin_dispatch(blocks, threads, lds_bytes, launch->duration_ns);
	return launch->result;
}

// standin_hip starts HIP under the SDK. It may be called once, before or after
// standin_start.
int standin_hip(void *sdk) {
	if (hip.size)
		return OUT_OF_ORDER;
	hip.size = sizeof hip;
	hip.hipModuleLaunchKernel_fn = launch_kernel;
	return hand_over(sdk, "hip", HIP_VERSION_MAJOR * 10000 + HIP_VERSION_MINOR * 100, &hip);
}

// standin_launch is standin_dispatch from within hipModuleLaunchKernel, on the
// null stream. That call returns hip_error, and dispatches whatever it is.
int standin_launch(uint32_t blocks, uint32_t threads, uint32_t lds_bytes, uint64_t duration_ns, int hip_error) {
	if (!hip.size)
		return OUT_OF_ORDER;
	struct launch launch = {duration_ns, hip_error, 0};
	void *arguments[] = {&launch};
	hip.hipModuleLaunchKernel_fn((hipFunction_t)loaded, blocks, 1, 1, threads, 1, 1, lds_bytes, NULL, arguments, NULL);
	return launch.status;
}
