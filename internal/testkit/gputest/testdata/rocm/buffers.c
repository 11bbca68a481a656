// Buffers. Any kind of tracing may be configured, but the only records are those
// of retired correlation ids, and PC samples.

#include "rocm.h"

enum {
	MAX_BUFFERS = 64,
	FIRST_BUFFER = 9000,
	MAX_SUBSCRIPTIONS = 128,
	CATEGORY_TRACING = 1,
	CATEGORY_SAMPLING = 2,
	POLICY_LOSSLESS = 2
};

struct retirement {
	uint64_t size;
	uint32_t kind;
	uint64_t time, correlation;
	uint64_t of_the_future[2];
};
enum { RETIREMENT_SIZE = 32 };

struct item {
	uint32_t category, kind;
	union {
		struct retirement retirement;
		uint8_t sample[104];
	};
};

struct header {
	uint32_t category, kind;
	void *payload;
};

typedef void buffer_callback(uint64_t context, uint64_t buffer, struct header **headers, size_t count, void *data,
                             uint64_t dropped);

// A buffer has two halves: one fills while its thread delivers the other.
static struct buffer {
	uint64_t id, context;
	size_t capacity, watermark; // in records
	bool lossless;
	buffer_callback *callback;
	void *data;
	_Atomic uint64_t dropped;

	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct item *halves[2];
	size_t filling, count;
	uint64_t requested, served; // flushes
} buffers[MAX_BUFFERS];
static _Atomic uint64_t buffer_count;

static struct subscription {
	const struct context *context;
	uint32_t kind;
	uint64_t buffer;
} subscriptions[MAX_SUBSCRIPTIONS];
static size_t subscription_count;

static struct buffer *find_buffer(uint64_t id) {
	return id - FIRST_BUFFER < buffer_count ? &buffers[id - FIRST_BUFFER] : NULL;
}

static void deliver(struct buffer *b, struct item *records, size_t count) {
	struct header *headers = calloc(count, sizeof *headers), **pointers = calloc(count, sizeof *pointers);
	for (size_t i = 0; i < count; i++) {
		headers[i] = (struct header){records[i].category, records[i].kind, records[i].sample};
		pointers[i] = &headers[i];
	}
	b->callback(b->context, b->id, pointers, count, b->data, b->dropped);
	memset(records, 0, count * sizeof *records);
	free(pointers);
	free(headers);
}

static void *serve(void *argument) {
	struct buffer *b = argument;
	for (;;) {
		pthread_mutex_lock(&b->lock);
		while (b->served == b->requested)
			pthread_cond_wait(&b->changed, &b->lock);
		uint64_t request = b->requested;
		struct item *records = b->halves[b->filling];
		size_t count = b->count;
		b->filling ^= 1;
		b->count = 0;
		pthread_cond_broadcast(&b->changed);
		pthread_mutex_unlock(&b->lock);

		if (count && b->callback)
			deliver(b, records, count);

		pthread_mutex_lock(&b->lock);
		b->served = request;
		pthread_cond_broadcast(&b->changed);
		pthread_mutex_unlock(&b->lock);
	}
	return NULL;
}

// A forked child gets new threads, and keeps the records that its parent had not flushed.
static void serve_again(void) {
	for (struct buffer *b = buffers; b < buffers + buffer_count; b++) {
		b->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
		b->changed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
		spawn(serve, b);
	}
}

uint32_t rocprofiler_create_buffer(uint64_t context, size_t size, size_t watermark, uint32_t policy,
                                   buffer_callback *callback, void *data, uint64_t *id) {
	MAY_FAIL();
	if (locked())
		return CONFIGURATION_LOCKED;
	if (find_buffer(*id))
		return ALREADY_CONFIGURED;
	if (buffer_count == MAX_BUFFERS)
		return OUT_OF_RESOURCES;
	struct buffer *b = &buffers[buffer_count];
	*b = (struct buffer){
	    .id = *id = FIRST_BUFFER + buffer_count,
	    .context = context,
	    .capacity = size / RETIREMENT_SIZE ?: 1,
	    .watermark = watermark / RETIREMENT_SIZE ?: 1,
	    .lossless = policy == POLICY_LOSSLESS,
	    .callback = callback,
	    .data = data,
	    .lock = PTHREAD_MUTEX_INITIALIZER,
	    .changed = PTHREAD_COND_INITIALIZER,
	};
	// Any other policy lacks the second half, and loses what is meant for it.
	for (int half = 0; half < 1 + b->lossless; half++)
		b->halves[half] = calloc(b->capacity, sizeof(struct item));
	spawn(serve, b);
	bool first = buffer_count++ == 0;
	if (first)
		pthread_atfork(NULL, NULL, serve_again);
	return SUCCESS;
}

