// CUPTI: the subscriber, and activity buffers.

#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "double.h"

enum {
	INVALID_PARAMETER = 1,
	MAX_LIMIT_REACHED = 12,
	NOT_COMPATIBLE = 14,
	NOT_INITIALIZED = 15,
	MULTIPLE_SUBSCRIBERS = 39,
	IDS = 2048
};

typedef void callback_function(void *, uint32_t, uint32_t, const void *);
typedef void request_function(uint8_t **, size_t *, size_t *);
typedef void complete_function(void *, uint32_t, uint8_t *, size_t, size_t);

// CUPTI keeps its subscribers in a list, which ends with list_end.
static struct subscriber {
	struct subscriber *next;
	callback_function *function;
} list_end, *_Atomic subscriber;

static _Atomic bool heard[DOMAINS][IDS], enabled[KINDS], system_ids;
static uint64_t (*_Atomic clock_callback)(void);
static request_function *_Atomic request;
static complete_function *_Atomic complete;
static void (*_Atomic complete_v2)(uint8_t *, size_t, size_t, const void *); // once set, it gets every client's buffers
static _Atomic bool short_records, skips_zeroing;
static _Atomic size_t dropped;

struct buffer {
	struct buffer *next;
	uint8_t *memory;
	size_t size, used, count;
	size_t completed; // so many of its first records of work have their times
	bool is_closed;
	pid_t thread; // that asked for it
	struct work {
		uint8_t *record, *start, *end;
		uint64_t times[2];
		uint64_t time; // when it ends
		void *block;   // from the launching thread, and freed on the one that delivers the buffer
	} timed[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER, delivering = PTHREAD_MUTEX_INITIALIZER;
static struct buffer *buffers; // the newest first; only that one takes records

uint32_t version(void) {
	static _Atomic uint32_t chosen;
	if (!chosen)
		chosen = atoi(getenv("DOUBLE_CUPTI_VERSION") ?: "130001");
	return chosen;
}

uint64_t now(void) {
	struct timespec t;
	clock_gettime(CLOCK_BOOTTIME, &t);
	return t.tv_sec * 1000000000ull + t.tv_nsec;
}

// stamp turns a time of now's into one on the client's clock: the wall clock,
// unless it has given another.
uint64_t stamp(uint64_t t) {
	uint64_t (*clock)(void) = atomic_load(&clock_callback);
	int64_t offset = (clock ? clock() : time(NULL) * 1000000000ull) - now();
	return llabs(offset) < 60000000000 ? t : t + offset;
}

void sleep_until(uint64_t time) {
	for (uint64_t t = now(); t < time; t = now())
		usleep((time - t) / 1000 < 100000 ? (time - t) / 1000 : 100000);
}

uint32_t thread_id(void) { return system_ids ? (uint32_t)syscall(SYS_gettid) : (uint32_t)pthread_self(); }

static _Atomic bool is_set_up, lacks_table;
static pthread_key_t thread_state;

// Once CUPTI is set up, it hears calls with or without a subscriber.
static void hear_call(void) {
	if (!is_set_up)
		return;
	bool lacked_table = lacks_table;
	pthread_getspecific(thread_state);
	if (lacked_table && lacks_table)
		raise(SIGSEGV);
}

bool call_back(uint32_t domain, uint32_t id, const void *data) {
	hear_call();
	// No lock keeps the entry from being freed meanwhile.
	struct subscriber *entry = subscriber;
	if (!entry || !heard[domain][id])
		return false;
	entry->function(NULL, domain, id, data);
	if (entry->next != &list_end)
		raise(SIGSEGV);
	return true;
}

bool tracing_kernels(void) { return enabled[KIND_KERNEL]; }
bool tracing_graphs(void) { return enabled[KIND_GRAPH_TRACE]; }

uint32_t tracing_objects(void) {
	uint32_t count = !!subscriber;
	for (int kind = 0; kind < KINDS; kind++)
		count += enabled[kind];
	return count;
}

static uint32_t record_size(uint32_t kind) {
	if (short_records)
		return short_size(kind);
	switch (kind) {
	case KIND_SERIAL_KERNEL:
	case KIND_KERNEL:
		return version() < 130000 ? 208 : version() < 130100 ? 216 : version() < 130300 ? 224 : 248;
	case KIND_MEMCPY:
		return 96;
	case KIND_MEMSET:
		return 88;
	case KIND_MEMORY2:
		return 128;
	case KIND_GRAPH_TRACE:
		return 56;
	case KIND_MIGRATION:
		return 104;
	case KIND_STREAM:
		return 24;
	default:
		return 56;
	}
}

static _Atomic uint32_t last_room;

// double_buffer_size is that of the last buffer that a client lent.
uint32_t double_buffer_size(void) { return last_room; }

// A record of work is in its buffer from its launch on, without times and with this bit in the last byte of its kind.
enum { INCOMPLETE = 0x80 };

static struct work withhold_times(uint8_t *at, const struct record *record) {
	struct work w = {at, at + record->start_at, at + record->end_at, .time = record->end, .block = malloc(56)};
	memcpy(&w.times[0], w.start, 8);
	memcpy(&w.times[1], w.end, 8);
	memset(w.start, 0, 8);
	memset(w.end, 0, 8);
	at[3] |= INCOMPLETE;
	return w;
}

// After a fault no record gets its times, even if its work had finished.
static bool give_times(const struct work *w, uint64_t time) {
	if (w->time > time || time >= faults_at)
		return false;
	memcpy(w->start, &w->times[0], 8);
	memcpy(w->end, &w->times[1], 8);
	w->record[3] &= ~INCOMPLETE;
	return true;
}

// From 13.0 on, each thread has a buffer of its own. This copies that only for threads that launch one after another.
static bool is_of_another_thread(const struct buffer *b) {
	static _Atomic int wanted = -1;
	if (wanted < 0)
		wanted = !!getenv("DOUBLE_THREAD_BUFFERS");
	return wanted && b->thread != syscall(SYS_gettid);
}

void emit(uint32_t kind, struct record *record) {
	if (!enabled[kind])
		return;
	// A counted kernel's serial record corrupts the heap once a copy has been traced.
	static _Atomic bool traced_a_copy;
	if (kind == KIND_MEMCPY)
		traced_a_copy = true;
	if (kind == KIND_SERIAL_KERNEL && is_profiling_ranges() && traced_a_copy)
		abort();
	uint32_t size = record_size(kind);
	SET(*record, 0, uint32_t, kind);
	struct record shortened = *record;
	if (short_records)
		shorten(kind, record = &shortened);
	pthread_mutex_lock(&lock);
	struct buffer *b = buffers;
	if (!b || b->is_closed || b->used + size > b->size || is_of_another_thread(b)) {
		uint8_t *memory = NULL;
		size_t room = 0, max_records;
		atomic_load (&request)(&memory, &room, &max_records);
		last_room = room;
		// CUPTI would misread a buffer that is said to be zeroed and is not.
		if (memory && skips_zeroing && (memory[0] || memcmp(memory, memory + 1, room - 1)))
			abort();
		b = memory ? calloc(1, sizeof *b + room / 24 * sizeof b->timed[0]) : NULL;
		if (b) {
			*b = (struct buffer){.next = buffers, .memory = memory, .size = room, .thread = syscall(SYS_gettid)};
			buffers = b;
		}
	}
	if (b) {
		uint8_t *at = memcpy(b->memory + b->used, record->bytes, size);
		b->used += size;
		if (record->end_at)
			b->timed[b->count++] = withhold_times(at, record);
	} else {
		dropped++;
	}
	pthread_mutex_unlock(&lock);
}

enum reach { FULL_ONES, FINISHED_ONES, ALL };

// complete_in_order gives records their times, up to the first of unfinished work. It returns the buffer of
// that one, or NULL.
static struct buffer *complete_in_order(struct buffer *b, uint64_t time) {
	struct buffer *unfinished = b->next ? complete_in_order(b->next, time) : NULL;
	while (!unfinished && b->completed < b->count && give_times(&b->timed[b->completed], time))
		b->completed++;
	return unfinished ?: b->completed < b->count ? b : NULL;
}

static void deliver(enum reach reach) {
	struct buffer *ready = NULL;
	pthread_mutex_lock(&delivering);
	pthread_mutex_lock(&lock);
	uint64_t time = now();
	if (buffers && reach == FINISHED_ONES && version() >= 130000) // a flush also ends the buffer in use
		buffers->is_closed = true;
	// Buffers come back in order, so none that is newer than an unfinished one does.
	struct buffer *examined = buffers && reach == FULL_ONES ? buffers->next : buffers;
	struct buffer *oldest_unfinished = examined ? complete_in_order(examined, time) : NULL;
	for (struct buffer **link = &buffers, *newest = buffers, *b; (b = *link);) {
		bool is_held = oldest_unfinished;
		oldest_unfinished = b == oldest_unfinished ? NULL : oldest_unfinished;
		if (reach == ALL || (!is_held && (reach == FINISHED_ONES || b != newest))) {
			*link = b->next;
			b->next = ready;
			ready = b;
		} else {
			link = &b->next;
		}
	}
	pthread_mutex_unlock(&lock);
	while (ready) {
		struct buffer *b = ready;
		ready = b->next;
		// A forced flush destroys the times of work that has not finished.
		for (size_t i = b->completed; i < b->count; i++) {
			give_times(&b->timed[i], time);
			b->timed[i].record[3] &= ~INCOMPLETE;
		}
		if (complete_v2)
			atomic_load (&complete_v2)(b->memory, b->size, b->used, short_layouts());
		else
			atomic_load (&complete)(NULL, 0, b->memory, b->size, b->used);
		for (size_t i = 0; i < b->count; i++)
			free(b->timed[i].block);
		free(b);
	}
	pthread_mutex_unlock(&delivering);
}

// No flush returns while a call that frees memory waits for the GPU.
void wait_with_flushes_held(void) {
	if (busy_until <= now())
		return;
	pthread_mutex_lock(&delivering);
	sleep_until(busy_until);
	pthread_mutex_unlock(&delivering);
}

static void *work(void *unused) {
	for (;; usleep(1000))
		deliver(FULL_ONES);
	return unused;
}

// CUPTI waits for the GPU as it sets itself up, and as 12.x disables kernel records.
static void lock_launches_out(void) {
	locked_out = true;
	sleep_until(busy_until);
	locked_out = false;
}

static void start_worker(void) {
	lock_launches_out();
	pthread_t worker;
	pthread_create(&worker, NULL, work, NULL);
	pthread_detach(worker);
	pthread_key_create(&thread_state, NULL);
	free((void *volatile){NULL}); // so that the loader has bound this function, as it has by now for CUPTI
	is_set_up = true;
}

static void set_up(void) {
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, start_worker);
}

// A subscription lacks its table of callbacks for some 100 ns, which a test can make longer.
static void allocate_table(void) {
	if (!getenv("DOUBLE_SLOW_SUBSCRIPTION"))
		return;
	lacks_table = true;
	usleep(2000);
	lacks_table = false;
}

uint32_t cuptiGetVersion(uint32_t *v) {
	FAULT_POINT;
	*v = version();
	return 0;
}

uint32_t cuptiGetTimestamp(uint64_t *time) {
	FAULT_POINT;
	*time = stamp(now());
	return 0;
}

uint32_t cuptiGetCallbackName(uint32_t domain, uint32_t id, const char **name) {
	FAULT_POINT;
	if (domain != DOMAIN_DRIVER || id != 1900 || version() < 130300)
		return INVALID_PARAMETER;
	*name = "cuLaunchKernelOfTheFuture_v2";
	return 0;
}

uint32_t cuptiSubscribe(void **handle, callback_function *function, void *user) {
	(void)user;
	FAULT_POINT;
	struct subscriber *none = NULL, *entry = malloc(sizeof *entry);
	*entry = (struct subscriber){&list_end, function};
	if (!atomic_compare_exchange_strong(&subscriber, &none, entry)) {
		free(entry);
		return MULTIPLE_SUBSCRIBERS;
	}
	set_up();
	allocate_table();
	*handle = entry;
	return 0;
}

uint32_t cuptiUnsubscribe(void *handle) {
	FAULT_POINT;
	free(atomic_exchange(&subscriber, NULL));
	return handle ? 0 : INVALID_PARAMETER;
}

uint32_t cuptiEnableCallback(uint32_t on, void *handle, uint32_t domain, uint32_t id) {
	FAULT_POINT;
	if (!handle || domain >= DOMAINS || id >= IDS)
		return INVALID_PARAMETER;
	heard[domain][id] = on;
	return 0;
}

uint32_t cuptiEnableAllDomains(uint32_t on, void *handle) {
	FAULT_POINT;
	for (int i = 0; i < DOMAINS * IDS; i++)
		atomic_store_explicit(&heard[i / IDS][i % IDS], on, memory_order_relaxed);
	return handle ? 0 : INVALID_PARAMETER;
}

uint32_t cuptiActivityRegisterTimestampCallback(uint64_t (*function)(void)) {
	FAULT_POINT;
	clock_callback = function;
	return 0;
}

uint32_t cuptiGetThreadIdType(uint32_t *type) {
	FAULT_POINT;
	set_up();
	*type = system_ids;
	return 0;
}

uint32_t cuptiSetThreadIdType(uint32_t type) {
	FAULT_POINT;
	system_ids = type == 1;
	return 0;
}

uint32_t cuptiActivityRegisterCallbacks(request_function *on_request, complete_function *on_complete) {
	FAULT_POINT;
	if (short_records)
		return NOT_COMPATIBLE;
	request = on_request;
	complete = on_complete;
	return 0;
}

uint32_t cuptiActivityRegisterCallbacks_v2(void *handle, request_function *on_request, void *on_complete) {
	FAULT_POINT;
	request = on_request; // its fourth argument says nothing
	complete_v2 = on_complete;
	return handle ? 0 : INVALID_PARAMETER;
}

uint32_t cuptiActivitySetAttribute(uint32_t attribute, size_t *size, uint8_t *value) {
	FAULT_POINT;
	if (attribute != 5 || *size != 1)
		return INVALID_PARAMETER;
	skips_zeroing = *value;
	return 0;
}

uint32_t double_skips_zeroing(void) { return skips_zeroing; }

uint32_t cuptiActivitySetAttribute_v2(void *handle, uint32_t attribute, size_t *size, uint8_t *value) {
	FAULT_POINT;
	if (!handle || attribute != 11 || *size != 1)
		return INVALID_PARAMETER;
	short_records = *value;
	return 0;
}

static _Atomic bool migrations_configured;

uint32_t cuptiActivityConfigureUnifiedMemoryCounter(void *counters, uint32_t count) {
	FAULT_POINT;
	migrations_configured = is_initialized() && counters && count;
	return migrations_configured ? 0 : NOT_INITIALIZED;
}

// The real 13.0 and 13.2 flush ever more slowly after that.
static _Atomic bool enabled_amid_graph;

uint32_t double_enabled_amid_graph(void) { return enabled_amid_graph; }

static uint32_t enable(uint32_t kind) {
	if (now() < slow_launch_ends)
		enabled_amid_graph = true;
	if (kind == KIND_MIGRATION && !migrations_configured)
		return NOT_INITIALIZED;
	if (kind >= KINDS || kind == 28)
		return NOT_COMPATIBLE;
	enabled[kind] = true;
	return 0;
}

uint32_t cuptiActivityEnable(uint32_t kind) { return UNLESS_FAULT(short_records ? NOT_COMPATIBLE : enable(kind)); }

uint32_t cuptiActivityEnableAndDump(uint32_t kind) {
	uint32_t result = UNLESS_FAULT(short_records ? NOT_COMPATIBLE : enable(kind));
	if (!result && kind == KIND_CONTEXT)
		emit(kind, &(struct record){0});
	return result;
}

uint32_t cuptiActivityEnable_v2(void *handle, uint32_t kind, const struct activity_config *config) {
	return UNLESS_FAULT(handle && short_records && choose_fields(kind, config) ? enable(kind) : INVALID_PARAMETER);
}

uint32_t cuptiActivityDisable_v2(void *handle, uint32_t kind, const struct activity_config *config) {
	(void)config;
	return UNLESS_FAULT(handle ? enabled[kind] = false : INVALID_PARAMETER);
}

uint32_t cuptiActivityDisable(uint32_t kind) {
	FAULT_POINT;
	if (short_records)
		return NOT_COMPATIBLE;
	if (kind == KIND_KERNEL && version() < 130000 && enabled[kind]) {
		lock_launches_out();
		if (graph_launches) {
			fputs("cuptiActivityDisable would have deadlocked with cuGraphLaunch\n", stderr);
			abort();
		}
	}
	if (kind == KIND_MIGRATION && !has_unified_memory) {
		fputs("cuptiActivityDisable would have taken two seconds\n", stderr);
		abort();
	}
	enabled[kind] = false;
	return 0;
}

uint32_t cuptiActivityEnableDeviceGraph(uint8_t on) {
	FAULT_POINT;
	enabled[KIND_DEVICE_GRAPH] = on && !is_initialized();
	return 0;
}

static __thread uint32_t own_flushes;

uint32_t double_own_flushes(void) { return own_flushes; }

uint32_t cuptiActivityFlushAll(uint32_t forced) {
	FAULT_POINT;
	own_flushes++;
	if (getenv("DOUBLE_SLOW_FLUSH")) // as on a busy machine
		usleep(10000);
	if (forced)
		injected("forced flush"); // for a test to hold
	deliver(forced ? ALL : FINISHED_ONES);
	return 0;
}

uint32_t cuptiActivityGetNextRecord(uint8_t *buffer, size_t valid, uint8_t **record) {
	FAULT_POINT;
	uint8_t *next = *record ? *record + record_size(*(uint32_t *)*record) : buffer;
	if (next >= buffer + valid)
		return MAX_LIMIT_REACHED;
	*record = next;
	return 0;
}

uint32_t cuptiActivityGetNumDroppedRecords(void *context, uint32_t stream, size_t *count) {
	(void)context, (void)stream;
	FAULT_POINT;
	*count = atomic_exchange(&dropped, 0);
	return 0;
}

// A context, a graph and an executable graph each begin with their id.
static uint32_t id_of(const uint32_t *object, uint32_t *id) {
	if (!object)
		return INVALID_PARAMETER;
	*id = *object;
	return 0;
}
uint32_t cuptiGetContextId(uint32_t *context, uint32_t *id) { return UNLESS_FAULT(id_of(context, id)); }
uint32_t cuptiGetGraphId(uint32_t *graph, uint32_t *id) { return UNLESS_FAULT(id_of(graph, id)); }
uint32_t cuptiGetGraphNodeId(uint64_t *node, uint64_t *id) {
	return UNLESS_FAULT(node ? *id = *node, 0 : INVALID_PARAMETER);
}
uint32_t cuptiGetGraphExecId(uint32_t *graph, uint32_t *id) { return UNLESS_FAULT(id_of(graph, id)); }
