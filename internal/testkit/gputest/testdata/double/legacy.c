// The Event and Metric API: its catalogue, the metrics' formulas, and its faults.

#include <stdio.h>

#include "legacy.h"

static const struct domain domains[] = {
    {100, "domain_a", 2, 4, 1},
    {200, "domain_b", 1, 1, 0},
};

static const struct event events[] = {
    {BLOCKS, &domains[0], "blocks", "Blocks", "Blocks begun on a multiprocessor.", 0, 0},
    {WARPS, &domains[0], "warps", "Warps", "Warps begun on a multiprocessor.", 0, 0},
    {THREADS, &domains[0], "threads", "Threads", "Threads begun on a multiprocessor.", 0, 0},
    {SECTORS, &domains[1], "sectors", "Sectors", "Reads of 32 bytes.", 1, 2},
    {OVERFLOWING, &domains[1], "overflowing", "Overflow", "A counter that always overflows.", 4, 1},
};

// One of each kind of value, in the kinds' order.
static const struct metric metrics[] = {
    {1000,
     "warps_per_block",
     "Warps per block",
     "The mean number of warps in a block.",
     2,
     0,
     3,
     2,
     {WARPS, BLOCKS},
     false,
     true},
    {1001, "read_bytes", "Bytes read", "Bytes read from memory.", 0, 1, 2, 1, {SECTORS}, false, false},
    {1002,
     "lane_use",
     "Lane use",
     "The share of lanes that have a thread.",
     1,
     2,
     3,
     2,
     {THREADS, WARPS},
     false,
     false},
    {1003, "read_throughput", "Read throughput", "Bytes read each second.", 0, 3, 2, 1, {SECTORS}, true, false},
    {1004, "lane_balance", "Lane balance", "Threads less lanes.", 1, 4, 1, 2, {THREADS, WARPS}, false, false},
    {1005, "lane_level", "Lane level", "Lane use, from 0 to 10.", 2, 5, 2, 2, {THREADS, WARPS}, false, false},
    {1006, "payload", "Payload", "Blocks, under a high bit.", 2, 6, 2, 1, {BLOCKS}, false, false},
};

enum { PROPERTY_GPU_TIME = 2 };

// Tests set these faults between calls, never during one.
static char liar[64];
static int64_t lie;
static size_t unterminated;
static _Atomic uint32_t calls;
static _Atomic bool connected; // to the driver

// double_misreport makes the named function add to the size or count that it reports.
void double_misreport(const char *function, int64_t by) {
	snprintf(liar, sizeof liar, "%s", function);
	lie = by;
}

// double_unterminated makes each string so many x's with no NUL, until it is given 0.
void double_unterminated(size_t length) { unterminated = length; }

// double_legacy_calls counts the calls of this API.
uint32_t double_legacy_calls(void) { return calls; }

bool legacy_device(void) { return atoi(getenv("DOUBLE_LEGACY") ?: "0"); }

size_t reported(const char *function, size_t size) { return strcmp(liar, function) ? size : size + lie; }

uint32_t admit(const char *function, bool of_device) {
	calls++;
	if (version() >= 130000 || (of_device && !legacy_device()))
		return NOT_LEGACY;
	if (of_device)
		connected = true;
	return injected(function);
}

uint32_t give(const char *function, size_t *size, void *to, const void *from, size_t bytes) {
	if (*size < bytes)
		return TOO_SMALL;
	memcpy(to, from, bytes);
	*size = reported(function, bytes);
	return 0;
}

// The real library cuts a string to fit. It counts the NUL, except in an event's.
static uint32_t give_text(const char *function, size_t *size, char *to, const char *text) {
	size_t length;
	if (unterminated) {
		memset(to, 'x', length = unterminated < *size ? unterminated : *size);
	} else {
		snprintf(to, *size, "%s", text);
		length = strlen(to) + !!strcmp(function, "cuptiEventGetAttribute");
	}
	*size = reported(function, length);
	return 0;
}

static uint32_t give_ids(const char *function, size_t *size, uint32_t *to, const uint32_t *ids, size_t count) {
	size_t bytes = count * sizeof *ids;
	return give(function, size, to, ids, bytes < *size ? bytes : *size);
}

#define FIND(array, key)                      \
	for (size_t i = 0; i < COUNT(array); i++) \
		if (array[i].id == key)               \
			return &array[i];                 \
	return NULL
static const struct domain *find_domain(uint32_t id) { FIND(domains, id); }
const struct event *find_event(uint32_t id) { FIND(events, id); }
const struct metric *find_metric(uint32_t id) { FIND(metrics, id); }

#define ADMIT_DEVICE \
	ADMIT(true);     \
	if (device)      \
	return BAD_DEVICE

