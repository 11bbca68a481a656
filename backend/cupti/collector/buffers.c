//go:build cupti && linux && cgo

// The buffers that CUPTI fills with activity records, and their way into the
// spool.

#define _GNU_SOURCE
#include <pthread.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "activity.h"
#include "calls.h"

// CUPTI returns a buffer only when all its records are finished, so small ones come back sooner. But each
// costs the launching thread a wake-up of CUPTI's. So a buffer gets room for twice the records that have
// lately come back, and the large ones are lent first if that takes one.
enum { BUFFER_SIZE = 64 << 10, LARGE_SIZE = 256 << 10, FIRST_LARGE = 384 };
static _Atomic size_t returned[2]; // bytes, since the last tick and in the one before

// A full buffer of 10 ms kernels is held for three seconds. Where the plan says that this matters, the first
// buffers can be lent in part too. Together those hold a full queue of launches.
enum { SMALLEST_SIZE = 2 << 10, SMALL_BUFFERS = 128 };
static _Atomic bool lends_small_buffers;

// CUPTI 13 takes a buffer for each thread that launches between two flushes. So for a program with very many
// threads, the pool ends with spare buffers of the smallest size.
enum { FIRST_SPARE = FIRST_LARGE + 48, BUFFERS = FIRST_SPARE + 2048, NONE = -1 };

void gpuprof_cupti_pace_buffers(void) { returned[1] = atomic_exchange(&returned[0], 0); }

static size_t capacity(int i) { return i < FIRST_LARGE ? BUFFER_SIZE : i < FIRST_SPARE ? LARGE_SIZE : SMALLEST_SIZE; }

// The member lent of a buffer is one of these, or else the time at which CUPTI got the buffer.
enum { FREE, CLAIMED };

// The memory comes from calloc on first use: another client that takes CUPTI
// over may be handed a buffer of ours, and will free it.
static struct {
	_Atomic uint64_t lent;
	uint8_t *_Atomic memory; // all zero while it is free
} pool[BUFFERS];

enum { STALL_NS = 100000000 };

// copier is what the threads on which CUPTI returns buffers share.
static struct {
	pthread_mutex_t lock;
	uint32_t state; // the recording that the rest belongs to
	struct plan_kind kinds[PLAN_KINDS];
	// The hash of the text that the decoder holds in each slot. A record's nth
	// string uses the nth table, so that it cannot evict its neighbours.
	uint64_t strings[PLAN_STRINGS][STRING_SLOTS];
	bool stalled;
} copier = {.lock = PTHREAD_MUTEX_INITIALIZER};

static bool claim(int i) {
	uint64_t free_mark = FREE;
	return atomic_load_explicit(&pool[i].lent, memory_order_relaxed) == FREE &&
	       atomic_compare_exchange_strong(&pool[i].lent, &free_mark, CLAIMED);
}

static bool tell_buffers_are_zeroed(uint8_t zeroed) {
	uint64_t size = sizeof zeroed;
	return c->cuptiActivitySetAttribute(CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER, &size, &zeroed) ==
	       CUPTI_SUCCESS;
}

void gpuprof_cupti_resume_zeroing(void) {
	if (atomic_exchange(&c->skips_zeroing, false) && !tell_buffers_are_zeroed(false))
		c->skips_zeroing = true; // to try again
}

// CUPTI would spend 40 ns a record of the launching thread's time on zeroing a buffer, so ours are zeroed
// as they come back. CUPTI is told so only until the launch returns, because the setting would also apply
// to the buffers of a profiler that takes it over.
static void skip_zeroing(void) {
	if (phase_of(c->state) == RECORDING && !c->short_records && tell_buffers_are_zeroed(true))
		c->skips_zeroing = true;
}

// claim_between returns the first buffer that it can claim, or else NONE.
static inline int claim_between(int first, int end) {
	for (int i = first; i < end; i++)
		if (claim(i))
			return i;
	return NONE;
}

static inline int claim_for(size_t wanted) {
	int i = wanted > BUFFER_SIZE ? claim_between(FIRST_LARGE, FIRST_SPARE) : NONE;
	if (i == NONE)
		i = claim_between(0, FIRST_LARGE);
	if (i == NONE)
		i = claim_between(FIRST_SPARE, BUFFERS);
	return i;
}

// If no buffer is left, CUPTI drops records and counts them. That also makes its
// later flushes slow, so buffers are lent even when nothing is being recorded.
static HOT void on_request(uint8_t **buffer, size_t *size, size_t *max_records) {
	*buffer = NULL;
	*size = *max_records = 0;
	size_t least = lends_small_buffers ? SMALLEST_SIZE : BUFFER_SIZE;
	size_t wanted = MAX(2 * (returned[0] + returned[1]) / least, 1) * least;
	int i = claim_for(wanted);
	if (i == NONE)
		return;
	if (!pool[i].memory)
		pool[i].memory = calloc(1, capacity(i));
	*buffer = pool[i].memory;
	if (*buffer)
		*size = i < SMALL_BUFFERS || i >= FIRST_LARGE ? MIN(wanted, capacity(i)) : capacity(i);
	expect_records(*buffer, *size);
	if (*size >= BUFFER_SIZE)
		skip_zeroing();
	pool[i].lent = *buffer ? c->spool.now() : FREE;
}

