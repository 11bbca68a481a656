// CUPTI's PC sampling. A launch is sampled at its first PCS instructions: the nth waits
// for memory n times for each block, half of that with nothing else to issue, and issues once.

#include <stdio.h>

#include "double.h"

enum {
	INVALID_PARAMETER = 1,
	INVALID_OPERATION = 7,
	OUT_OF_MEMORY = 8,
	HARDWARE_BUSY = 26,
	SERIALIZED = 2,
	PCS = 8,
	CONTEXTS = 16
};

// An index is a position here, plus FIRST.
enum { FIRST = 3, COUNT = 0, MEMORY = 2, MEMORY_NOT_ISSUED, SELECTED, REASONS = 8 };
#define STALLED "smsp__pcsamp_warps_issue_stalled_"
static const char *const names[REASONS] = {
    "smsp__pcsamp_sample_count", "smsp__pcsamp_samples_data_dropped",
    STALLED "long_scoreboard",   STALLED "long_scoreboard_not_issued",
    STALLED "selected",          STALLED "selected_not_issued",
    STALLED "barrier",           STALLED "barrier_not_issued",
};

struct pc {
	size_t size;
	uint64_t crc, offset, function_index;
	const char *function;
	size_t count;
	struct {
		uint32_t index, samples;
	} *stalls;
	uint32_t correlation;
};

struct buffer {
	size_t size, room;
	uint64_t total, dropped;
	size_t count, remaining;
	uint64_t range;
	struct pc *pcs;
	uint64_t foreign;
	uint8_t full;
};

