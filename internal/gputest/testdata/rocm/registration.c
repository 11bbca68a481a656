// How the SDK is configured, once, and how each runtime comes to be traced.
//
// A runtime offers its calls when it starts. If the SDK is not there by then,
// it stays untraced until rocprofiler-register is told to repeat the offer.

#include "rocm.h"

enum { NOT_YET = 0, UNDER_WAY = -1, DONE = 1 };
static _Atomic int32_t initialization, finalization;

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static _Atomic bool started[RUNTIMES], handed_over[RUNTIMES];

struct client_0_6 {
	const char *name;
	uint32_t handle;
};

struct client {
	uint64_t size;
	const char *name;
	uint32_t handle;
};

static struct tool {
	uint64_t size;
	int32_t (*initialize)(void (*finalize)(void), void *data);
	void (*finalize)(void *data);
	void *data;
} tool;

bool locked(void) { return initialization != UNDER_WAY; }
bool finalized(void) { return finalization == DONE; }
bool traced(enum runtime runtime) { return handed_over[runtime] && finalization == NOT_YET; }

static uint32_t version(void) { return (uint32_t[]){600, 10000, 10000, 10400}[release()]; }

uint32_t rocprofiler_get_version(uint32_t *major, uint32_t *minor, uint32_t *patch) {
	MAY_FAIL();
	if (major)
		*major = version() / 10000;
	if (minor)
		*minor = version() / 100 % 100;
	if (patch)
		*patch = version() % 100;
	return SUCCESS;
}

uint32_t rocprofiler_is_initialized(int32_t *status) {
	MAY_FAIL();
	return *status = initialization, SUCCESS;
}

uint32_t rocprofiler_is_finalized(int32_t *status) {
	MAY_FAIL();
	return *status = finalization, SUCCESS;
}

// finalize ends the SDK for good, and flushes nothing.
static void finalize(void) {
	if (!atomic_compare_exchange_strong(&finalization, &(int32_t){NOT_YET}, UNDER_WAY))
		return;
	stop_contexts();
	if (tool.finalize)
		tool.finalize(tool.data);
	finalization = DONE;
}

uint32_t rocprofiler_force_configure(const struct tool *(*configure)(uint32_t, const char *, uint32_t, void *)) {
	MAY_FAIL();
	static struct client_0_6 old_client = {.handle = 1};
	static struct client client = {.size = sizeof client, .handle = 1};
	pthread_mutex_lock(&lock);
	bool first = atomic_compare_exchange_strong(&initialization, &(int32_t){NOT_YET}, UNDER_WAY);
	if (first) {
		const char *text = (const char *[]){"0.6.0", "1.0.0", "1.0.0", "1.4.0"}[release()];
		const struct tool *answer = configure(version(), text, 0, release() == RELEASE_0_6 ? (void *)&old_client : &client);
		if (answer)
			tool = *answer;
		if (tool.initialize)
			tool.initialize(finalize, tool.data); // its result is ignored
		initialization = DONE;
		atexit(finalize);
	}
	pthread_mutex_unlock(&lock);
	return first ? SUCCESS : CONFIGURATION_LOCKED;
}

static void hand_over(enum runtime runtime) {
	if (initialization != DONE || atomic_exchange(&handed_over[runtime], true))
		return;
	struct event event;
	struct payload p;
	begin_payload(&p, 24);
	SET(p, 8, uint64_t, version());
	if (hear(&event, KIND_RUNTIME, runtime))
		call_back(&event, runtime, PHASE_NONE, &p);
}

void start_runtime(enum runtime runtime) {
	if (started[runtime])
		return;
	pthread_mutex_lock(&lock);
	if (!started[runtime])
		hand_over(runtime);
	started[runtime] = true;
	pthread_mutex_unlock(&lock);
}

uint32_t rocprofiler_register_invoke_nonpropagated_registrations(void) {
	MAY_FAIL();
	pthread_mutex_lock(&lock);
	for (enum runtime runtime = RUNTIME_HSA; runtime < RUNTIMES; runtime++)
		if (started[runtime])
			hand_over(runtime);
	pthread_mutex_unlock(&lock);
	return SUCCESS;
}

uint32_t hsa_system_get_info(uint32_t attribute, void *value) {
	enum { MAJOR_VERSION, MINOR_VERSION, TIMESTAMP, TIMESTAMP_FREQUENCY };
	enum { HSA_INVALID_ARGUMENT = 0x1001, HSA_NOT_INITIALIZED = 0x100B };
	if (!started[RUNTIME_HSA])
		return HSA_NOT_INITIALIZED;
	if (!value || attribute > TIMESTAMP_FREQUENCY)
		return HSA_INVALID_ARGUMENT;
	if (attribute <= MINOR_VERSION)
		*(uint16_t *)value = 1;
	else
		*(uint64_t *)value = attribute == TIMESTAMP ? now() : 1000000000;
	return SUCCESS;
}
