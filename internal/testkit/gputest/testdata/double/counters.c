// CUPTI's range profiler and PM sampling. An image is a count and that many readings.

#include "double.h"

enum { INVALID_PARAMETER = 1, INVALID_OPERATION = 7, HARDWARE_BUSY = 26, IMAGE_FULL = 1, END_OF_RECORDS = 2 };

struct reading {
	uint64_t start, end;
	double blocks, elements;
	double displaced; // bytes that earlier kernels had left in the cache
};

struct image {
	size_t room, count;
	struct reading readings[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
	bool enabled, on, replays, has_started;
	struct image *image;
	uint64_t period, next;
	struct reading unsampled;
} ranges, sampler;

uint32_t counting_objects(void) { return ranges.enabled + sampler.enabled; }
void reclaim_counters(void) {
	ranges.enabled = ranges.on = sampler.enabled = sampler.on = false;
	ranges.image = NULL;
}

static uint32_t dirty; // bytes in the cache

bool is_profiling_ranges(void) { return ranges.on; }

// count_kernel reports whether the kernel was replayed.
bool count_kernel(uint32_t blocks, uint32_t threads, uint32_t elements) {
	pthread_mutex_lock(&lock);
	// A kernel that is as large as the cache has what the last one stored written back.
	uint32_t displaced = 32ull * blocks * threads >= L2_SIZE ? dirty : 0;
	dirty = elements ? L2_SIZE / 2 : dirty - displaced;
	bool replayed = ranges.on;
	if (replayed && ranges.replays) // saving memory leaves the cache full of what was written
		displaced = L2_SIZE;
	if (replayed && ranges.image->count < ranges.image->room)
		ranges.image->readings[ranges.image->count++] = (struct reading){0, 640, blocks, elements, displaced};
	sampler.unsampled.blocks += blocks;
	sampler.unsampled.elements += elements;
	pthread_mutex_unlock(&lock);
	return replayed;
}

// Nearly every parameter here is a word. The first two are the size and a private one.
#define FUNCTION(name, body)         \
	uint32_t name(uint64_t *p) {     \
		FAULT_POINT;                 \
		uint32_t result = 0;         \
		p += 2;                      \
		pthread_mutex_lock(&lock);   \
		body;                        \
		pthread_mutex_unlock(&lock); \
		return result;               \
	}

static size_t size_for(uint32_t readings) { return sizeof(struct image) + readings * sizeof(struct reading); }
static struct image *image_at(uint64_t word) { return (struct image *)word; }
static void empty(uint64_t *p) { *image_at(p[2]) = (struct image){(p[1] - size_for(0)) / sizeof(struct reading), 0}; }

static uint32_t take(bool *enabled, uint64_t *object) {
	if (ranges.enabled || sampler.enabled)
		return HARDWARE_BUSY;
	*object = *enabled = true;
	return 0;
}

FUNCTION(cuptiRangeProfilerEnable, ranges.has_started = false; result = take(&ranges.enabled, &p[1]))
FUNCTION(cuptiRangeProfilerDisable, ranges.enabled = ranges.on = false; ranges.image = NULL)
FUNCTION(cuptiRangeProfilerGetCounterDataSize, p[5] = size_for(p[3]))
FUNCTION(cuptiRangeProfilerCounterDataImageInitialize, empty(p))
// An object keeps its first list.
FUNCTION(cuptiRangeProfilerSetConfig, ranges.image = ranges.image ?: image_at(p[4]);
         ranges.replays = count_passes((char *)p[2], p[1]) > 1;
         result = p[5] != (1 | 2ull << 32)) // automatic ranges, kernel replay
// The first start writes to memory.
FUNCTION(cuptiRangeProfilerStart, dirty = ranges.has_started ? dirty : L2_SIZE / 2; ranges.has_started = true;
         result = (ranges.on = ranges.enabled) ? 0 : INVALID_OPERATION)
FUNCTION(cuptiRangeProfilerStop, ranges.on = false; *(uint8_t *)&p[3] = true)
FUNCTION(cuptiRangeProfilerDecodeData, p[1] = 0)
FUNCTION(cuptiRangeProfilerGetCounterDataInfo, p[2] = image_at(p[0])->count)

// CUPTI takes itself apart in an exit handler that it registers late.
static _Atomic bool gone;
static void go(void) { gone = true; }

// The first sample claims to have begun long before the start.
static void decode(struct image *image, uint32_t *reason) {
	static bool registered;
	registered = registered || !atexit(go);
	if (gone)
		abort();
	for (; sampler.on && image->count < image->room && sampler.next <= now(); sampler.next += sampler.period) {
		sampler.unsampled.end = sampler.next;
		image->readings[image->count++] = sampler.unsampled;
		sampler.unsampled = (struct reading){.start = sampler.next};
	}
	*reason = image->count == image->room ? IMAGE_FULL : END_OF_RECORDS;
	for (; sampler.on && *reason == IMAGE_FULL && sampler.next <= now(); sampler.next += sampler.period)
		sampler.unsampled = (struct reading){.start = sampler.next}; // what does not fit is dropped
}

FUNCTION(cuptiPmSamplingGetCounterAvailability, p[1] = 8)
FUNCTION(cuptiPmSamplingEnable, result = take(&sampler.enabled, &p[1]))
FUNCTION(cuptiPmSamplingDisable, sampler.enabled = sampler.on = false)
FUNCTION(cuptiPmSamplingSetConfig, sampler.period = p[4]; result = !p[4])
FUNCTION(cuptiPmSamplingGetCounterDataSize, p[4] = size_for(p[3]))
FUNCTION(cuptiPmSamplingCounterDataImageInitialize, empty(p))
FUNCTION(cuptiPmSamplingStart, sampler.on = true; sampler.next = now() + sampler.period;
         sampler.unsampled = (struct reading){.start = 1})
FUNCTION(cuptiPmSamplingStop, result = !sampler.on)
FUNCTION(cuptiPmSamplingDecodeData, decode(image_at(p[1]), (uint32_t *)&p[3]))
FUNCTION(cuptiPmSamplingGetCounterDataInfo, p[2] = image_at(p[0])->room; p[3] = p[4] = image_at(p[0])->count)
FUNCTION(cuptiPmSamplingCounterDataGetSampleInfo, struct reading *r = &image_at(p[1])->readings[p[3]]; p[4] = r->start;
         p[5] = r->end)

// The elements are saxpy's.
static double value(const char *name, const struct reading *r) {
	return strstr(name, "ctas_launched")                           ? r->blocks
	       : strstr(name, "op_ffma")                               ? r->elements
	       : strstr(name, "dram__bytes_read")                      ? 8 * r->elements
	       : strstr(name, "dram__bytes_write")                     ? 4 * r->elements + r->displaced
	       : strstr(name, "time_duration")                         ? r->end - r->start
	       : strstr(name, "lts__") || strstr(name, "warps_active") ? 50
	                                                               : 0;
}

static uint32_t evaluate(uint64_t *p) {
	if (p[3] >= image_at(p[1])->count)
		return INVALID_PARAMETER;
	for (size_t i = 0; i < p[5]; i++)
		((double *)p[6])[i] = value(((const char **)p[4])[i], &image_at(p[1])->readings[p[3]]);
	return 0;
}

FUNCTION(cuptiProfilerHostEvaluateToGpuValues, result = evaluate(p))

uint32_t cuptiGetDeviceId(void *c, uint32_t *device) { return UNLESS_FAULT(*device = 0, !c); }
