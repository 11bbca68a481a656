// HIP: devices, memory, streams, launches and graphs. Any call starts it.

#include "rocm.h"

#define FILL_KERNEL "__amd_rocclr_fillBufferAligned"
#define COPY_KERNEL "__amd_rocclr_copyBuffer"

struct graph {
	size_t count;
	struct launch *nodes;
	uint64_t id; // the SDK's, for an executable graph
};

static struct device {
	struct stream null_stream;
	const struct kernel *fill, *copy;
} devices[MAX_GPUS];

static _Thread_local int current;

static void start_devices(void) {
	start_runtime(RUNTIME_HSA);
	for (int gpu = 0; gpu < gpus(); gpu++) {
		devices[gpu].null_stream.queue = take_queue(gpu);
		const struct module *own =
		    load_module(IMAGE_MAGIC "__global__ void " FILL_KERNEL "() __global__ void " COPY_KERNEL "()", gpu);
		devices[gpu].fill = find_kernel(own, FILL_KERNEL);
		devices[gpu].copy = find_kernel(own, COPY_KERNEL);
	}
}

static bool has_device(void) {
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, start_devices);
	return gpus();
}

// HSA starts inside the first call of HIP, after that call's own callback.
#define ENTER_HIP(name, ...)    \
	start_runtime(RUNTIME_HIP); \
	ENTER(name, __VA_ARGS__);   \
	if (!has_device())          \
	return leave(&call, HIP_NO_DEVICE)

static struct stream *or_null_stream(struct stream *s) { return s ?: &devices[current].null_stream; }

// A program or library with kernels of its own calls this as it is loaded. It starts
// the SDK, but neither HIP nor HSA.
void *__hipRegisterFatBinary(const void *data) {
	look_for_tools();
	return (void *)data;
}

uint32_t hipInit(uint32_t flags) {
	ENTER_HIP(hipInit, flags);
	return leave(&call, flags ? HIP_INVALID_VALUE : 0);
}

uint32_t hipSetDevice(int32_t gpu) {
	ENTER_HIP(hipSetDevice, gpu);
	if (gpu < 0 || gpu >= gpus())
		return leave(&call, HIP_INVALID_DEVICE);
	current = gpu;
	return leave(&call, 0);
}

uint32_t hipDeviceGetAttribute(int32_t *value, uint32_t attribute, int32_t gpu) {
	enum { WALL_CLOCK_RATE = 10017 };
	ENTER_HIP(hipDeviceGetAttribute, WORD(value), attribute | (uint64_t)gpu << 32);
	if (attribute != WALL_CLOCK_RATE)
		return leave(&call, HIP_INVALID_VALUE);
	*value = CLOCK_KILOHERTZ;
	return leave(&call, 0);
}

uint32_t hipDeviceSynchronize(void) {
	ENTER_HIP(hipDeviceSynchronize, 0);
	wait_until(busy_until[current]);
	return leave(&call, 0);
}

uint32_t hipMalloc(void **address, size_t bytes) {
	ENTER_HIP(hipMalloc, WORD(address), bytes);
	*address = allocate(current, bytes);
	return leave(&call, *address ? 0 : HIP_NO_MEMORY);
}

uint32_t hipFree(void *address) {
	ENTER_HIP(hipFree, WORD(address));
	if (address) {
		wait_until(busy_until[current]);
		deallocate(address);
	}
	return leave(&call, 0);
}

// A small copy, or one within a GPU, is a kernel. The SDK numbers the directions from one.
static uint32_t copy_and_wait(void *to, const void *from, size_t bytes, uint32_t direction) {
	enum { MOST_BY_KERNEL = 16 << 10 };
	if (direction > DEVICE_TO_DEVICE)
		return HIP_INVALID_VALUE;
	struct stream *s = or_null_stream(NULL);
	if (bytes > MOST_BY_KERNEL && direction != DEVICE_TO_DEVICE) {
		copy(to, from, bytes, direction, s);
	} else {
		memmove(to, from, bytes);
		dispatch(&(struct launch){devices[current].copy, {1, 1, 1}, {512, 1, 1}, .duration = 1000 + bytes / 200}, s);
	}
	wait_until(s->busy_until);
	return 0;
}