// rocprofiler_flush_buffer waits for the buffer's thread, so from within the
// buffer's callback it never returns.
uint32_t rocprofiler_flush_buffer(uint64_t id) {
	MAY_FAIL();
	if (finalized())
		return FINALIZED;
	struct buffer *b = find_buffer(id);
	if (!b)
		return BUFFER_NOT_FOUND;
	pthread_mutex_lock(&b->lock);
	uint64_t request = ++b->requested;
	pthread_cond_broadcast(&b->changed);
	while (b->served < request)
		pthread_cond_wait(&b->changed, &b->lock);
	pthread_mutex_unlock(&b->lock);
	return SUCCESS;
}

static bool needs_kfd(uint32_t kind) {
	enum { PAGE_MIGRATION_0_6 = 12, FIRST_KFD = 24, DROPPED_KFD_EVENTS = 28, LAST_KFD = 31 };
	if (release() == RELEASE_0_6)
		return kind == PAGE_MIGRATION_0_6;
	return kind >= FIRST_KFD && kind <= LAST_KFD && kind != DROPPED_KFD_EVENTS;
}

uint32_t rocprofiler_configure_buffer_tracing_service(uint64_t id, uint32_t kind, const int32_t *operations,
                                                      size_t count, uint64_t buffer) {
	MAY_FAIL();
	if (locked())
		return CONFIGURATION_LOCKED;
	const struct context *context = find_context(id);
	if (!context)
		return CONTEXT_NOT_FOUND;
	if (!buffer)
		return BUFFER_NOT_FOUND;
	if (kind >= (uint32_t[]){20, 33, 33, 33, 34, 37}[release()])
		die("a kind of record is out of range");
	if (kind == 0)
		return KIND_NOT_FOUND;
	for (size_t i = 0; i < subscription_count; i++)
		if (subscriptions[i].context == context && subscriptions[i].kind == kind)
			return ALREADY_CONFIGURED;
	if (subscription_count == MAX_SUBSCRIPTIONS)
		return OUT_OF_RESOURCES;
	subscriptions[subscription_count++] = (struct subscription){context, kind, buffer};
	for (size_t i = 0; i < count; i++)
		if ((uint32_t)operations[i] >= 512 && release() != RELEASE_FUTURE)
			return OPERATION_NOT_FOUND;
	if (needs_kfd(kind))
		die("a kind of record needs /dev/kfd");
	return SUCCESS;
}

static void append(struct buffer *b, struct item record) {
	pthread_mutex_lock(&b->lock);
	while (b->lossless && b->count == b->capacity)
		pthread_cond_wait(&b->changed, &b->lock);
	if (b->halves[b->filling] && b->count < b->capacity) {
		b->halves[b->filling][b->count++] = record;
		if (b->count == b->watermark || b->count == b->capacity) {
			b->requested++;
			pthread_cond_broadcast(&b->changed);
		}
	}
	pthread_mutex_unlock(&b->lock);
}

// report_retirement goes by the contexts that are active now, unlike a call or
// a dispatch, which goes by those of its beginning.
void report_retirement(uint64_t correlation) {
	uint32_t kind = release() == RELEASE_0_6 ? 14 : 13;
	uint64_t size = release() == RELEASE_FUTURE ? sizeof(struct retirement) : RETIREMENT_SIZE;
	for (const struct subscription *s = subscriptions; s < subscriptions + subscription_count; s++) {
		struct buffer *b = find_buffer(s->buffer);
		if (s->kind == kind && s->context->active && b && b->context == s->context->id)
			append(b, (struct item){CATEGORY_TRACING, kind,
			                        .retirement = {size, kind, now(), correlation, {UINT64_MAX, UINT64_MAX}}});
	}
}

bool buffer_exists(uint64_t id) { return find_buffer(id); }

void report_sample(uint64_t id, uint32_t kind, const struct payload *sample) {
	struct item item = {.category = CATEGORY_SAMPLING, .kind = kind};
	memcpy(item.sample, sample->bytes, sizeof item.sample);
	append(find_buffer(id), item);
}

void drop_samples(uint64_t id, uint64_t count) { find_buffer(id)->dropped += count; }
