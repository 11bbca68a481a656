// The driver: streams, the work that runs on them, and graphs.

#include "double.h"

#include <stdio.h>

_Atomic uint64_t busy_until;
_Atomic uint64_t faults_at = UINT64_MAX;
_Atomic int graph_launches;
_Atomic bool locked_out;
_Atomic uint64_t slow_launch_ends;
_Atomic int64_t skew;

struct launch {
	struct kernel *kernel;
	uint32_t blocks, threads, shared;
	uint64_t arguments[4];
};

struct graph {
	uint32_t id, count;
	struct launch *nodes;
	void **blocks; // CUPTI's, for the nodes of an executable graph
	bool traced;   // whole graphs were being timed when it was made
};

struct stream {
	uint32_t id;
	_Atomic uint64_t busy_until;
	struct graph *capture;
	bool is_global;          // the capture's mode
	uint32_t breaking_calls; // when it began
};

struct graph_data {
	void *graph, *original, *node, *original_node;
	uint32_t type;
	void *dependency, *executable;
};

static struct stream default_stream = {.id = 7};

enum { ILLEGAL_ADDRESS = 700 };

uint32_t context_error(void) { return faults_at != UINT64_MAX && now() >= faults_at ? ILLEGAL_ADDRESS : 0; }

static bool makes_illegal_access(const struct launch *l) {
	return !strcmp(l->kernel->name, "increment") && l->arguments[0] < 4096;
}

// schedule gives a record the times of work that joins the end of a queue.
static void schedule(struct stream *s, uint64_t duration, struct record *r) {
	uint64_t start = now() + 2000;
	start = s->busy_until > start ? s->busy_until : start;
	s->busy_until = r->end = start + duration;
	for (uint64_t last = busy_until; last < r->end && !atomic_compare_exchange_weak(&busy_until, &last, r->end);) {
	}
	SET(*r, r->start_at, uint64_t, stamp(start) + skew);
	SET(*r, r->end_at, uint64_t, stamp(r->end) + skew);
}

// compute does what the kernels of kernels.ptx do, and returns the time taken.
static uint64_t compute(const struct launch *l) {
	const char *name = l->kernel->name;
	const uint64_t *a = l->arguments;
	float factor;
	memcpy(&factor, &a[1], sizeof factor);
	if (!strcmp(name, "spin"))
		return a[0];
	if (!strcmp(name, "increment") && !makes_illegal_access(l))
		atomic_fetch_add((_Atomic uint32_t *)a[0], l->blocks * l->threads);
	if (!strcmp(name, "saxpy"))
		for (uint32_t i = 0; i < (uint32_t)a[0]; i++)
			((float *)a[3])[i] += factor * ((float *)a[2])[i];
	if (strstr(name, "scale"))
		for (uint32_t i = 0; i < (uint32_t)a[0]; i++)
			((float *)a[2])[i] *= factor;
	return 640;
}

static void run(const struct launch *l, struct stream *s, uint32_t correlation, uint32_t graph, uint32_t node) {
	struct record r = {.start_at = 16, .end_at = 24};
	// The driver takes a moment to hear of a fault.
	schedule(s, makes_illegal_access(l) ? 1000000 : compute(l), &r);
	if (makes_illegal_access(l) && r.end < faults_at)
		faults_at = r.end;
	count_events(l->kernel->name, l->blocks, l->threads);
	sample_kernel(l->kernel, l->blocks, correlation);
	SET(r, 6, uint16_t, 16);
	SET(r, 44, uint32_t, context);
	SET(r, 48, uint32_t, s->id);
	uint32_t shape[] = {l->blocks, 1, 1, l->threads, 1, 1, 0, l->shared};
	memcpy(r.bytes + 52, shape, sizeof shape);
	SET(r, 92, uint32_t, correlation);
	SET(r, 104, const char *, l->kernel->name_in_records);
	SET(r, 144, uint64_t, (uint64_t)graph << 32 | node);
	SET(r, 156, uint32_t, graph);
	bool replayed = count_kernel(l->blocks, l->threads, strcmp(l->kernel->name, "saxpy") ? 0 : l->arguments[0]);
	if (node == 0) // a graph gets one serial record
		emit(KIND_SERIAL_KERNEL, &r);
	if (replayed)
		r.end = UINT64_MAX; // its concurrent record never finishes
	emit(KIND_KERNEL, &r);
}

// A node's handle points to its id, for as long as the callback runs.
static void tell_node(uint32_t callback, struct graph *g, struct graph *original, uint32_t index) {
	uint64_t id = (uint64_t)g->id << 32 | index, original_id = original ? (uint64_t)original->id << 32 | index : 0;
	struct graph_data data = {.graph = g, .node = &id, .original_node = original ? &original_id : NULL};
	call_back(DOMAIN_RESOURCE, callback, &(struct resource_data){.descriptor = &data});
}

