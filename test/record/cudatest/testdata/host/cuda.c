// Steps that use the GPU, with the kernels of the file that HOST_PTX names.

#include "host.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

enum { NON_BLOCKING = 1, CAPTURE_GLOBAL = 0, NOT_INITIALIZED = 3, GRAPH_NODES = 10 };

static void *driver, *context, *module, *stream, *counter;
static void *empty_kernel, *spin_kernel, *increment_kernel, *scale_kernel;
static int (*launch_kernel)(void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void *,
                            void **, void **);

// Every argument of the calls below fits a register.
static int try(const char *name, const uintptr_t a[3]) {
	driver = driver ?: open_library(DRIVER);
	return ((int (*)(uintptr_t, uintptr_t, uintptr_t))symbol(driver, name))(a[0], a[1], a[2]);
}

// After the step "careless", the program goes on when its GPU has failed.
static bool ignores_errors;
static void careless(void) { ignores_errors = true; }

static void check(const char *name, int result) {
	if (result && !ignores_errors)
		fail(name, result);
}

#define CALL(name, a, b, c) check(name, try(name, (uintptr_t[]){(uintptr_t)(a), (uintptr_t)(b), (uintptr_t)(c)}))

// Looking a kernel up loads it, which at its first launch could wait for the GPU.
static void load(void) {
	static char ptx[1 << 16];
	FILE *file = fopen(getenv("HOST_PTX"), "r");
	if (!file || !fread(ptx, 1, sizeof ptx - 1, file))
		fail("read HOST_PTX", 0);
	fclose(file);
	CALL("cuModuleLoadData", &module, ptx, 0);
	CALL("cuModuleGetFunction", &empty_kernel, module, "empty");
	CALL("cuModuleGetFunction", &spin_kernel, module, "spin");
	CALL("cuModuleGetFunction", &increment_kernel, module, "increment");
	CALL("cuModuleGetFunction", &scale_kernel, module, "_ZN4demo5scaleIfEEvjT_PS1_");
}

static void unload(void) { CALL("cuModuleUnload", module, 0, 0); }

static void init(void) {
	int device;
	CALL("cuInit", 0, 0, 0);
	CALL("cuDeviceGet", &device, 0, 0);
	CALL("cuDevicePrimaryCtxRetain", &context, device, 0);
	CALL("cuCtxSetCurrent", context, 0, 0);
	CALL("cuStreamCreate", &stream, NON_BLOCKING, 0);
	CALL("cuMemAlloc_v2", &counter, sizeof(uint32_t), 0);
	launch_kernel = symbol(driver, "cuLaunchKernel");
	load();
}

static void init_refused(void) {
	int result = try("cuInit", (uintptr_t[3]){0});
	if (result != NOT_INITIALIZED)
		fail("cuInit in a forked child", result);
}

// The double reads four arguments of any kernel. All but the first are zero.
static void launch(void *kernel, void *queue, uint64_t argument, long times) {
	uint64_t zero = 0;
	for (long i = 0; i < times; i++)
		check("cuLaunchKernel",
		      launch_kernel(kernel, 1, 1, 1, 1, 1, 1, 0, queue, (void *[]){&argument, &zero, &zero, &zero}, NULL));
}

static void empty(void) { launch(empty_kernel, stream, 0, number); }
static void increment(void) { launch(increment_kernel, stream, (uintptr_t)counter, number); }
static void stray(void) { launch(increment_kernel, stream, 16, 1); } // nothing has that address
static void scale(void) { launch(scale_kernel, stream, 0, number); }
static void spin_ms(void) { launch(spin_kernel, stream, number * 1000000, 1); }
static void allocate(void) { CALL("cuMemAlloc_v2", &(uint64_t){0}, number ?: 1024, 0); }

static void synchronize(void) { CALL("cuCtxSynchronize", 0, 0, 0); }
static void synchronize_stream(void) { CALL("cuStreamSynchronize", stream, 0, 0); }
static void free_counter(void) { CALL("cuMemFree_v2", counter, 0, 0); }
static void new_stream(void) { CALL("cuStreamCreate", &stream, NON_BLOCKING, 0); }
static void profiler_start(void) { CALL("cuProfilerStart", 0, 0, 0); }
static void profiler_stop(void) { CALL("cuProfilerStop", 0, 0, 0); }

static void many_syncs(void) {
	for (long i = 0; i < number; i++)
		synchronize();
}

// Only the double can tell these two things of the thread.
static void print_preparing(void) { printf("%s %d\n", text, try("double_is_preparing_node", (uintptr_t[3]){0})); }
static void print_flushes(void) { printf("%s %d\n", text, try("double_own_flushes", (uintptr_t[3]){0})); }

static void many_windows(void) {
	for (long i = 0; i < number; i++) {
		profiler_start();
		launch(empty_kernel, stream, 0, 1);
		profiler_stop();
	}
}

