// The counters of single kernels, counters over time, and PC sampling.

#ifndef GPUPROF_CUPTI_HARDWARE_H
#define GPUPROF_CUPTI_HARDWARE_H

#include "state.h"

#pragma GCC visibility push(hidden)

// counting.c
void gpuprof_cupti_count_entry(uint32_t state, uint32_t actions, const void *data);
void gpuprof_cupti_count_exit(const void *data);
void gpuprof_cupti_note_capture(uint32_t actions, bool succeeded);
void gpuprof_cupti_forget_context(void *context);

// sampling.c
void gpuprof_cupti_sample_entry(uint32_t state, const void *data);
void gpuprof_cupti_drain_samples(void);

// pcs.c
void gpuprof_cupti_pcs_entry(uint32_t state, uint32_t actions, const void *data);
void gpuprof_cupti_drain_pcs(void *context, uint64_t wait_ns);
void gpuprof_cupti_on_module(const void *data, bool loaded);
void gpuprof_cupti_release_pcs(void *context);
// gpuprof_cupti_unclaim_gpus is for a forked child, which must not keep its parent's claims.
void gpuprof_cupti_unclaim_gpus(void);

// These are in the three files above, and need the hardware lock.
void gpuprof_cupti_reset_counting(void);
void gpuprof_cupti_end_counting(void);
void gpuprof_cupti_end_sampling(uint32_t state);
void gpuprof_cupti_end_pcs(uint32_t state);
void gpuprof_cupti_plan_pcs(const struct plan_pcs *plan);

// hardware.c
bool gpuprof_cupti_begin_metrics(const struct plan *plan);
// A process that is exiting only reads its last samples. If the GPU still has work, it does not stop PC sampling
// either, because that would wait for the work.
enum metrics_ending { END_ALL, EXIT_WHEN_IDLE, EXIT_AMID_WORK };
void gpuprof_cupti_end_metrics(uint64_t deadline, enum metrics_ending ending);
// gpuprof_cupti_is_overdue reports whether a launch of an earlier recording has left something on.
bool gpuprof_cupti_is_overdue(void);

#pragma GCC visibility pop

#endif