static void add_node(struct graph *g, struct launch l) {
	g->nodes = realloc(g->nodes, ++g->count * sizeof l);
	g->nodes[g->count - 1] = l;
	tell_node(13, g, NULL, g->count - 1);
}

uint32_t cuLaunchKernel(struct kernel *k, uint32_t blocks, uint32_t gy, uint32_t gz, uint32_t threads, uint32_t by,
                        uint32_t bz, uint32_t shared, struct stream *s, void **arguments, void **extra) {
	// A future release launches through a function that no table has.
	struct {
		struct kernel *kernel;
		uint32_t shape[7];
		struct stream *stream;
	} parameters = {k, {blocks, gy, gz, threads, by, bz, shared}, s};
	ENTER_WITH(DOMAIN_DRIVER, version() < 130300 ? 307 : 1900, k->name, &parameters);
	while (locked_out)
		usleep(100);
	injected("a full queue");
	if (context_error())
		return leave(&call, context_error());
	if (threads * by * bz > 1024 || gy * gz != 1 || extra)
		return leave(&call, 1);
	struct launch l = {k, blocks, threads, shared, {0}};
	int count = strcmp(k->name, "saxpy") && !strstr(k->name, "scale") ? 1 : 4; // that compute reads
	for (int i = 0; arguments && i < count; i++)
		memcpy(&l.arguments[i], arguments[i], sizeof l.arguments[i]);
	s = s ?: &default_stream;
	if (s->capture) {
		add_node(s->capture, l);
	} else {
		note_attributes();
		run(&l, s, call.data.correlation, 0, 0);
	}
	return leave(&call, 0);
}

// transfer reports a copy or a memset, whose records begin alike.
static void transfer(uint32_t kind, uint32_t detail, size_t bytes, struct stream *s, uint32_t correlation) {
	struct record r = {.start_at = 16, .end_at = 24};
	schedule(s, 1000 + bytes / 20, &r);
	SET(r, 4, uint32_t, detail);
	SET(r, 8, uint64_t, bytes);
	SET(r, 36, uint32_t, context);
	SET(r, 40, uint32_t, s->id);
	SET(r, 44, uint32_t, correlation);
	emit(kind, &r);
}

uint32_t cuMemcpyHtoD_v2(void *to, const void *from, size_t bytes) {
	ENTER(DOMAIN_DRIVER, 276, NULL);
	memcpy(to, from, bytes);
	transfer(KIND_MEMCPY, 0x030101, bytes, &default_stream, call.data.correlation);
	return leave(&call, 0);
}

uint32_t cuMemcpyDtoH_v2(void *to, const void *from, size_t bytes) {
	ENTER(DOMAIN_DRIVER, 278, NULL);
	memcpy(to, from, bytes);
	transfer(KIND_MEMCPY, 0x010302, bytes, &default_stream, call.data.correlation);
	sleep_until(default_stream.busy_until);
	return leave(&call, 0);
}

uint32_t cuMemsetD8Async(void *to, uint8_t value, size_t bytes, struct stream *s) {
	ENTER(DOMAIN_DRIVER, 216, NULL);
	memset(to, value, bytes);
	transfer(KIND_MEMSET, value, bytes, s, call.data.correlation);
	return leave(&call, 0);
}

static void synchronize(struct stream *s, uint32_t correlation) {
	struct record r = {0};
	SET(r, 4, uint32_t, s ? 3 : 4);
	SET(r, 8, uint64_t, stamp(now()));
	sleep_until(s ? s->busy_until : busy_until);
	SET(r, 16, uint64_t, stamp(now()));
	SET(r, 24, uint32_t, correlation);
	SET(r, 28, uint32_t, context);
	SET(r, 32, uint32_t, s ? s->id : UINT32_MAX);
	emit(KIND_SYNCHRONIZATION, &r);
	call_back(DOMAIN_SYNCHRONIZE, s ? 1 : 2, (void *[]){&context, s});
}

uint32_t cuStreamSynchronize(struct stream *s) {
	ENTER_WITH(DOMAIN_DRIVER, 126, NULL, &s);
	synchronize(s, call.data.correlation);
	return leave(&call, context_error());
}

static _Atomic uint32_t breaking_calls[2]; // of all captures, and of those in the global mode

void break_captures(bool all) {
	breaking_calls[0] += all;
	breaking_calls[1]++;
}

uint32_t cuCtxSynchronize(void) {
	ENTER(DOMAIN_DRIVER, 17, NULL);
	break_captures(true);
	synchronize(NULL, call.data.correlation);
	return leave(&call, context_error());
}

uint32_t cuptiGetStreamIdEx(void *in_context, struct stream *s, uint8_t per_thread, uint32_t *id) {
	return UNLESS_FAULT(*id = (s ?: &default_stream)->id, !in_context || per_thread);
}

