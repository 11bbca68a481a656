//go:build cupti && linux && cgo

// The program's marks and ranges, and their way into the spool.
//
// Each thread keeps the ranges that it has pushed, whether or not anything records. Between
// recordings that is all a push costs. The decoder follows a thread's pushes and pops to know
// a launch's regions. Where it has missed some, the thread sends it all its open ranges.

#define _GNU_SOURCE
#include <stdlib.h>

#include "calls.h"
#include "nvtx.h"

// A range with no room for its name is still on the timeline, but is no region.
enum { DEEPEST = 1 << 14, REGION_BYTES = 4 << 10, NO_RANGE = -1, NOT_TRACKED = -2 };

// The id of a pushed range is made of its thread's id and a count. That of a started range has these bits.
static const uint64_t started_id = 1ull << 63, start_was_kept = 1ull << 62;

struct pushed {
	const char *domain;
	uint32_t number;
	uint16_t level;     // within its domain
	uint16_t name_size; // with the NUL, or zero if it is no region
	bool kept;          // its start is in the spool, or will be
};

struct stack {
	struct pushed *ranges;
	uint32_t depth, capacity;
	uint32_t beyond; // how many more are open, for which there was no room
	uint32_t pushes;
	// The decoder knows these ranges if known is set and the collector's state is still this one.
	uint32_t state;
	bool known, ever_known;
	uint32_t names_size;
	char names[REGION_BYTES]; // in the order of the ranges
};

static pthread_key_t stack_key; // for its destructor
static bool has_key;

static uint64_t id_of(const struct pushed *r) { return (uint64_t)thread_id() << 32 | r->number; }

static bool decoder_knows(const struct stack *s, uint32_t state) { return s->known && s->state == state; }

static bool send_stack(struct stack *s, uint32_t state, uint32_t spare) {
	struct open_ranges head = {.thread = thread_id()};
	for (uint32_t i = 0; i < s->depth; i++)
		head.count += s->ranges[i].name_size != 0;
	uint32_t size = sizeof head + head.count * sizeof(uint32_t) + s->names_size;
	char *record = c->spool.reserve(c->spool.ring, size, spare);
	if (!record)
		return false;
	char *to = mempcpy(record, &head, sizeof head);
	for (uint32_t i = 0; i < s->depth; i++)
		if (s->ranges[i].name_size)
			to = mempcpy(to, &s->ranges[i].number, sizeof(uint32_t));
	memcpy(to, s->names, s->names_size);
	c->spool.commit(record, size, RECORD_OPEN_RANGES, epoch_of(state));
	s->state = state;
	s->known = s->ever_known = true;
	return true;
}

HOT void gpuprof_cupti_send_ranges(uint32_t state) {
	struct stack *s = gpuprof_cupti_caller.ranges;
	if (!s || decoder_knows(s, state))
		return;
	// Ranges that the decoder has had must not go stale, even if the plan no longer wants any.
	bool has_had_some = s->ever_known && s->state == state;
	if (!c->regions && !c->watching && !has_had_some)
		return;
	if (!send_stack(s, state, SPARE_CALL / 2))
		gpuprof_nvtx_lose(state, LOSS_MARKERS, 1);
}

// A recording's first loss goes to the spool at once, as the process may not live to the next tick.
void gpuprof_nvtx_lose(uint32_t state, uint32_t source, uint64_t markers) {
	static _Atomic uint32_t told; // the state of the last recording whose first loss has come
	struct loss loss = {source, markers};
	bool first = told != state && atomic_exchange(&told, state) != state;
	if (!first || !PUT(state, RECORD_LOSS, SPARE_CALL / 2, {&loss, sizeof loss}))
		c->lost[source] += markers;
}

// An event is one call of NVTX.
struct event {
	uint32_t state, actions;
	bool is_recorded;
	gpuprof_cupti_early_store *keep_early;
};

static struct event begin_event(uint32_t callback, const char *text) {
	struct event e = {.state = atomic_load_explicit(&c->state, memory_order_acquire), .keep_early = c->keep_early};
	if (phase_of(e.state) != RECORDING)
		return e;
	e.actions = atomic_load_explicit(&c->callbacks[CUPTI_CB_DOMAIN_NVTX][callback], memory_order_relaxed);
	e.is_recorded = e.actions & DO_MARKER;
	if (e.actions & (DO_RECORD | DO_NOTIFY))
		gpuprof_cupti_report_instant(e.state, CUPTI_CB_DOMAIN_NVTX, callback, e.actions, NULL, text);
	return e;
}

enum outcome { SKIPPED, KEPT_EARLY, SPOOLED };

static enum outcome write_marker(struct event e, enum marker_part part, uint64_t id, const char *domain,
                                 const char *text) {
	if (!e.is_recorded && !e.keep_early)
		return SKIPPED;
	struct marker_with_domain head;
	uint16_t domain_size = domain ? strnlen(domain, sizeof head.domain) : 0;
	head.marker = (struct marker){c->spool.now(), id, thread_id(), part, false, domain_size};
	memcpy(head.domain, domain ?: "", domain_size);
	if (e.keep_early)
		return e.keep_early(&head, text ?: "") ? KEPT_EARLY : SKIPPED;

	bool is_end = part == MARKER_END || part == MARKER_POP;
	uint32_t text_size = text ? strnlen(text, MARKER_NAME_MAX) : 0;
	if (PUT(e.state, RECORD_MARKER, is_end ? SPARE_CALL : SPARE_MARKER, {&head, sizeof head.marker + domain_size},
	        {text, text_size}))
		return SPOOLED;
	gpuprof_nvtx_lose(e.state, LOSS_MARKERS, 1);
	return SKIPPED;
}

