// The Event and Metric API: groups, their sets, and counting. The hardware has
// room for two events of each domain in a pass.

#include "legacy.h"

enum { ROOM = 2, MAX_INSTANCES = 2, MAX_GROUPS = 64, MAX_PASSES = 2 };

struct group {
	bool used, enabled;
	const struct domain *domain;
	uint32_t count, events[ROOM], scope;
	int32_t all_instances;
	void *user_data;
	uint64_t values[ROOM][MAX_INSTANCES];
};

struct set {
	uint32_t count;
	struct group **groups;
};

struct sets {
	uint32_t count;
	struct set *sets;
	struct set own_sets[MAX_PASSES];
	struct group *own_groups[MAX_PASSES][2];
};

typedef void replay_function(const char *, int, void *);

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static struct group groups[MAX_GROUPS];
static bool replaying, continuous;
static replay_function *on_replay;
static void *replay_data;
static _Atomic bool ever_used; // keeps the lock off other tests' launches

static void unlock(pthread_mutex_t **held) { pthread_mutex_unlock(*held); }
#define LOCK                                                        \
	__attribute__((cleanup(unlock))) pthread_mutex_t *held = &lock; \
	pthread_mutex_lock(held)
#define ADMIT_CONTEXT       \
	ADMIT(true);            \
	if (c != &context)      \
		return BAD_CONTEXT; \
	LOCK
// The real library would use freed memory.
#define ADMIT_GROUP \
	ADMIT(true);    \
	LOCK;           \
	if (!g->used)   \
	abort()
#define EACH_GROUP(g) for (struct group *g = groups; g < groups + MAX_GROUPS; g++)

// double_groups counts the groups that have not been destroyed.
uint32_t double_groups(void) {
	LOCK;
	uint32_t count = 0;
	EACH_GROUP(g) count += g->used;
	return count;
}

// Blocks go to the instances in turn.
static uint64_t share(const struct group *g, uint32_t event, uint32_t instance, uint64_t blocks, uint64_t threads) {
	uint32_t total = g->domain->total_instances;
	blocks = blocks / total + (instance < blocks % total);
	return blocks * (event == BLOCKS    ? 1
	                 : event == WARPS   ? (threads + 31) / 32
	                 : event == THREADS ? threads
	                                    : threads / 8);
}

void count_events(const char *kernel, uint32_t blocks, uint32_t threads) {
	if (!ever_used)
		return;
	pthread_mutex_lock(&lock);
	int passes = 0;
	EACH_GROUP(g) {
		if (!g->enabled)
			continue;
		if (!continuous)
			memset(g->values, 0, sizeof g->values);
		for (uint32_t e = 0; e < g->count; e++)
			for (uint32_t i = 0; i < g->domain->instances; i++)
				g->values[e][i] += share(g, g->events[e], i, blocks, threads);
		int rivals = 0;
		EACH_GROUP(other) rivals += other->enabled && other->domain == g->domain;
		passes = rivals > passes ? rivals : passes;
	}
	replay_function *tell = replaying ? on_replay : NULL;
	void *data = replay_data;
	pthread_mutex_unlock(&lock);
	for (int done = 1; tell && done <= passes; done++)
		tell(kernel, done, data);
}

uint32_t cuptiSetEventCollectionMode(void *c, uint32_t mode) {
	ADMIT_CONTEXT;
	return replaying ? BAD_OPERATION : mode > 1 ? BAD_PARAMETER : (continuous = !mode, 0);
}

uint32_t cuptiEnableKernelReplayMode(void *c) {
	ADMIT_CONTEXT;
	return replaying = true, continuous = false, 0;
}

uint32_t cuptiDisableKernelReplayMode(void *c) {
	ADMIT_CONTEXT;
	EACH_GROUP(g) g->enabled = false;
	return replaying = continuous = false, 0;
}

uint32_t cuptiKernelReplaySubscribeUpdate(replay_function *function, void *data) {
	ADMIT(false);
	LOCK;
	return on_replay = function, replay_data = data, 0;
}

static struct group *new_group(void) {
	ever_used = true;
	EACH_GROUP(g) {
		if (!g->used)
			return *g = (struct group){.used = true}, g;
	}
	abort();
}