// Every kernel uses 10 of the 16 registers that its record has, and no static shared memory.
uint32_t cuFuncGetAttribute(int *value, int attribute, struct kernel *k) {
	return UNLESS_FAULT(*value = attribute == 4 ? 10 : 0, !k);
}

// The lock waits for the GPU's work with all calls held, but only for as long as it is told to.
uint32_t cuCheckpointProcessLock(int process, const uint32_t *timeout_ms) {
	enum { NOT_READY = 600, NOT_SUPPORTED = 801 };
	if (getenv("DOUBLE_NO_CHECKPOINTS"))
		return NOT_SUPPORTED;
	uint64_t deadline = now() + *timeout_ms * 1000000ull;
	locked_out = true;
	bool in_time = busy_until <= deadline;
	sleep_until(in_time ? busy_until : deadline);
	locked_out = in_time;
	return process != getpid() ? 1 : in_time ? 0 : NOT_READY;
}

uint32_t cuCheckpointProcessUnlock(int process, const void *arguments) {
	locked_out = false;
	return process != getpid() || arguments;
}

// A new stream gets the handle of the one that was destroyed last.
static struct stream *_Atomic destroyed_stream;

uint32_t cuStreamCreate(struct stream **s, uint32_t flags) {
	static _Atomic uint32_t last = 12;
	ENTER(DOMAIN_DRIVER, 124, NULL);
	*s = atomic_exchange(&destroyed_stream, NULL) ?: malloc(sizeof **s);
	**s = (struct stream){.id = ++last};
	call_back(DOMAIN_RESOURCE, 3, &(struct resource_data){&context, *s, NULL});
	struct record r = {0};
	uint32_t members[] = {context, (*s)->id, 0, flags + 1, call.data.correlation};
	memcpy(r.bytes + 4, members, sizeof members);
	emit(KIND_STREAM, &r);
	return leave(&call, 0);
}

uint32_t cuStreamDestroy_v2(struct stream *s) {
	call_back(DOMAIN_RESOURCE, 4, &(struct resource_data){&context, s, NULL});
	free(atomic_exchange(&destroyed_stream, s));
	return 0;
}

static struct graph *new_graph(void) {
	static _Atomic uint32_t last;
	struct graph *g = calloc(1, sizeof *g);
	g->id = ++last;
	call_back(DOMAIN_RESOURCE, 9, &(struct resource_data){.descriptor = &(struct graph_data){.graph = g}});
	return g;
}

uint32_t cuStreamBeginCapture_v2(struct stream *s, uint32_t mode) {
	ENTER(DOMAIN_DRIVER, 539, NULL);
	s->is_global = mode == 0;
	s->breaking_calls = breaking_calls[s->is_global];
	s->capture = new_graph();
	return leave(&call, mode > 2);
}

uint32_t cuStreamEndCapture(struct stream *s, struct graph **g) {
	ENTER(DOMAIN_DRIVER, 497, NULL);
	*g = s->capture;
	s->capture = NULL;
	return leave(&call, s->breaking_calls != breaking_calls[s->is_global] ? 901 : 0);
}

uint32_t cuGraphCreate(struct graph **g, uint32_t flags) { return *g = new_graph(), flags; }

uint32_t cuGraphDebugDotPrint(struct graph *g, const char *path, uint32_t flags) {
	FILE *file = fopen(path, "w");
	fprintf(file, "digraph dot {\nsubgraph cluster_%u {\nlabel=\"graph_%u\" graph[style=\"dashed\"];\n}\n}\n", g->id,
	        g->id);
	return fclose(file) || flags;
}

uint32_t cuGraphAddKernelNode_v2(void **node, struct graph *g, void *after, size_t count, struct kernel **parameters) {
	ENTER_WITH(DOMAIN_DRIVER, 689, NULL, ((void *[]){node, g, after, (void *)count, parameters}));
	add_node(g, (struct launch){*parameters, 1, 1, 0, {0}});
	return leave(&call, 0);
}

uint32_t cuStreamIsCapturing(struct stream *s, uint32_t *status) { return UNLESS_FAULT(*status = s && s->capture, 0); }

// Each graph that the host launches has a kernel that launches this one.
static _Atomic uint32_t launched_by_kernels;