uint32_t cuptiDeviceGetAttribute(int device, uint32_t attribute, size_t *size, void *value) {
	ADMIT_DEVICE;
	switch (attribute) {
	case 1:
	case 2:
	case 4:
	case 18:
	case 20:
		return GIVE(uint32_t, attribute);
	case 10:
		return GIVE(uint32_t, 2); // GeForce
	}
	return attribute && attribute < 20 ? GIVE(uint64_t, (1ull << 32) + attribute) : BAD_PARAMETER;
}

static uint32_t list_domains(const char *function, size_t *size, uint32_t *ids) {
	return give_ids(function, size, ids, (uint32_t[]){domains[0].id, domains[1].id}, COUNT(domains));
}

uint32_t cuptiGetNumEventDomains(uint32_t *count) {
	ADMIT(false);
	return *count = reported(__func__, COUNT(domains)), 0;
}

uint32_t cuptiEnumEventDomains(size_t *size, uint32_t *ids) {
	ADMIT(false);
	return list_domains(__func__, size, ids);
}

uint32_t cuptiDeviceGetNumEventDomains(int device, uint32_t *count) {
	ADMIT_DEVICE;
	return *count = reported(__func__, COUNT(domains)), 0;
}

uint32_t cuptiDeviceEnumEventDomains(int device, size_t *size, uint32_t *ids) {
	ADMIT_DEVICE;
	return list_domains(__func__, size, ids);
}

uint32_t cuptiEventDomainGetAttribute(uint32_t id, uint32_t attribute, size_t *size, void *value) {
	ADMIT(false);
	const struct domain *d = find_domain(id);
	if (!d)
		return BAD_DOMAIN;
	return attribute == 0   ? give_text(__func__, size, value, d->name)
	       : attribute == 4 ? GIVE(uint32_t, d->method)
	                        : BAD_PARAMETER;
}

uint32_t cuptiDeviceGetEventDomainAttribute(int device, uint32_t id, uint32_t attribute, size_t *size, void *value) {
	ADMIT_DEVICE;
	const struct domain *d = find_domain(id);
	if (d && (attribute == 1 || attribute == 3))
		return GIVE(uint32_t, attribute == 1 ? d->instances : d->total_instances);
	return cuptiEventDomainGetAttribute(id, attribute, size, value);
}

static size_t events_of(uint32_t domain, uint32_t *ids) {
	size_t count = 0;
	for (size_t i = 0; i < COUNT(events); i++)
		if (events[i].domain->id == domain)
			ids[count++] = events[i].id;
	return count;
}

uint32_t cuptiEventDomainGetNumEvents(uint32_t id, uint32_t *count) {
	ADMIT(false);
	uint32_t ids[COUNT(events)];
	return find_domain(id) ? *count = events_of(id, ids), 0 : BAD_DOMAIN;
}

uint32_t cuptiEventDomainEnumEvents(uint32_t id, size_t *size, uint32_t *to) {
	ADMIT(false);
	uint32_t ids[COUNT(events)];
	return find_domain(id) ? give_ids(__func__, size, to, ids, events_of(id, ids)) : BAD_DOMAIN;
}

uint32_t cuptiEventGetAttribute(uint32_t id, uint32_t attribute, size_t *size, void *value) {
	ADMIT(false);
	const struct event *e = find_event(id);
	if (!e)
		return BAD_EVENT;
	if (attribute < 3)
		return give_text(__func__, size, value, (const char *[]){e->name, e->brief, e->description}[attribute]);
	if (attribute == 5 && !connected)
		abort(); // the real library follows a null pointer to the driver
	return attribute == 3 ? GIVE(uint32_t, e->category) : attribute == 5 ? GIVE(uint32_t, e->scope) : BAD_PARAMETER;
}

uint32_t cuptiEventGetIdFromName(int device, const char *name, uint32_t *id) {
	ADMIT_DEVICE;
	for (size_t i = 0; i < COUNT(events); i++)
		if (!strcmp(events[i].name, name))
			return *id = events[i].id, 0;
	return BAD_EVENT_NAME;
}

static uint32_t list_metrics(const char *function, size_t *size, uint32_t *to) {
	uint32_t ids[COUNT(metrics)];
	for (size_t i = 0; i < COUNT(metrics); i++)
		ids[i] = metrics[i].id;
	return give_ids(function, size, to, ids, COUNT(ids));
}

uint32_t cuptiGetNumMetrics(uint32_t *count) {
	ADMIT(false);
	return *count = reported(__func__, COUNT(metrics)), 0;
}

uint32_t cuptiEnumMetrics(size_t *size, uint32_t *ids) {
	ADMIT(false);
	return list_metrics(__func__, size, ids);
}

uint32_t cuptiDeviceGetNumMetrics(int device, uint32_t *count) {
	ADMIT_DEVICE;
	return *count = reported(__func__, COUNT(metrics)), 0;
}