uint32_t cuptiEventGroupCreate(void *c, struct group **g, uint32_t flags) {
	ADMIT_CONTEXT;
	return flags ? BAD_PARAMETER : (*g = new_group(), 0);
}

uint32_t cuptiEventGroupDestroy(struct group *g) {
	ADMIT_GROUP;
	return g->enabled ? BAD_OPERATION : (g->used = false, 0);
}

static int position(const struct group *g, uint32_t event) {
	for (uint32_t i = 0; i < g->count; i++)
		if (g->events[i] == event)
			return i;
	return -1;
}

static uint32_t add(struct group *g, const struct event *e) {
	if (g->count && g->domain != e->domain)
		return CONFLICT;
	if (position(g, e->id) >= 0)
		return 0;
	if (g->count == ROOM)
		return GROUP_FULL;
	g->domain = e->domain;
	g->events[g->count++] = e->id;
	return 0;
}

uint32_t cuptiEventGroupAddEvent(struct group *g, uint32_t id) {
	ADMIT_GROUP;
	return g->enabled ? BAD_OPERATION : find_event(id) ? add(g, find_event(id)) : BAD_EVENT;
}

uint32_t cuptiEventGroupRemoveEvent(struct group *g, uint32_t id) {
	ADMIT_GROUP;
	int i = position(g, id);
	return g->enabled ? BAD_OPERATION : i < 0 ? BAD_EVENT : (g->events[i] = g->events[--g->count], 0);
}

uint32_t cuptiEventGroupRemoveAllEvents(struct group *g) {
	ADMIT_GROUP;
	return g->enabled ? BAD_OPERATION : (g->count = 0, 0);
}

uint32_t cuptiEventGroupResetAllEvents(struct group *g) {
	ADMIT_GROUP;
	return memset(g->values, 0, sizeof g->values), 0;
}

uint32_t cuptiEventGroupEnable(struct group *g) {
	ADMIT_GROUP;
	if (!g->count)
		return GROUP_EMPTY;
	EACH_GROUP(other) {
		if (other != g && other->enabled && other->domain == g->domain && !replaying)
			return CONFLICT;
	}
	memset(g->values, 0, sizeof g->values);
	return g->enabled = true, 0;
}

uint32_t cuptiEventGroupDisable(struct group *g) {
	ADMIT_GROUP;
	return g->enabled = false, 0;
}

static uint32_t instances(const struct group *g) { return g->all_instances && g->domain ? g->domain->instances : 1; }

uint32_t cuptiEventGroupGetAttribute(struct group *g, uint32_t attribute, size_t *size, void *value) {
	ADMIT_GROUP;
	switch (attribute) {
	case 0:
		return GIVE(uint32_t, g->domain ? g->domain->id : 0);
	case 1:
		return GIVE(int32_t, g->all_instances);
	case 2:
		return GIVE(void *, g->user_data);
	case 3:
		return GIVE(uint32_t, g->count);
	case 4:
		return give(__func__, size, value, g->events, g->count * sizeof *g->events);
	case 5:
		return GIVE(uint32_t, instances(g));
	case 6:
		return GIVE(uint32_t, g->scope);
	}
	return BAD_PARAMETER;
}

uint32_t cuptiEventGroupSetAttribute(struct group *g, uint32_t attribute, size_t size, void *value) {
	ADMIT_GROUP;
	void *to = attribute == 1   ? (void *)&g->all_instances
	           : attribute == 2 ? (void *)&g->user_data
	           : attribute == 6 ? &g->scope
	                            : NULL;
	return !to ? BAD_PARAMETER : size != (attribute == 2 ? 8 : 4) ? TOO_SMALL : (memcpy(to, value, size), 0);
}

static uint64_t take(struct group *g, uint32_t index, uint32_t instance) {
	uint64_t value = g->values[index][instance];
	g->values[index][instance] = 0;
	return g->events[index] == OVERFLOWING ? UINT64_MAX : value;
}

uint32_t cuptiEventGroupReadEvent(struct group *g, uint32_t flags, uint32_t id, size_t *size, uint64_t *to) {
	ADMIT_GROUP;
	int index = position(g, id);
	if (flags || !g->enabled || index < 0)
		return flags ? BAD_PARAMETER : g->enabled ? BAD_EVENT : BAD_OPERATION;
	uint64_t values[MAX_INSTANCES];
	for (uint32_t i = 0; i < instances(g); i++)
		values[i] = take(g, index, i);
	return give(__func__, size, to, values, instances(g) * sizeof *values);
}