uint32_t hipMemcpy(void *to, const void *from, size_t bytes, uint32_t kind) {
	ENTER_HIP(hipMemcpy, WORD(to), WORD(from), bytes, kind);
	return leave(&call, copy_and_wait(to, from, bytes, kind + 1));
}

uint32_t hipMemcpyHtoD(void *to, const void *from, size_t bytes) {
	ENTER_HIP(hipMemcpyHtoD, WORD(to), WORD(from), bytes);
	return leave(&call, copy_and_wait(to, from, bytes, HOST_TO_DEVICE));
}

uint32_t hipMemcpyDtoH(void *to, const void *from, size_t bytes) {
	ENTER_HIP(hipMemcpyDtoH, WORD(to), WORD(from), bytes);
	return leave(&call, copy_and_wait(to, from, bytes, DEVICE_TO_HOST));
}

uint32_t hipMemsetAsync(void *to, int32_t value, size_t bytes, struct stream *s) {
	ENTER_HIP(hipMemsetAsync, WORD(to), (uint32_t)value, bytes, WORD(s));
	s = or_null_stream(s);
	memset(to, value, bytes);
	const struct kernel *fill = devices[s->queue->gpu].fill;
	dispatch(&(struct launch){fill, {1 + bytes / 4096, 1, 1}, {256, 1, 1}, .duration = 1000 + bytes / 200}, s);
	return leave(&call, 0);
}

uint32_t hipModuleLoadData(struct module **module, const char *image) {
	enum { INVALID_IMAGE = 200 };
	ENTER_HIP(hipModuleLoadData, WORD(module), WORD(image));
	*module = load_module(image, current);
	return leave(&call, *module ? 0 : INVALID_IMAGE);
}

uint32_t hipModuleGetFunction(const struct kernel **kernel, struct module *module, const char *name) {
	enum { NOT_FOUND = 500 };
	ENTER_HIP(hipModuleGetFunction, WORD(kernel), WORD(module), WORD(name));
	*kernel = module ? find_kernel(module, name) : NULL;
	return leave(&call, *kernel ? 0 : NOT_FOUND);
}

uint32_t hipModuleUnload(struct module *module) {
	ENTER_HIP(hipModuleUnload, WORD(module));
	if (module)
		unload_module(module);
	return leave(&call, module ? 0 : HIP_INVALID_VALUE);
}

uint32_t hipStreamCreateWithFlags(struct stream **s, uint32_t flags) {
	ENTER_HIP(hipStreamCreateWithFlags, WORD(s), flags);
	*s = calloc(1, sizeof **s);
	(*s)->queue = take_queue(current);
	return leave(&call, 0);
}

uint32_t hipStreamDestroy(struct stream *s) {
	ENTER_HIP(hipStreamDestroy, WORD(s));
	free(s);
	return leave(&call, 0);
}

uint32_t hipStreamSynchronize(struct stream *s) {
	ENTER_HIP(hipStreamSynchronize, WORD(s));
	wait_until(or_null_stream(s)->busy_until);
	return leave(&call, 0);
}

static bool is(const struct kernel *k, const char *name) { return !strcmp(k->name, name); }

// run does what the kernels of package hip do.
static void run(const struct launch *l, struct stream *s) {
	if (is(l->kernel, "increment"))
		atomic_fetch_add((_Atomic uint32_t *)l->argument, l->blocks[0] * l->threads[0]);
	struct launch timed = *l;
	timed.duration = is(l->kernel, "spin") && l->argument ? l->argument * (1000000 / CLOCK_KILOHERTZ) : 640;
	dispatch(&timed, s);
}

