// What the collector's files for hardware counters and PC sampling share.

#ifndef GPUPROF_CUPTI_METRICS_H
#define GPUPROF_CUPTI_METRICS_H

#include "state.h"

#pragma GCC visibility push(hidden)

// PARAMS declares the one argument of a function of CUPTI's profiler APIs, up to a
// member that every release has. A later release goes by the size.
#define PARAMS(name, type, last, members, ...)                                     \
	struct {                                                                       \
		size_t size;                                                               \
		void *private;                                                             \
		members                                                                    \
	} name = {offsetof(typeof(name), last) + sizeof name.last, NULL, __VA_ARGS__}; \
	_Static_assert(offsetof(typeof(name), last) == OFFSET_##type##_##last, "CUPTI's layout")

// PROFILE calls such a function. A failure is a fault, and makes the caller return false.
#define PROFILE(function, params)                     \
	if (!gpuprof_cupti_profile(#function, &(params))) \
	return false

// CUPTI registers exit handlers as each of its parts is first used, and crashes if it is called after them.
// So EXIT_BEFORE_CUPTI follows each such use, and the first time registers our own handler again.
#define EXIT_BEFORE_CUPTI()                \
	do {                                   \
		static _Atomic bool done;          \
		if (!atomic_exchange(&done, true)) \
			c->spool.exit_first();         \
	} while (0)

// A recording's counters, which last until the next one starts.
extern struct metrics {
	struct plan_metrics plan;
	const char *names[MAX_METRICS];
} gpuprof_cupti_metrics;
static struct metrics *const m = &gpuprof_cupti_metrics;

// An evaluator turns one device's raw data into the values of some of those counters.
struct evaluator {
	uint32_t first, count; // of the names
	void *host;
	uint8_t *config, *image; // the hardware's settings, and what it has counted
	size_t config_size, image_size;
};

bool gpuprof_cupti_profile(const char *function, void *params);
// gpuprof_cupti_open_evaluator needs the evaluator's first and count.
bool gpuprof_cupti_open_evaluator(struct evaluator *e, uint32_t device, uint32_t profiler);
void gpuprof_cupti_close_evaluator(struct evaluator *e);
void *gpuprof_cupti_allocate(size_t size);
// gpuprof_cupti_put_reading adds the values of one range or sample of the image. Those that the
// evaluator lacks are NaN.
bool gpuprof_cupti_put_reading(uint32_t state, enum record_type type, struct reading reading, struct evaluator *e,
                               size_t index);

// The hardware lock is held to count a kernel, to fetch PC samples, and to start or end either. Locking fails
// at the deadline, and at once for the thread that holds the lock.
bool gpuprof_cupti_lock_hardware(uint64_t deadline);
void gpuprof_cupti_unlock_hardware(void);

// gpuprof_cupti_put_waiting needs the hardware lock, and waits for room in the ring.
bool gpuprof_cupti_put_waiting(uint32_t state, enum record_type type, const void *head, uint32_t head_size,
                               const void *rest, uint32_t rest_size);

// cache.c. Both functions need the reader's context to be current.
struct cache_reader {
	void *module, *kernel;
	uint64_t memory;
	uint32_t blocks;
	bool failed;
};
void gpuprof_cupti_empty_cache(struct cache_reader *r);
void gpuprof_cupti_free_cache_reader(struct cache_reader *r);

// cubins.c
// These two need the hardware lock.
// gpuprof_cupti_send_cubin sends one at most once in a recording. It reports false if the ring had no room.
bool gpuprof_cupti_send_cubin(uint32_t state, uint64_t crc);
// gpuprof_cupti_trim_cubins frees those that were unloaded long ago, or at any time if the recording is ending.
void gpuprof_cupti_trim_cubins(uint32_t state, bool ending);
// These two do not need it.
uint32_t gpuprof_cupti_name_cubins(void);
void gpuprof_cupti_note_cubin(const void *module, bool loaded);

// counted.c
// gpuprof_cupti_put_counted_kernel is for the exit of a counted launch that has succeeded.
void gpuprof_cupti_put_counted_kernel(uint32_t state, const struct reading *reading, uint32_t actions,
                                      const void *data);

#pragma GCC visibility pop

#endif
