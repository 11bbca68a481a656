// The Event and Metric API. As with the real libraries, CUPTI 13 refuses all of
// it, and CUPTI 12 whatever concerns the usual device, of compute capability 9.0.
// With DOUBLE_LEGACY=1 the device is of 7.0, and is served.

#include "double.h"

enum {
	BAD_PARAMETER = 1,
	BAD_DEVICE,
	BAD_CONTEXT,
	BAD_DOMAIN,
	BAD_EVENT,
	BAD_EVENT_NAME,
	BAD_OPERATION,
	TOO_SMALL = 10,
	GROUP_FULL = 12,
	GROUP_EMPTY,
	CONFLICT,
	BAD_METRIC = 16,
	BAD_METRIC_NAME,
	BAD_EVENT_VALUE = 22,
	NOT_LEGACY = 38,
};

enum { BLOCKS = 1, WARPS, THREADS, SECTORS = 11, OVERFLOWING };

struct domain {
	uint32_t id;
	const char *name;
	uint32_t instances, total_instances, method;
};

struct event {
	uint32_t id;
	const struct domain *domain;
	const char *name, *brief, *description;
	uint32_t category, scope;
};

struct metric {
	uint32_t id;
	const char *name, *brief, *description;
	uint32_t category, kind, mode;
	uint32_t event_count, events[2];
	bool timed, one_pass;
};

#pragma GCC visibility push(hidden)
const struct event *find_event(uint32_t id);
const struct metric *find_metric(uint32_t id);
uint32_t admit(const char *function, bool of_device);
size_t reported(const char *function, size_t size);
uint32_t give(const char *function, size_t *size, void *to, const void *from, size_t bytes);
#pragma GCC visibility pop

#define ADMIT(of_device)                           \
	uint32_t refusal = admit(__func__, of_device); \
	if (refusal)                                   \
	return refusal
#define GIVE(type, x) give(__func__, size, value, &(type){x}, sizeof(type))
#define COUNT(array) (sizeof(array) / sizeof *(array))