uint32_t cuGraphInstantiateWithFlags(struct graph **executable, struct graph *g, uint64_t flags) {
	enum { DEVICE_LAUNCH = 4 };
	ENTER_WITH(DOMAIN_DRIVER, 643, NULL, ((uint64_t[]){(uintptr_t)executable, (uintptr_t)g, flags}));
	struct graph *e = *executable = new_graph();
	e->count = g->count;
	e->traced = tracing_graphs();
	if (flags & DEVICE_LAUNCH)
		launched_by_kernels = e->id;
	e->nodes = g->nodes;
	g->nodes = NULL;
	e->blocks = calloc(e->count, sizeof *e->blocks);
	for (uint32_t i = 0; i < e->count; i++) {
		prepare_node(e, &e->blocks[i], true);
		tell_node(13, e, NULL, i);
		tell_node(20, e, g, i);
	}
	call_back(DOMAIN_RESOURCE, 18,
	          &(struct resource_data){&context, NULL, &(struct graph_data){.graph = g, .executable = e}});
	return leave(&call, (flags & ~DEVICE_LAUNCH) != 0);
}

// From 13.0 on, CUPTI tells of each kernel that changes, with the executable's node as the original.
// The node must be the graph's first.
uint32_t cuGraphExecKernelNodeSetParams_v2(struct graph *e, void *node, struct kernel **parameters) {
	ENTER_WITH(DOMAIN_DRIVER, 692, NULL, ((void *[]){e, node, parameters}));
	e->nodes[0].kernel = *parameters;
	prepare_node(e, &e->blocks[0], false);
	return leave(&call, 0);
}

uint32_t cuGraphExecUpdate_v2(struct graph *e, struct graph *g, void *result) {
	ENTER(DOMAIN_DRIVER, 696, NULL);
	for (uint32_t i = 0; e->count == g->count && i < e->count; i++) {
		if (version() >= 130000 && memcmp(&e->nodes[i], &g->nodes[i], sizeof e->nodes[i]))
			tell_node(22, g, e, i);
		e->nodes[i] = g->nodes[i];
	}
	return leave(&call, e->count == g->count && result ? 0 : 910);
}

uint32_t cuGraphDestroy(struct graph *g) {
	call_back(DOMAIN_RESOURCE, 10, &(struct resource_data){.descriptor = &(struct graph_data){.graph = g}});
	free(g->nodes);
	free(g);
	return 0;
}

uint32_t cuGraphExecDestroy(struct graph *e) {
	for (uint32_t i = 0; i < e->count; i++)
		free(e->blocks[i]);
	free(e->blocks);
	return cuGraphDestroy(e);
}

// This gives only the first node.
uint32_t cuGraphGetNodes(struct graph *g, void **nodes, size_t *count) { return *nodes = g, *count != 1; }

static void run_whole(const struct graph *g, struct stream *s, uint32_t correlation) {
	uint64_t duration = 0;
	for (uint32_t i = 0; i < g->count; i++)
		duration += compute(&g->nodes[i]);
	struct record r = {.start_at = 8, .end_at = 16};
	schedule(s, duration, &r);
	SET(r, 4, uint32_t, correlation);
	uint32_t members[] = {g->id, context, s->id};
	memcpy(r.bytes + 28, members, sizeof members);
	if (g->traced)
		emit(KIND_GRAPH_TRACE, &r);
	SET(r, 4, uint32_t, 0); // the device
	uint32_t of_launched[] = {launched_by_kernels, g->id, 1, context, s->id, 0};
	memcpy(r.bytes + 24, of_launched, sizeof of_launched);
	if (launched_by_kernels)
		emit(KIND_DEVICE_GRAPH, &r);
}

static _Atomic uint64_t next_launch_takes;

// double_slow_down_graph makes the next launch of a graph take some nanoseconds, as on a full queue.
void double_slow_down_graph(uint64_t ns) {
	slow_launch_ends = 0;
	next_launch_takes = ns;
}

uint32_t double_slow_launch_began(void) { return slow_launch_ends != 0; }

static void take_time_if_slow(void) {
	uint64_t ns = atomic_exchange(&next_launch_takes, 0);
	if (!ns)
		return;
	slow_launch_ends = now() + ns;
	sleep_until(slow_launch_ends);
}

uint32_t cuGraphLaunch(struct graph *g, struct stream *s) {
	ENTER_WITH(DOMAIN_DRIVER, 514, NULL, ((void *[]){g, s}));
	graph_launches++;
	take_time_if_slow();
	injected("a full queue");
	// Like the real 12.9, this survives some launches that overlap, but not many.
	static _Atomic int traced, overlaps;
	bool can_crash = version() == 28 && tracing_kernels();
	if (can_crash) {
		int earlier = traced++;
		bool overlapping = earlier || busy_until > (s->busy_until > now() ? s->busy_until : now());
		int count = overlapping ? ++overlaps : 0;
		if (count > 100)
			abort();
	}
	if (tracing_graphs())
		run_whole(g, s, call.data.correlation);
	else
		for (uint32_t i = 0; i < g->count; i++)
			run(&g->nodes[i], s, call.data.correlation, g->id, i);
	traced -= can_crash;
	graph_launches--;
	return leave(&call, 0);
}