uint32_t cuptiEventGroupReadAllEvents(struct group *g, uint32_t flags, size_t *size, uint64_t *to, size_t *id_bytes,
                                      uint32_t *ids, size_t *read) {
	ADMIT_GROUP;
	if (flags || !g->enabled)
		return flags ? BAD_PARAMETER : BAD_OPERATION;
	uint64_t values[ROOM * MAX_INSTANCES];
	for (uint32_t i = 0; i < instances(g) * g->count; i++)
		values[i] = take(g, i % g->count, i / g->count);
	*read = g->count;
	return give("", id_bytes, ids, g->events, g->count * sizeof *ids)
	           ?: give(__func__, size, to, values, instances(g) * g->count * sizeof *values);
}

// place puts an event in the first pass that has room in its domain.
static void place(struct sets *all, const struct event *e) {
	for (uint32_t pass = 0;; pass++) {
		struct set *s = &all->sets[pass];
		if (pass == all->count)
			all->sets[all->count++].groups = all->own_groups[pass];
		uint32_t i = 0;
		while (i < s->count && s->groups[i]->domain != e->domain)
			i++;
		if (i == s->count)
			s->groups[s->count++] = new_group();
		if (!add(s->groups[i], e))
			return;
	}
}

static struct sets *new_sets(void) {
	struct sets *all = calloc(1, sizeof *all);
	all->sets = all->own_sets;
	return all;
}

uint32_t cuptiEventGroupSetsCreate(void *c, size_t bytes, uint32_t *ids, struct sets **out) {
	ADMIT_CONTEXT;
	for (size_t i = 0; i < bytes / sizeof *ids; i++)
		if (!find_event(ids[i]))
			return BAD_EVENT;
	*out = new_sets();
	for (size_t i = 0; i < bytes / sizeof *ids; i++)
		place(*out, find_event(ids[i]));
	(*out)->count = reported(__func__, (*out)->count);
	return 0;
}

uint32_t cuptiMetricCreateEventGroupSets(void *c, size_t bytes, uint32_t *ids, struct sets **out) {
	ADMIT_CONTEXT;
	for (size_t i = 0; i < bytes / sizeof *ids; i++)
		if (!find_metric(ids[i]))
			return BAD_METRIC;
	*out = new_sets();
	for (size_t i = 0; i < bytes / sizeof *ids; i++)
		for (uint32_t e = 0; e < find_metric(ids[i])->event_count; e++)
			place(*out, find_event(find_metric(ids[i])->events[e]));
	return 0;
}

uint32_t cuptiMetricGetRequiredEventGroupSets(void *c, uint32_t id, struct sets **out) {
	ADMIT_CONTEXT;
	const struct metric *m = find_metric(id);
	return !m ? BAD_METRIC : m->one_pass ? cuptiMetricCreateEventGroupSets(c, sizeof id, &id, out) : (*out = NULL, 0);
}

#define EACH_MEMBER(g, all)                                                  \
	for (struct set *s = all->own_sets; s < all->own_sets + MAX_PASSES; s++) \
		for (struct group **g = s->groups; s->count && g < s->groups + s->count; g++)

uint32_t cuptiEventGroupSetsDestroy(struct sets *all) {
	ADMIT(true);
	LOCK;
	if (!all)
		return BAD_PARAMETER;
	EACH_MEMBER(g, all) {
		if ((*g)->enabled)
			return BAD_OPERATION;
	}
	EACH_MEMBER(g, all) cuptiEventGroupDestroy(*g);
	return free(all), 0;
}

uint32_t cuptiEventGroupSetEnable(struct set *s) {
	ADMIT(true);
	uint32_t result = 0;
	for (uint32_t i = 0; i < s->count && !result; i++)
		result = cuptiEventGroupEnable(s->groups[i]);
	return result;
}

uint32_t cuptiEventGroupSetDisable(struct set *s) {
	ADMIT(true);
	uint32_t result = 0;
	for (uint32_t i = 0; i < s->count && !result; i++)
		result = cuptiEventGroupDisable(s->groups[i]);
	return result;
}
