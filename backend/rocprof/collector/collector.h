// The functions of the rocprofiler-sdk collector, which Go and the agent call.

#ifndef GPUPROF_ROCPROF_COLLECTOR_H
#define GPUPROF_ROCPROF_COLLECTOR_H

#include "spool_gen.h"
#include "wire.h"

// A failure names the call that failed, or has NULL for success.
struct roc_failure {
	const char *call;
	uint32_t status;
};

typedef void gpuprof_rocprof_listener(struct roc_call *call, char *text);
typedef bool gpuprof_rocprof_chooser(char *kernel, uint64_t agent, uint64_t dispatch);

// gpuprof_rocprof_attach comes first, and takes a handle from dlopen.
struct roc_failure gpuprof_rocprof_attach(uintptr_t sdk, const struct gpuprof_spool *spool,
                                          gpuprof_rocprof_listener *listener, gpuprof_rocprof_chooser *chooser);

// gpuprof_rocprof_query returns the size of its answer, which may overwrite the query.
uint32_t gpuprof_rocprof_query(const struct roc_query *query, char *answer, uint32_t room);

// gpuprof_rocprof_try_counters asks whether the hardware can count a set, at any time.
struct roc_failure gpuprof_rocprof_try_counters(const struct roc_counter_set *set);
// gpuprof_rocprof_forget_kernels forgets which kernels were chosen for counters, and how often each was counted.
void gpuprof_rocprof_forget_kernels(void);

// gpuprof_rocprof_configure can succeed only once, and no later plan may ask for more than it reserves.
struct roc_failure gpuprof_rocprof_configure(const struct roc_reservation *reservation);
// gpuprof_rocprof_reserve does the same from within a tool's initialize.
struct roc_failure gpuprof_rocprof_reserve(const struct roc_reservation *reservation);

// Start and stop alternate, and do not overlap.
struct roc_failure gpuprof_rocprof_start(const struct roc_plan *plan, const char *setup, uint32_t setup_size);
// gpuprof_rocprof_update replaces the plan of the recording that is running. Neither plan uses the profiling hardware.
struct roc_failure gpuprof_rocprof_update(const struct roc_plan *plan, const char *setup, uint32_t setup_size);
void gpuprof_rocprof_stop(uint64_t wait_ns);
// gpuprof_rocprof_leave takes the place of the last stop in a process that is exiting.
void gpuprof_rocprof_leave(uint64_t wait_ns);
// gpuprof_rocprof_start_late adds the thread trace or the counters that were reserved
// to a recording whose plan had neither.
void gpuprof_rocprof_start_late(void);
// gpuprof_rocprof_forked forgets the parent's recording.
void gpuprof_rocprof_forked(void);

#endif
