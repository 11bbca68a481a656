//go:build cupti && linux && cgo

// Which threads are within a launch or the listener. Each thread marks that in memory of its own, so a launch
// writes nothing that threads share, and whoever waits for launches reads all the marks.

#include <stdlib.h>

#include "calls.h"

// No entry is ever freed: a thread that ends leaves its own to a later one.
// Threads share the last entry if there is no memory, and then a wait can miss their launches.
static struct presence shared = {.is_taken = true};
static struct presence *_Atomic first = &shared;

static pthread_key_t key; // for its destructor
static bool has_key;

static void on_thread_exit(void *entry) {
	struct presence *p = entry;
	gpuprof_cupti_caller.presence = NULL;
	p->launches = p->gate = 0;
	p->is_taken = false;
}

static void make_key(void) { has_key = pthread_key_create(&key, on_thread_exit) == 0; }

static struct presence *take_entry(void) {
	for (struct presence *p = first; p; p = p->next)
		if (!p->is_taken && !atomic_exchange(&p->is_taken, true))
			return p;
	struct presence *p = aligned_alloc(_Alignof(struct presence), sizeof *p);
	if (!p)
		return &shared;
	*p = (struct presence){.is_taken = true, .next = first};
	while (!atomic_compare_exchange_weak(&first, &p->next, p)) {
	}
	return p;
}

struct presence *gpuprof_cupti_find_presence(void) {
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, make_key);
	struct presence *p = take_entry();
	if (has_key && p != &shared)
		pthread_setspecific(key, p);
	gpuprof_cupti_caller.presence = p;
	return p;
}

bool gpuprof_cupti_is_launching(uint32_t state) {
	for (const struct presence *p = first; p; p = p->next)
		if (launches_in(p->launches, state))
			return true;
	return false;
}

bool gpuprof_cupti_is_past_gate(uint32_t mark) {
	for (const struct presence *p = first; p; p = p->next)
		if (p->gate == mark)
			return true;
	return false;
}

bool gpuprof_cupti_is_listening(const void *subscriber) {
	for (const struct presence *p = first; p; p = p->next)
		if (p->listens_under == subscriber)
			return true;
	return false;
}
