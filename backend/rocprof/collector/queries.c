//go:build rocm && linux && cgo

// The SDK's lists, copied out flat so that Go can read them in any process.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "state.h"

enum { FIELDS_MAX = 1024, NAME_MAX_SIZE = 2048, COUNTER_INFO_VERSION_0 = 1 };

struct answer {
	struct roc_query query;
	char *at, *end;
};

static void add(struct answer *a, uint64_t id, struct part fields, const char *first, const char *second) {
	struct roc_entry entry = {
	    id, fields.size, {strnlen(first ?: "", NAME_MAX_SIZE), strnlen(second ?: "", NAME_MAX_SIZE)}};
	struct part parts[] = {{&entry, sizeof entry}, fields, {first, entry.texts[0]}, {second, entry.texts[1]}};
	size_t count = sizeof parts / sizeof *parts, size = size_of_parts(parts, count);
	if (size > (size_t)(a->end - a->at))
		return;
	copy_parts(a->at, parts, count);
	a->at += size;
}

static void check(struct answer *a, const char *call, uint32_t status) {
	if (status)
		add(a, ROC_ENTRY_FAILED, (struct part){&status, sizeof status}, call, NULL);
}

#define CHECK(a, name, ...) check(a, #name, c->name(__VA_ARGS__))

static void add_struct(struct answer *a, uint64_t id, const char *fields, uint64_t size) {
	const char *texts[2] = {0};
	for (int i = 0; i < 2; i++)
		if (a->query.texts[i])
			memcpy(&texts[i], fields + a->query.texts[i], sizeof *texts);
	add(a, id, (struct part){fields, size < FIELDS_MAX ? size : FIELDS_MAX}, texts[0], texts[1]);
}

// An agent begins with its size.
static uint32_t on_agents(uint32_t version, const uint64_t **agents, size_t count, struct answer *a) {
	for (size_t i = 0; i < count; i++)
		add_struct(a, 0, (const char *)agents[i], *agents[i]);
	return ROCPROFILER_STATUS_SUCCESS;
}

static uint32_t on_counters(uint64_t agent, const uint64_t *counters, size_t count, struct answer *a) {
	for (size_t i = 0; i < count; i++) {
		_Alignas(8) char info[FIELDS_MAX] = {0};
		CHECK(a, rocprofiler_query_counter_info, counters[i], COUNTER_INFO_VERSION_0, info);
		add_struct(a, counters[i], info, a->query.size);
	}
	return ROCPROFILER_STATUS_SUCCESS;
}

// A configuration begins with its size.
static uint32_t on_methods(const char *configurations, size_t count, struct answer *a) {
	for (size_t i = 0; i < count; i++) {
		uint64_t size = *(const uint64_t *)configurations;
		add_struct(a, 0, configurations, size);
		configurations += size;
	}
	return ROCPROFILER_STATUS_SUCCESS;
}

// A chip that the SDK does not know has no counters, which is not an error.
static void list_counters(struct answer *a) {
	uint32_t status = c->rocprofiler_iterate_agent_supported_counters(a->query.argument, (void *)on_counters, a);
	if (status != ROCPROFILER_STATUS_ERROR_AGENT_ARCH_NOT_SUPPORTED)
		check(a, "rocprofiler_iterate_agent_supported_counters", status);
}

// An operation that the SDK does not name is left out, and keeps its name from the tables.
static void list_operations(struct answer *a, uint32_t kind) {
	for (int32_t id = 0; id < ROC_MAX_OPERATIONS; id++) {
		const char *name = NULL;
		uint32_t status = c->rocprofiler_query_callback_tracing_kind_operation_name(kind, id, (void *)&name, NULL);
		if (status == ROCPROFILER_STATUS_SUCCESS && name)
			add(a, kind * ROC_MAX_OPERATIONS + id, (struct part){0}, name, NULL);
	}
}

// This asks through libc, as the SDK does.
static bool has_topology(void) { return stat("/sys/class/kfd/kfd/topology/nodes", &(struct stat){0}) == 0; }

static bool has_file(const char *folder, size_t length, const char *name) {
	char path[PATH_MAX];
	snprintf(path, sizeof path, "%.*s/%s", (int)length, folder, name);
	return access(path, R_OK) == 0;
}

// is_installed looks for a file under the folder above the SDK's own.
static bool is_installed(const char *name, bool follow_links) {
	Dl_info sdk;
	char resolved[PATH_MAX];
	if (!dladdr((void *)c->rocprofiler_query_available_agents, &sdk))
		return false;
	const char *file = follow_links ? realpath(sdk.dli_fname, resolved) : sdk.dli_fname;
	const char *last = file ? strrchr(file, '/') : NULL;
	const char *root_end = last ? memrchr(file, '/', last - file) : NULL;
	return root_end && has_file(file, root_end - file, name);
}

// Before 1.3 the SDK looks only in the folder that the variable names, if it is set.
static bool has_definitions(void) {
	const char *folder = getenv("ROCPROFILER_METRICS_PATH");
	if (!folder)
		return is_installed("share/rocprofiler-sdk/counter_defs.yaml", false);
	folder = *folder ? folder : ".";
	return has_file(folder, strlen(folder), "counter_defs.yaml");
}

// From 1.3 on the variable is a list of folders, and the SDK's own comes after them.
static bool has_config(void) {
	const char *list = getenv("ROCPROFILER_METRICS_PATH") ?: "";
	while (*list) {
		size_t length = strcspn(list, ":");
		if (length && has_file(list, length, "config.yaml"))
			return true;
		list += length + (list[length] == ':');
	}
	return is_installed("share/rocprofiler-sdk/config.yaml", true);
}

static bool has_obstacle(enum roc_obstacle obstacle) {
	if (obstacle == ROC_OBSTACLE_NO_DEFINITIONS)
		return !has_definitions();
	if (obstacle == ROC_OBSTACLE_NO_CONFIG)
		return !has_config();
	return access("/dev/kfd", R_OK | W_OK) && (obstacle == ROC_OBSTACLE_NO_DRIVER || errno == EACCES || errno == EPERM);
}

uint32_t gpuprof_rocprof_query(const struct roc_query *query, char *answer, uint32_t room) {
	struct answer a = {*query, answer, answer + room};
	switch (a.query.subject) {
	case ROC_LIST_AGENTS:
		if (!a.query.argument || has_topology())
			CHECK(&a, rocprofiler_query_available_agents, ROCPROFILER_AGENT_INFO_VERSION_0, (void *)on_agents,
			      a.query.size, &a);
		break;
	case ROC_LIST_COUNTERS:
		list_counters(&a);
		break;
	case ROC_LIST_OBSTACLES:
		if (has_obstacle(a.query.argument))
			add(&a, a.query.argument, (struct part){0}, NULL, NULL);
		break;
	case ROC_LIST_METHODS:
		CHECK(&a, rocprofiler_query_pc_sampling_agent_configurations, a.query.argument, (void *)on_methods, &a);
		break;
	case ROC_LIST_OPERATIONS:
		for (uint32_t kind = 0; kind < ROC_MAX_KINDS; kind++)
			if (a.query.argument >> kind & 1)
				list_operations(&a, kind);
	}
	return a.at - answer;
}
