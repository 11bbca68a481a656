// A stand-in for the part of aqlprofile that drives counters, to go with hsa.c. Its
// packets do nothing. Every block has two instances, and each always reads 1000.
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

enum { INSTANCES = 2, READING = 1000, REFUSED = 0x1000 };
enum { SQ = 1, TCC, ANOTHER_BLOCK };

struct event {
	uint32_t instance, id, flags, block;
};

struct profile {
	uint64_t agent;
	struct event *events;
	uint32_t count;
};

struct block_query {
	const char *name;
	uint32_t block, instances;
};

int aqlprofile_get_pmc_info(const struct profile *profile, int attribute, void *value) {
	enum { REGISTERS = 4, BLOCK = 5 };
	if (attribute == REGISTERS) {
		*(uint32_t *)value = profile->events->block == SQ ? 8 : 4;
	} else if (attribute == BLOCK) {
		struct block_query *query = value;
		query->block = !strcmp(query->name, "SQ") ? SQ : !strcmp(query->name, "TCC") ? TCC : ANOTHER_BLOCK;
		query->instances = INSTANCES;
	} else {
		return REFUSED;
	}
	return 0;
}

int aqlprofile_validate_pmc_event(uint64_t agent, const struct event *event, bool *valid) { return *valid = true, 0; }

int aqlprofile_iterate_event_ids(int (*visit)(int, const char *, void *), void *data) {
	return visit(0, "INSTANCE", data);
}

int aqlprofile_iterate_event_coord(uint64_t agent, struct event event, uint64_t sample,
                                   int (*visit)(int, int, int, int, const char *, void *), void *data) {
	return visit(0, 0, INSTANCES, event.instance, "INSTANCE", data);
}

int aqlprofile_pmc_create_packets(struct profile **handle, void *packets, struct profile profile, void *allocate,
                                  void *release, void *copy, void *data) {
	size_t size = profile.count * sizeof *profile.events;
	*handle = malloc(sizeof profile + size);
	**handle = (struct profile){profile.agent, memcpy(*handle + 1, profile.events, size), profile.count};
	return 0;
}

void aqlprofile_pmc_delete_packets(struct profile *handle) { free(handle); }

int aqlprofile_pmc_iterate_data(struct profile *handle, int (*visit)(struct event, uint64_t, uint64_t, void *),
                                void *data) {
	for (uint32_t i = 0; i < handle->count; i++)
		visit(handle->events[i], 0, READING, data);
	return 0;
}

// The SDK does without the packet that has other processes' queues counted.
int hsa_ven_amd_aqlprofile_get_info(const void *profile, int attribute, void *value) { return REFUSED; }