// put_waiting gives a slow reader some time, which holds up no launch. It
// does not wait again before the reader has moved.
static bool put_waiting(enum record_type type, const void *head, uint32_t head_size, const void *rest,
                        uint32_t rest_size) {
	uint64_t deadline = 0;
	while (!PUT(copier.state, type, SPARE_ACTIVITY, {head, head_size}, {rest, rest_size})) {
		if (copier.stalled)
			return false;
		if (!deadline)
			deadline = c->spool.now() + STALL_NS;
		copier.stalled = c->spool.now() > deadline;
		usleep(200);
	}
	copier.stalled = false;
	return true;
}

// replace_string puts a slot's number in place of a string's address. It goes
// by the text, because CUPTI may use one address for several.
static bool replace_string(uint8_t *member, int nth) {
	const char *text;
	memcpy(&text, member, sizeof text);
	if (!text)
		return true;
	size_t size = strnlen(text, TEXT_MAX);
	uint64_t h = gpuprof_cupti_hash(text, size);
	uint64_t *held = &copier.strings[nth][h % STRING_SLOTS];
	uint32_t slot = 1 + nth * STRING_SLOTS + h % STRING_SLOTS;
	if (*held != h && !put_waiting(RECORD_STRING, &slot, sizeof slot, text, size))
		return false;
	*held = h;
	memcpy(member, &(uint64_t){slot}, sizeof(uint64_t));
	return true;
}

static bool put_record(const struct plan_kind *kind, uint8_t *record, uint32_t size) {
	void *owned[PLAN_OWNED] = {0};
	for (int i = 0; i < PLAN_OWNED; i++)
		if (kind->owned[i] && kind->owned[i] + sizeof(void *) <= size)
			memcpy(&owned[i], record + kind->owned[i], sizeof(void *));
	bool named = true;
	for (int i = 0; named && i < PLAN_STRINGS && kind->strings[i] && kind->strings[i] + sizeof(char *) <= size; i++)
		named = replace_string(record + kind->strings[i], i);
	for (int i = 0; i < PLAN_OWNED; i++)
		free(owned[i]);
	return named && put_waiting(RECORD_ACTIVITY, record, size, NULL, 0);
}

// copy_record reports false for a short record that it cannot read.
static bool copy_record(uint8_t *record, uint32_t size, const void *info) {
	uint32_t id;
	memcpy(&id, record, sizeof id);
	if (id >= PLAN_KINDS)
		return true;
	uint8_t whole[WHOLE_MAX];
	pthread_mutex_lock(&copier.lock);
	const struct plan_kind *kind = &copier.kinds[id];
	if (kind->on && info) {
		size = gpuprof_cupti_widen(whole, id, &kind->form, record, size, info);
		record = whole;
	}
	if (kind->on && size && !put_record(kind, record, size))
		atomic_fetch_add(&c->lost[id], 1);
	pthread_mutex_unlock(&copier.lock);
	return size;
}

// A record carries no length, and grows with each release: it ends where the
// next one begins.
static void copy_buffer(uint8_t *buffer, size_t valid, const void *info) {
	uint8_t *next = NULL;
	bool readable = true;
	uint32_t result =
	    valid ? c->cuptiActivityGetNextRecord(buffer, valid, (void *)&next) : CUPTI_ERROR_MAX_LIMIT_REACHED;
	while (result == CUPTI_SUCCESS) {
		uint8_t *record = next;
		result = c->cuptiActivityGetNextRecord(buffer, valid, (void *)&next);
		readable &= copy_record(record, (result == CUPTI_SUCCESS ? next : buffer + valid) - record, info);
	}
	if (result != CUPTI_ERROR_MAX_LIMIT_REACHED)
		gpuprof_cupti_fault("cuptiActivityGetNextRecord could not read a whole buffer", result);
	if (!readable)
		gpuprof_cupti_fault("CUPTI's short records did not have the fields that were asked for", CUPTI_SUCCESS);
}

// take_back is given CUPTI's layouts for a buffer of short records, and otherwise NULL.
static void take_back(uint8_t *buffer, size_t size, size_t valid, const void *info) {
	int i = 0;
	while (i < BUFFERS && (pool[i].lent <= CLAIMED || pool[i].memory != buffer))
		i++;
	// A buffer that is not in the pool was lent by an earlier client, and may begin with whole records.
	bool ours = i < BUFFERS;
	returned[0] += valid;
	if (valid && c->graph_unreported)
		c->graph_unreported = false;
	if (phase_of(c->state) != IDLE && (ours || !info))
		copy_buffer(buffer, valid, info);
	else if (phase_of(c->state) != IDLE && valid)
		gpuprof_cupti_fault("CUPTI gave back an earlier profiler's buffer, in which short records cannot be told apart",
		                    CUPTI_SUCCESS);
	uint64_t lent = ours ? pool[i].lent : FREE;
	if (lent <= CLAIMED || pool[i].memory != buffer) // it may have been abandoned meanwhile
		return;
	memset(buffer, 0, MIN(size, capacity(i)));
	atomic_compare_exchange_strong(&pool[i].lent, &lent, FREE);
}

