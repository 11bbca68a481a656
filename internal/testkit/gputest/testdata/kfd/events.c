// Events, on which the runtime's threads sleep until a GPU interrupts them.

#include "kfd.h"

static struct event {
	bool exists, set, resets_itself;
	uint64_t times_set;
} events[MOST_EVENTS];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;

// Zero is no event's id.
int create_event(struct new_event *a) {
	pthread_mutex_lock(&lock);
	uint32_t id = 1;
	while (id < MOST_EVENTS && events[id].exists)
		id++;
	if (id < MOST_EVENTS)
		events[id] = (struct event){.exists = true, .resets_itself = a->resets_itself};
	pthread_mutex_unlock(&lock);
	a->id = a->trigger = a->slot = id;
	a->page_offset = getpagesize();
	return id < MOST_EVENTS ? 0 : ENOSPC;
}

int destroy_event(uint32_t id) {
	if (id >= MOST_EVENTS)
		return EINVAL;
	pthread_mutex_lock(&lock);
	events[id].exists = false;
	pthread_mutex_unlock(&lock);
	return 0;
}

int set_event(uint32_t id, bool set) {
	if (id >= MOST_EVENTS)
		return EINVAL;
	pthread_mutex_lock(&lock);
	events[id].set = set;
	events[id].times_set += set;
	pthread_cond_broadcast(&changed);
	pthread_mutex_unlock(&lock);
	return 0;
}

static struct event *event_at(const struct wait *a, uint32_t i) { return &events[a->events[i].id % MOST_EVENTS]; }

// take reports whether a wait is over. Setting an event wakes all who wait for it, even if one of them has reset it.
static bool take(const struct wait *a, const uint64_t *times_set_before) {
	uint32_t ready = 0;
	for (uint32_t i = 0; i < a->count; i++)
		ready += event_at(a, i)->set || event_at(a, i)->times_set != times_set_before[i];
	if (ready < (a->for_all ? a->count : 1))
		return false;
	for (uint32_t i = 0; i < a->count; i++)
		if (event_at(a, i)->resets_itself)
			event_at(a, i)->set = false;
	return true;
}

int wait_for_events(struct wait *a) {
	uint64_t *times_set = calloc(a->count + 1, sizeof *times_set);
	if (!times_set)
		return ENOMEM;
	struct timespec deadline;
	clock_gettime(CLOCK_MONOTONIC, &deadline);
	uint64_t ns = deadline.tv_nsec + a->timeout_ms * UINT64_C(1000000);
	deadline = (struct timespec){deadline.tv_sec + ns / 1000000000, ns % 1000000000};

	pthread_mutex_lock(&lock);
	for (uint32_t i = 0; i < a->count; i++)
		times_set[i] = event_at(a, i)->times_set;
	bool over = take(a, times_set);
	for (int timed_out = 0; !over && !timed_out; over = take(a, times_set))
		timed_out = pthread_cond_clockwait(&changed, &lock, CLOCK_MONOTONIC, &deadline);
	pthread_mutex_unlock(&lock);
	free(times_set);
	a->result = over ? WAIT_COMPLETE : WAIT_TIMED_OUT;
	return 0;
}