void gpuprof_nvtx_mark(uint32_t callback, const char *domain, const char *text) {
	write_marker(begin_event(callback, text), MARKER_MARK, 0, domain, text);
}

uint64_t gpuprof_nvtx_start(uint32_t callback, const char *domain, const char *text) {
	static _Atomic uint64_t starts;
	struct event e = begin_event(callback, text);
	if (!e.is_recorded && !e.keep_early)
		return started_id;
	uint64_t id = started_id | start_was_kept | ++starts;
	return write_marker(e, MARKER_START, id, domain, text) == SKIPPED ? started_id : id;
}

void gpuprof_nvtx_end(uint32_t callback, uint64_t id) {
	struct event e = begin_event(callback, NULL);
	if (id & started_id && id & start_was_kept)
		write_marker(e, MARKER_END, id, NULL, NULL);
}

// follow_change comes after a push or a pop. If the decoder did not get that, it sends all the thread's ranges.
static void follow_change(struct stack *s, struct event e, enum outcome outcome) {
	s->known = s->known && outcome == SPOOLED;
	if (e.is_recorded && !decoder_knows(s, e.state))
		send_stack(s, e.state, SPARE_MARKER); // if this fails, the thread's next launch tries again
}

static struct stack *my_stack(void) {
	if (gpuprof_cupti_caller.ranges)
		return gpuprof_cupti_caller.ranges;
	struct stack *s = calloc(1, sizeof *s);
	if (s && pthread_setspecific(stack_key, s) == 0)
		gpuprof_cupti_caller.ranges = s;
	else
		free(s);
	return gpuprof_cupti_caller.ranges;
}

static bool make_room(struct stack *s) {
	if (s->depth < s->capacity)
		return true;
	uint32_t capacity = s->capacity ? 2 * s->capacity : 16;
	struct pushed *ranges = capacity <= DEEPEST ? realloc(s->ranges, capacity * sizeof *ranges) : NULL;
	if (!ranges)
		return false;
	s->ranges = ranges;
	s->capacity = capacity;
	return true;
}

static struct pushed *innermost(struct stack *s, const char *domain) {
	for (uint32_t i = s->depth; i > 0; i--)
		if (s->ranges[i - 1].domain == domain)
			return &s->ranges[i - 1];
	return NULL;
}

// keep_name returns the size that it took.
static uint16_t keep_name(struct stack *s, const char *text) {
	size_t size = strnlen(text, REGION_NAME_MAX);
	if (s->names_size + size + 1 > sizeof s->names)
		return 0;
	memcpy(s->names + s->names_size, text, size);
	s->names[s->names_size + size] = 0;
	s->names_size += size + 1;
	return size + 1;
}

int gpuprof_nvtx_push(uint32_t callback, const char *domain, const char *text) {
	struct event e = begin_event(callback, text);
	struct stack *s = my_stack();
	if (!s || s->beyond || !make_room(s)) {
		if (s)
			s->beyond++;
		if (e.is_recorded)
			gpuprof_nvtx_lose(e.state, LOSS_DEEP_RANGES, 1);
		return NOT_TRACKED;
	}
	const struct pushed *around = innermost(s, domain);
	struct pushed *r = &s->ranges[s->depth++];
	*r = (struct pushed){domain, ++s->pushes, around ? around->level + 1 : 0, keep_name(s, text ?: ""), false};

	enum outcome outcome = write_marker(e, r->name_size ? MARKER_PUSH : MARKER_START, id_of(r), domain, text);
	r->kept = outcome != SKIPPED;
	follow_change(s, e, outcome);
	return r->level;
}

// The ranges of different domains need not end in the order in which they nest.
static void take_out(struct stack *s, struct pushed *r) {
	struct pushed *end = &s->ranges[--s->depth];
	uint32_t later_names = 0;
	for (const struct pushed *later = r + 1; later <= end; later++)
		later_names += later->name_size;
	s->names_size -= r->name_size;
	if (r == end)
		return;
	char *name = s->names + s->names_size - later_names;
	memmove(name, name + r->name_size, later_names);
	memmove(r, r + 1, (end - r) * sizeof *r);
}

int gpuprof_nvtx_pop(uint32_t callback, const char *domain) {
	struct event e = begin_event(callback, NULL);
	struct stack *s = gpuprof_cupti_caller.ranges;
	if (s && s->beyond) {
		s->beyond--;
		return NOT_TRACKED;
	}
	struct pushed *r = s ? innermost(s, domain) : NULL;
	if (!r)
		return NO_RANGE;
	struct pushed popped = *r;
	take_out(s, r);
	follow_change(s, e, popped.kept ? write_marker(e, MARKER_POP, id_of(&popped), NULL, NULL) : SKIPPED);
	return popped.level;
}

static void empty(struct stack *s) {
	s->depth = s->beyond = s->names_size = 0;
	s->known = false;
}

// A later thread can get this one's id, and must not get its regions.
static void on_thread_exit(void *stack) {
	struct stack *s = stack;
	uint32_t state = c->state;
	bool decoder_has_some = s->ever_known && (s->depth || !decoder_knows(s, state));
	empty(s);
	if (decoder_has_some && (phase_of(state) != IDLE || c->watching))
		gpuprof_cupti_send_ranges(state);
	gpuprof_cupti_caller.ranges = NULL;
	free(s->ranges);
	free(s);
}

// A forked child's markers are its own, and its thread has a new id.
static void on_fork(void) {
	gpuprof_cupti_caller.id = 0;
	if (gpuprof_cupti_caller.ranges)
		empty(gpuprof_cupti_caller.ranges);
}

static void prepare(void) {
	has_key = pthread_key_create(&stack_key, on_thread_exit) == 0 && pthread_atfork(NULL, NULL, on_fork) == 0;
}

bool gpuprof_nvtx_prepare(void) {
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, prepare);
	return has_key;
}
