//go:build cupti && linux && cgo

// Tracing the migrations of unified memory. The kind is enabled only in a process that is
// known to have such memory: in any other, disabling it again takes two seconds.

#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>

#include "activity.h"
#include "calls.h"
#include "guard.h"

enum { KIND = CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER };

// A recording that wants migrations is WAITING until there is such memory.
enum stage { UNWANTED, WAITING, ENABLING, ENABLED };
static _Atomic enum stage stage;
static _Atomic bool has_memory;

#define COUNTER(kind)                                                 \
	{CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_SCOPE_PROCESS_ALL_DEVICES, \
	 CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_##kind, 0, 1}

static bool enable(void) {
	struct {
		uint32_t scope, kind, device, enable;
	} counters[] = {COUNTER(BYTES_TRANSFER_HTOD), COUNTER(BYTES_TRANSFER_DTOH), COUNTER(BYTES_TRANSFER_DTOD)};
	_Static_assert(offsetof(typeof(*counters), enable) == OFFSET_CUpti_ActivityUnifiedMemoryCounterConfig_enable,
	               "CUPTI's layout");
	if (c->short_records ||
	    c->cuptiActivityConfigureUnifiedMemoryCounter((void *)counters, sizeof counters / sizeof *counters))
		return false;
	uint64_t until = gpuprof_cupti_close_gate_to_enable();
	uint32_t result = c->cuptiActivityEnable(KIND);
	gpuprof_cupti_open_gate(until);
	return result == CUPTI_SUCCESS;
}

static void disable(void) {
	uint32_t result = c->cuptiActivityDisable(KIND);
	if (result != CUPTI_SUCCESS)
		gpuprof_cupti_notice(NOTICE_OTHER, "cuptiActivityDisable", result, "CUPTI goes on tracing unified memory");
}

void gpuprof_cupti_trace_migrations(void) {
	c->migrations_due = false;
	if (!has_memory || !atomic_compare_exchange_strong(&stage, &(enum stage){WAITING}, ENABLING))
		return;
	bool enabled = enable();
	gpuprof_cupti_put_observation(c->state, enabled ? SAW_MIGRATIONS : SAW_NO_MIGRATIONS);
	bool is_still_wanted =
	    atomic_compare_exchange_strong(&stage, &(enum stage){ENABLING}, enabled ? ENABLED : UNWANTED);
	if (enabled && !is_still_wanted)
		disable();
}

// Each allocation is a mapping of the driver's device for unified memory, which has some of the driver's own too.
bool gpuprof_cupti_find_unified_memory(void) {
	enum { ATTRIBUTE_IS_MANAGED = 8 }; // from cuda.h
	uint32_t (*get_attribute)(uint32_t *, int, uint64_t) = dlsym(c->driver, "cuPointerGetAttribute");
	FILE *mappings = get_attribute ? fopen("/proc/self/maps", "re") : NULL;
	if (!mappings)
		return false;
	uint32_t managed = 0;
	mute(true);
	for (char line[512]; !managed && fgets(line, sizeof line, mappings);)
		if (strstr(line, "nvidia-uvm"))
			get_attribute(&managed, ATTRIBUTE_IS_MANAGED, strtoull(line, NULL, 16));
	mute(false);
	fclose(mappings);
	return managed;
}

void gpuprof_cupti_note_unified_memory(void) { c->migrations_due = has_memory = true; }

void gpuprof_cupti_begin_migrations(const struct plan *plan) {
	has_memory = has_memory || plan->has_unified_memory;
	stage = plan->kinds[KIND].on ? WAITING : UNWANTED;
	gpuprof_cupti_trace_migrations();
}

void gpuprof_cupti_replan_migrations(const struct plan *plan) {
	if (!plan->kinds[KIND].on)
		gpuprof_cupti_end_migrations();
	else if (stage == UNWANTED)
		gpuprof_cupti_begin_migrations(plan);
}

void gpuprof_cupti_end_migrations(void) {
	if (atomic_exchange(&stage, UNWANTED) != ENABLED)
		return;
	disable();
	gpuprof_cupti_flush(0);
}