// A run is the launches of one kernel that are reported together.
struct run {
	struct run *next;
	const struct kernel *kernel;
	uint32_t correlation, blocks, launches, fetched;
	bool ready;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct sampler {
	const void *context;
	uint32_t period;
	uint64_t started;
	bool on, serialized, unloaded, chosen[REASONS];
	struct buffer *buffer;
	struct run *runs;
} samplers[CONTEXTS];
static struct buffer mishap;
static void (*_Atomic compute_crc)(const void *, size_t, uint64_t *);

// double_lose_pcs adds to the next totals samples that were dropped, were in the
// driver's own kernels, or just go missing.
void double_lose_pcs(uint32_t dropped, uint32_t foreign, uint32_t missing, bool full) {
	pthread_mutex_lock(&lock);
	mishap =
	    (struct buffer){.total = dropped + foreign + missing, .dropped = dropped, .foreign = foreign, .full = full};
	pthread_mutex_unlock(&lock);
}

static struct sampler *find(const void *context) {
	for (struct sampler *s = samplers; s < samplers + CONTEXTS; s++)
		if (s->context == context)
			return s;
	return NULL;
}

static void end_range(struct sampler *s) {
	for (struct run *r = s->runs; r; r = r->next)
		r->ready = true;
	s->unloaded = false;
}

uint32_t cuptiRegisterComputeCrcCallback(void (*function)(const void *, size_t, uint64_t *)) {
	FAULT_POINT;
	compute_crc = function;
	return 0;
}

// CUPTI's own CRC tells few cubins of one size apart.
uint64_t sample_module(const void *image, size_t size, bool loaded) {
	uint64_t crc = size;
	if (loaded && compute_crc)
		atomic_load (&compute_crc)(image, size, &crc);
	pthread_mutex_lock(&lock);
	struct sampler *s = find(this_context());
	if (s && loaded && s->unloaded)
		end_range(s);
	else if (s && !loaded)
		s->unloaded = true;
	pthread_mutex_unlock(&lock);
	return crc;
}

void sample_kernel(const struct kernel *kernel, uint32_t blocks, uint32_t correlation) {
	pthread_mutex_lock(&lock);
	struct sampler *s = find(this_context());
	if (s && s->on) {
		struct run **link = &s->runs;
		while (*link && ((*link)->ready || (*link)->kernel != kernel))
			link = &(*link)->next;
		if (!*link)
			*(*link = malloc(sizeof **link)) =
			    (struct run){.kernel = kernel, .correlation = s->serialized ? correlation : 0, .ready = s->serialized};
		(*link)->blocks += blocks;
		(*link)->launches++;
	}
	pthread_mutex_unlock(&lock);
}

static uint32_t fetch(struct sampler *s, struct buffer *b) {
	b->total = mishap.total, b->dropped = mishap.dropped, b->foreign = mishap.foreign, b->full = mishap.full;
	mishap = (struct buffer){0};
	// At a period below 14, CUPTI falls behind a GPU that stays busy.
	b->full |= s->on && s->period < 14 && busy_until > s->started + 1000000000 && busy_until > now();
	struct run *r;
	for (b->count = 0; (r = s->runs) && r->ready && b->count < b->room; b->count++) {
		struct pc *pc = &b->pcs[b->count];
		*pc = (struct pc){pc->size, r->kernel->crc, 16 * r->fetched, 0, r->kernel->name, 0, pc->stalls, r->correlation};
		uint32_t waits = r->blocks * ++r->fetched;
		uint32_t samples[REASONS] = {
		    [COUNT] = waits + r->launches, [MEMORY] = waits, [MEMORY_NOT_ISSUED] = waits / 2, [SELECTED] = r->launches};
		for (uint32_t i = 0; i < REASONS; i++)
			if (samples[i] && s->chosen[i])
				pc->stalls[pc->count++] = (typeof(*pc->stalls)){FIRST + i, samples[i]};
		b->total += samples[COUNT];
		if (r->fetched == PCS) {
			s->runs = r->next;
			free(r);
		}
	}
	b->remaining = r && r->ready ? PCS - r->fetched : 0;
	return b->full ? OUT_OF_MEMORY : 0;
}

static uint32_t configure(struct sampler *s, uint64_t count, uint64_t (*attributes)[4]) {
	enum { PERIOD = 1, STALL_REASON, MODE = 5, BUFFER = 8 };
	for (uint64_t *a = *attributes; count--; a += 4) {
		uint32_t type = a[0];
		if (type == PERIOD && ((uint32_t)a[1] < 5 || (uint32_t)a[1] > 31))
			return INVALID_PARAMETER;
		s->period = type == PERIOD ? a[1] : s->period;
		for (uint64_t i = 0; type == STALL_REASON && i < a[1]; i++)
			s->chosen[((uint32_t *)a[2])[i] - FIRST] = true;
		s->serialized |= type == MODE && a[1] == SERIALIZED;
		s->buffer = type == BUFFER ? (struct buffer *)a[1] : s->buffer;
	}
	return 0;
}

static uint32_t start(struct sampler *s) {
	for (struct sampler *other = samplers; other < samplers + CONTEXTS; other++)
		if (other->on)
			return HARDWARE_BUSY;
	s->on = true;
	s->started = now();
	return 0;
}

static void disable(struct sampler *s) {
	if (s->buffer)
		s->buffer->count = 0; // it must still be there
	for (struct run *r; (r = s->runs); free(r))
		s->runs = r->next;
	*s = (struct sampler){0};
}

uint32_t sampling_objects(void) {
	uint32_t count = 0;
	for (struct sampler *s = samplers; s < samplers + CONTEXTS; s++)
		count += !!s->context;
	return count;
}

void reclaim_samplers(void) {
	for (struct sampler *s = samplers; s < samplers + CONTEXTS; s++)
		disable(s);
}

static void name_reasons(uint64_t count, uint32_t *indexes, char **texts) {
	for (uint32_t i = 0; i < count && i < REASONS; i++) {
		indexes[i] = FIRST + i;
		snprintf(texts[i], 128, "%s", names[i]);
	}
}

// Every parameter is a word: the size, a private one, the context, and then p.
#define FUNCTION(name, valid, body)                   \
	uint32_t cuptiPCSampling##name(uint64_t *words) { \
		uint32_t result = injected(__func__);         \
		uint64_t *p = words + 3;                      \
		pthread_mutex_lock(&lock);                    \
		struct sampler *s = find((void *)words[2]);   \
		if (!result && !(valid))                      \
			result = INVALID_OPERATION;               \
		if (!result)                                  \
			body;                                     \
		pthread_mutex_unlock(&lock);                  \
		return (void)p, (void)s, result;              \
	}

FUNCTION(Enable, !s, find(NULL)->context = (void *)words[2])
FUNCTION(GetNumStallReasons, s, *(size_t *)p[0] = REASONS)
FUNCTION(GetStallReasons, s, name_reasons(p[0], (uint32_t *)p[1], (char **)p[2]))
FUNCTION(SetConfigurationAttribute, s, result = configure(s, p[0], (void *)p[1]))
FUNCTION(Start, s && s->buffer && !s->on, result = start(s))
FUNCTION(Stop, s && s->on, (s->on = false, end_range(s)))
FUNCTION(GetData, s, result = fetch(s, (struct buffer *)p[0]))
FUNCTION(Disable, s, disable(s))