uint32_t hipModuleLaunchKernel(const struct kernel *k, uint32_t gx, uint32_t gy, uint32_t gz, uint32_t bx, uint32_t by,
                               uint32_t bz, uint32_t shared, struct stream *s, void **arguments, void **extra) {
	start_runtime(RUNTIME_HIP);
	uint64_t words[] = {
	    WORD(k),
	    gx | (uint64_t)gy << 32,
	    gz | (uint64_t)bx << 32,
	    by | (uint64_t)bz << 32,
	    shared,
	    WORD(s),
	    WORD(arguments),
	    WORD(extra),
	};
	// A future release launches through a function that no table has.
	struct call call;
	enter(&call, KIND_HIP,
	      release() == RELEASE_FUTURE ? NUMBER_OF_hipLaunchKernelOfTheFuture : NUMBER_OF_hipModuleLaunchKernel, words,
	      sizeof words);
	if (!has_device())
		return leave(&call, HIP_NO_DEVICE);
	if (!k || extra)
		return leave(&call, HIP_INVALID_VALUE);
	if (!gx || !gy || !gz || (uint64_t)bx * by * bz - 1 >= 1024)
		return leave(&call, HIP_INVALID_CONFIGURATION);
	struct launch l = {k, {gx, gy, gz}, {bx, by, bz}, shared, {0}};
	if (is(k, "spin") || is(k, "increment"))
		memcpy(&l.argument, arguments[0], sizeof l.argument);
	s = or_null_stream(s);
	if (s->capture) {
		s->capture->nodes = realloc(s->capture->nodes, ++s->capture->count * sizeof l);
		s->capture->nodes[s->capture->count - 1] = l;
	} else {
		run(&l, s);
	}
	return leave(&call, 0);
}

uint32_t hipStreamBeginCapture(struct stream *s, uint32_t mode) {
	ENTER_HIP(hipStreamBeginCapture, WORD(s), mode);
	if (!s || s->capture || mode > 2)
		return leave(&call, HIP_INVALID_VALUE);
	s->capture = calloc(1, sizeof *s->capture);
	return leave(&call, 0);
}

uint32_t hipStreamEndCapture(struct stream *s, struct graph **g) {
	ENTER_HIP(hipStreamEndCapture, WORD(s), WORD(g));
	if (!s || !s->capture)
		return leave(&call, HIP_INVALID_VALUE);
	*g = s->capture;
	s->capture = NULL;
	return leave(&call, 0);
}

uint32_t hipGraphInstantiateWithFlags(struct graph **executable, const struct graph *g, uint64_t flags) {
	ENTER_HIP(hipGraphInstantiateWithFlags, WORD(executable), WORD(g), flags);
	if (!g)
		return leave(&call, HIP_INVALID_VALUE);
	static _Atomic uint64_t last_id;
	struct graph *e = *executable = malloc(sizeof *e);
	*e = (struct graph){g->count, calloc(g->count, sizeof *g->nodes), ++last_id};
	for (size_t i = 0; i < g->count; i++)
		e->nodes[i] = g->nodes[i];
	return leave(&call, 0);
}

uint32_t hipGraphDestroy(struct graph *g) {
	ENTER_HIP(hipGraphDestroy, WORD(g));
	if (!g)
		return leave(&call, HIP_INVALID_VALUE);
	free(g->nodes);
	free(g);
	return leave(&call, 0);
}

// The SDK's callbacks for the graph come inside those of the call, and have the call's correlation id.
static void replay(const struct graph *g, struct stream *s) {
	struct event event;
	struct payload p;
	begin_event(&event, KIND_GRAPH, GRAPH_LAUNCH);
	event.correlation = event.count ? join_correlation() : NULL;
	begin_payload(&p, 24);
	SET(p, 8, uint64_t, g->id);
	SET(p, 16, const void *, g);
	call_back(&event, GRAPH_LAUNCH, PHASE_ENTER, &p);
	for (size_t i = 0; i < g->count; i++)
		run(&g->nodes[i], s);
	call_back(&event, GRAPH_LAUNCH, PHASE_EXIT, &p);
	if (event.correlation)
		release_correlation(event.correlation);
}

uint32_t hipGraphLaunch(const struct graph *g, struct stream *s) {
	ENTER_HIP(hipGraphLaunch, WORD(g), WORD(s));
	if (g)
		replay(g, or_null_stream(s));
	return leave(&call, g ? 0 : HIP_INVALID_VALUE);
}