uint32_t cuptiDeviceEnumMetrics(int device, size_t *size, uint32_t *ids) {
	ADMIT_DEVICE;
	return list_metrics(__func__, size, ids);
}

uint32_t cuptiMetricGetIdFromName(int device, const char *name, uint32_t *id) {
	ADMIT_DEVICE;
	for (size_t i = 0; i < COUNT(metrics); i++)
		if (!strcmp(metrics[i].name, name))
			return *id = metrics[i].id, 0;
	return BAD_METRIC_NAME;
}

#define ADMIT_METRIC(of_device)               \
	ADMIT(of_device);                         \
	const struct metric *m = find_metric(id); \
	if (!m)                                   \
	return BAD_METRIC

uint32_t cuptiMetricGetAttribute(uint32_t id, uint32_t attribute, size_t *size, void *value) {
	ADMIT_METRIC(false);
	if (attribute < 3)
		return give_text(__func__, size, value, (const char *[]){m->name, m->brief, m->description}[attribute]);
	return attribute > 5 ? BAD_PARAMETER
	                     : GIVE(uint32_t, attribute == 3   ? m->category
	                                      : attribute == 4 ? m->kind
	                                                       : m->mode);
}

uint32_t cuptiMetricGetNumEvents(uint32_t id, uint32_t *count) {
	ADMIT_METRIC(false);
	return *count = m->event_count, 0;
}

uint32_t cuptiMetricEnumEvents(uint32_t id, size_t *size, uint32_t *ids) {
	ADMIT_METRIC(false);
	return give_ids(__func__, size, ids, m->events, m->event_count);
}

uint32_t cuptiMetricGetNumProperties(uint32_t id, uint32_t *count) {
	ADMIT_METRIC(false);
	return *count = m->timed, 0;
}

uint32_t cuptiMetricEnumProperties(uint32_t id, size_t *size, uint32_t *ids) {
	ADMIT_METRIC(false);
	return give_ids(__func__, size, ids, (uint32_t[]){PROPERTY_GPU_TIME}, m->timed);
}

struct pairs {
	size_t id_bytes;
	const uint32_t *ids;
	size_t value_bytes;
	const uint64_t *values;
};

static uint32_t look_up(struct pairs p, uint32_t id, uint64_t *value) {
	if (!p.ids || !p.values || p.value_bytes != 2 * p.id_bytes)
		return BAD_PARAMETER;
	for (size_t i = 0; i < p.id_bytes / sizeof *p.ids; i++)
		if (p.ids[i] == id)
			return (*value = p.values[i]) == UINT64_MAX ? BAD_EVENT_VALUE : 0;
	return TOO_SMALL;
}

union value {
	double real;
	uint64_t natural;
	int64_t integer;
	uint32_t level;
};

static uint32_t evaluate(const struct metric *m, struct pairs counts, uint64_t ns, union value *v) {
	uint64_t n[2] = {0};
	for (uint32_t i = 0; i < m->event_count; i++) {
		uint32_t result = look_up(counts, m->events[i], &n[i]);
		if (result)
			return result;
	}
	v->natural = UINT64_MAX; // a level leaves half of the union undefined
	switch (m->kind) {
	case 0:
		return v->real = (double)n[0] / n[1], 0;
	case 1:
		return v->natural = 32 * n[0], 0;
	case 2:
		return v->real = 100.0 * n[0] / (32 * n[1]), 0;
	case 3:
		return v->natural = ns ? 32 * n[0] * 1000000000 / ns : 0, 0;
	case 4:
		return v->integer = n[0] - 32 * n[1], 0;
	case 5:
		return v->level = n[1] ? 10 * n[0] / (32 * n[1]) : 0, 0;
	default:
		return v->natural = 1ull << 63 | n[0], 0;
	}
}

uint32_t cuptiMetricGetValue(int device, uint32_t id, size_t id_bytes, uint32_t *ids, size_t value_bytes,
                             uint64_t *values, uint64_t ns, union value *v) {
	ADMIT_METRIC(true);
	return device ? BAD_DEVICE : evaluate(m, (struct pairs){id_bytes, ids, value_bytes, values}, ns, v);
}

uint32_t cuptiMetricGetValue2(uint32_t id, size_t id_bytes, uint32_t *ids, size_t value_bytes, uint64_t *values,
                              size_t property_bytes, uint32_t *properties, size_t setting_bytes, uint64_t *settings,
                              union value *v) {
	ADMIT_METRIC(false);
	uint64_t ns = 0;
	uint32_t result =
	    m->timed ? look_up((struct pairs){property_bytes, properties, setting_bytes, settings}, PROPERTY_GPU_TIME, &ns)
	             : 0;
	return result ?: evaluate(m, (struct pairs){id_bytes, ids, value_bytes, values}, ns, v);
}
