//go:build ignore

// The NVTX markers from before a program initialises CUDA, such as a range around
// all of main. They wait here for the spool.

#define _GNU_SOURCE
#include <stdio.h>

#include "agent.h"
#include "../nvtx.h"

// Each range that is kept has room for its end as well.
enum { MOST_MARKERS = 1024 };

static struct early {
	struct marker_with_domain head;
	char name[224];
} early[2 * MOST_MARKERS];
static uint32_t count, begun;
static uint64_t refused;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static bool put_early(uint32_t state, struct marker_with_domain head, const char *name) {
	if (phase_of(state) != RECORDING)
		return false;
	head.marker.early = true;
	if (PUT(state, RECORD_MARKER, SPARE_CALL, {&head, sizeof head.marker + head.marker.domain_size},
	        {name, strnlen(name, MARKER_NAME_MAX)}))
		return true;
	gpuprof_nvtx_lose(state, LOSS_MARKERS, 1);
	return false;
}

static bool keep_locked(const struct marker_with_domain *head, const char *name) {
	if (!c->keep_early) // the process has joined since the caller looked
		return put_early(c->state, *head, name);
	bool is_end = head->marker.part == MARKER_END || head->marker.part == MARKER_POP;
	if (count == sizeof early / sizeof *early || (!is_end && begun == MOST_MARKERS)) {
		refused++;
		return false;
	}
	begun += !is_end;
	struct early *e = &early[count++];
	e->head = *head;
	snprintf(e->name, sizeof e->name, "%s", name);
	return true;
}

static bool keep(const struct marker_with_domain *head, const char *name) {
	pthread_mutex_lock(&lock);
	bool kept = keep_locked(head, name);
	pthread_mutex_unlock(&lock);
	return kept;
}

void gpuprof_early_put(void) {
	pthread_mutex_lock(&lock);
	uint32_t state = c->state;
	for (const struct early *e = early; e < early + count; e++)
		put_early(state, e->head, e->name);
	if (refused && phase_of(state) == RECORDING)
		gpuprof_nvtx_lose(state, LOSS_EARLY_MARKERS, refused);
	c->keep_early = NULL;
	pthread_mutex_unlock(&lock);
}

// A forked child's markers are its own.
static void on_fork(void) {
	lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	count = begun = refused = 0;
}

__attribute__((constructor)) static void begin(void) {
	c->spool.now = gpuprof_now; // the rest of the spool comes as the process joins
	c->keep_early = keep;
	pthread_atfork(NULL, NULL, on_fork);
}