static void zero(void) {
	CALL("cuMemcpyHtoD_v2", counter, &(uint32_t){0}, sizeof(uint32_t));
	synchronize();
}

static void count(void) {
	uint32_t value;
	synchronize();
	CALL("cuMemcpyDtoH_v2", &value, counter, sizeof value);
	printf("count %u\n", value);
}

static void capture(void) { CALL("cuStreamBeginCapture_v2", stream, CAPTURE_GLOBAL, 0); }

static void replay_capture(uint64_t flags, long times) {
	void *template, *executable;
	CALL("cuStreamEndCapture", stream, &template, 0);
	CALL("cuGraphInstantiateWithFlags", &executable, template, flags);
	for (long i = 0; i < times; i++)
		CALL("cuGraphLaunch", executable, stream, 0);
}

static void replay_once(void) { replay_capture(0, 1); }

static void replay(uint64_t flags) {
	capture();
	launch(increment_kernel, stream, (uintptr_t)counter, GRAPH_NODES);
	replay_capture(flags, number);
}

static void graph(void) { replay(0); }

// device_graph makes one that kernels could launch.
static void device_graph(void) { replay(4); }

struct graph {
	void *template, *first_node, *executable;
};

static struct graph make_graph(long nodes) {
	struct graph g;
	capture();
	launch(empty_kernel, stream, 0, nodes);
	CALL("cuStreamEndCapture", stream, &g.template, 0);
	CALL("cuGraphGetNodes", g.template, &g.first_node, &(size_t){1});
	CALL("cuGraphInstantiateWithFlags", &g.executable, g.template, 0);
	return g;
}

// reshape replays a graph, and changes the shape of its kernel each time.
static void reshape(void) {
	struct graph g = make_graph(1);
	for (unsigned i = 0; i < number; i++) {
		struct {
			void *kernel;
			unsigned shape[6], shared_memory;
			void **arguments, *unused[3];
		} node = {empty_kernel, {1 + i % 3, 1, 1, 1 + i % 5, 1, 1}, .arguments = (void *[]){&(uint64_t){0}}};
		CALL("cuGraphExecKernelNodeSetParams_v2", g.executable, g.first_node, &node);
		CALL("cuGraphLaunch", g.executable, stream, 0);
	}
}

// many_graphs makes graphs of 40 nodes, and destroys them.
static void many_graphs(void) {
	for (long i = 0; i < number; i++) {
		struct graph g = make_graph(40);
		CALL("cuGraphExecDestroy", g.executable, 0, 0);
		CALL("cuGraphDestroy", g.template, 0, 0);
	}
}

// pace launches an empty kernel every millisecond.
static void pace(void) {
	for (long i = 0; i < number; i++) {
		launch(empty_kernel, stream, 0, 1);
		usleep(1000);
	}
}

static pthread_t worker;
static atomic_bool resting;

static void *work(void *unused) {
	CALL("cuCtxSetCurrent", context, 0, 0);
	while (!resting) {
		launch(empty_kernel, stream, 0, 1);
		usleep(1000);
	}
	return unused;
}

// busy does as pace does, on another thread, until idle.
static void busy(void) { check("pthread_create", pthread_create(&worker, NULL, work, NULL)); }

static void idle(void) {
	resting = true;
	pthread_join(worker, NULL);
}

static void *launch_once(void *unused) {
	CALL("cuCtxSetCurrent", context, 0, 0);
	launch(empty_kernel, stream, 0, 1);
	return unused;
}

// many_threads has threads launch one kernel each, one after another.
static void many_threads(void) {
	for (long i = 0; i < number; i++) {
		pthread_t thread;
		check("pthread_create", pthread_create(&thread, NULL, launch_once, NULL));
		pthread_join(thread, NULL);
	}
}

const struct step cuda_steps[] = {
    {"init", init},
    {"init-refused", init_refused},
    {"load", load},
    {"unload", unload},
    {"empty", empty},
    {"increment", increment},
    {"scale", scale},
    {"spin", spin_ms},
    {"free", free_counter},
    {"stray", stray},
    {"careless", careless},
    {"stream", new_stream},
    {"stream-sync", synchronize_stream},
    {"capture", capture},
    {"replay", replay_once},
    {"graph", graph},
    {"device-graph", device_graph},
    {"reshape", reshape},
    {"graphs", many_graphs},
    {"preparing", print_preparing},
    {"pace", pace},
    {"threads", many_threads},
    {"busy", busy},
    {"idle", idle},
    {"allocate", allocate},
    {"sync", synchronize},
    {"syncs", many_syncs},
    {"flushes", print_flushes},
    {"windows", many_windows},
    {"zero", zero},
    {"count", count},
    {"start", profiler_start},
    {"stop", profiler_stop},
    {0},
};