static void on_complete(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t valid) {
	take_back(buffer, size, valid, NULL);
}

static void on_short_request(uint8_t **buffer, size_t *size, size_t *max_records, const void *info) {
	on_request(buffer, size, max_records);
}

static void on_short_complete(uint8_t *buffer, size_t size, size_t valid, const void *info) {
	take_back(buffer, size, valid, info);
}

struct failure gpuprof_cupti_claim_buffers(void) {
	if (c->short_records) {
		TRY(cuptiActivitySetAttribute_v2, c->subscriber, CUPTI_ACTIVITY_ATTR_USER_DEFINED_RECORDS, &(uint64_t){1},
		    &(uint8_t){1});
		TRY(cuptiActivityRegisterCallbacks_v2, c->subscriber, (void *)on_short_request, (void *)on_short_complete);
	} else {
		TRY(cuptiActivityRegisterCallbacks, (void *)on_request, (void *)on_complete);
	}
	return (struct failure){0};
}

void gpuprof_cupti_open_pool(const struct plan *plan) {
	pthread_mutex_lock(&copier.lock);
	copier.state = c->state;
	copier.stalled = false;
	lends_small_buffers = plan->small_buffers;
	returned[0] = returned[1] = 0;
	memcpy(copier.kinds, plan->kinds, sizeof copier.kinds);
	memset(copier.strings, 0, sizeof copier.strings);
	pthread_mutex_unlock(&copier.lock);
}

void gpuprof_cupti_copy_kinds_of(const struct plan *plan) {
	pthread_mutex_lock(&copier.lock);
	memcpy(copier.kinds, plan->kinds, sizeof copier.kinds);
	pthread_mutex_unlock(&copier.lock);
}

// gpuprof_cupti_abandon_buffers forgets the buffers that were lent before a time, without freeing them.
void gpuprof_cupti_abandon_buffers(uint64_t before) {
	for (int i = 0; i < BUFFERS; i++) {
		uint64_t lent = pool[i].lent;
		if (lent > CLAIMED && lent < before && atomic_compare_exchange_strong(&pool[i].lent, &lent, CLAIMED)) {
			pool[i].memory = NULL;
			pool[i].lent = FREE;
		}
	}
}

void gpuprof_cupti_shrink_pool(void) {
	for (int i = 0; i < BUFFERS; i++) {
		if (!claim(i))
			continue;
		free(atomic_exchange(&pool[i].memory, NULL));
		pool[i].lent = FREE;
	}
}

// gpuprof_cupti_oldest_buffer returns when CUPTI got the oldest buffer that it
// still holds, or UINT64_MAX.
uint64_t gpuprof_cupti_oldest_buffer(void) {
	uint64_t oldest = UINT64_MAX;
	for (int i = 0; i < BUFFERS; i++) {
		uint64_t lent = pool[i].lent;
		if (lent > CLAIMED && lent < oldest)
			oldest = lent;
	}
	return oldest;
}

int gpuprof_cupti_lent_buffers(void) {
	int lent = 0;
	for (int i = 0; i < BUFFERS; i++)
		lent += pool[i].lent > CLAIMED;
	return lent;
}

bool gpuprof_cupti_next_lent_buffer(struct lent_buffer *buffer) {
	struct lent_buffer next = {.lent = UINT64_MAX};
	for (int i = 0; i < BUFFERS; i++) {
		uint64_t lent = pool[i].lent;
		if (lent > MAX(buffer->lent, CLAIMED) && lent < next.lent)
			next = (struct lent_buffer){pool[i].memory, capacity(i), lent};
	}
	*buffer = next;
	return next.lent != UINT64_MAX;
}

void gpuprof_cupti_put_held(uint8_t *record, uint32_t size, const char *(*read_text)(const char *)) {
	uint32_t id;
	memcpy(&id, record, sizeof id);
	pthread_mutex_lock(&copier.lock);
	const struct plan_kind *kind = &copier.kinds[id];
	bool is_ready = kind->on;
	if (is_ready && kind->strings[0] && kind->strings[0] + sizeof(char *) <= size) {
		const char **name = (const char **)(record + kind->strings[0]);
		*name = read_text(*name);
		is_ready = replace_string((uint8_t *)name, 0);
	}
	if (is_ready)
		put_waiting(RECORD_HELD, record, size, NULL, 0);
	pthread_mutex_unlock(&copier.lock);
}
