// CUPTI's activity records, and the buffers in which they come.

#ifndef GPUPROF_CUPTI_ACTIVITY_H
#define GPUPROF_CUPTI_ACTIVITY_H

#include "state.h"

#pragma GCC visibility push(hidden)

// short.c
uint32_t gpuprof_cupti_enable_short(void *subscriber, uint32_t kind, const struct short_form *form);
// gpuprof_cupti_widen returns the whole record's size, or zero if CUPTI's layout is not the one asked for.
uint32_t gpuprof_cupti_widen(uint8_t whole[static WHOLE_MAX], uint32_t kind, const struct short_form *form,
                             const uint8_t *record, uint32_t size, const void *info);

// buffers.c
// gpuprof_cupti_claim_buffers makes CUPTI ask us for buffers, in place of any other client.
struct failure gpuprof_cupti_claim_buffers(void);
void gpuprof_cupti_open_pool(const struct plan *plan);
// gpuprof_cupti_copy_kinds_of changes which records go to the spool, within a recording.
void gpuprof_cupti_copy_kinds_of(const struct plan *plan);
void gpuprof_cupti_abandon_buffers(uint64_t before);
void gpuprof_cupti_pace_buffers(void);
// gpuprof_cupti_resume_zeroing is due soon after skips_zeroing has been set.
void gpuprof_cupti_resume_zeroing(void);
void gpuprof_cupti_shrink_pool(void);
uint64_t gpuprof_cupti_oldest_buffer(void);
int gpuprof_cupti_lent_buffers(void);
struct lent_buffer {
	const uint8_t *memory;
	size_t size;
	uint64_t lent;
};
// gpuprof_cupti_next_lent_buffer goes from a buffer to the one that CUPTI got next, or from zero to the oldest.
bool gpuprof_cupti_next_lent_buffer(struct lent_buffer *buffer);
// gpuprof_cupti_put_held sends a copy of an incomplete record. It reads the name through a function.
void gpuprof_cupti_put_held(uint8_t *record, uint32_t size, const char *(*read_text)(const char *));

// flush.c
uint32_t gpuprof_cupti_flush(uint32_t flags);
// gpuprof_cupti_drain flushes until the buffers that were lent before a time are back, which is
// when their work is done. It reports false if the deadline comes first.
bool gpuprof_cupti_drain(uint64_t before, uint64_t deadline);
void gpuprof_cupti_count_drops(void);
bool gpuprof_cupti_put_losses(uint32_t spare);
struct moment gpuprof_cupti_moment(void);
void gpuprof_cupti_flush_and_tick(uint32_t state, struct moment moment);
void gpuprof_cupti_flush_after_wait(uint32_t state);

// stalls.c
void gpuprof_cupti_watch_for_stalls(void);
void gpuprof_cupti_stop_watching_for_stalls(void);
// gpuprof_cupti_reset_stalls is for a forked child.
void gpuprof_cupti_reset_stalls(void);
// gpuprof_cupti_send_unfinished sends the incomplete records now, without waiting for a stall.
void gpuprof_cupti_send_unfinished(void);
// A flush waits for a call that frees memory or loads a module, and such a call waits for the GPU.
bool gpuprof_cupti_is_flush_blocked(void);

// kinds.c
struct failure gpuprof_cupti_enable_kinds(const struct plan *plan);
// gpuprof_cupti_switch_kinds goes from one plan's kinds to another's, if one of these two says so.
bool gpuprof_cupti_must_enable_kinds(const struct plan *plan);
bool gpuprof_cupti_must_disable_kinds(const struct plan *plan);
struct failure gpuprof_cupti_switch_kinds(const struct plan *plan);
// gpuprof_cupti_disable_kinds leaves out those that stay on, and gpuprof_cupti_disable_work_kinds is for those.
void gpuprof_cupti_disable_kinds(void);
void gpuprof_cupti_disable_work_kinds(void);
// gpuprof_cupti_traces_work reports whether a kind that stays on is enabled.
bool gpuprof_cupti_traces_work(void);
// gpuprof_cupti_swap_kinds disables one kind and enables another. Zero stands for none.
bool gpuprof_cupti_swap_kinds(uint32_t off, uint32_t on);
// gpuprof_cupti_force_record makes CUPTI write a record, to see who gets it.
void gpuprof_cupti_force_record(void);

// discard.c
void gpuprof_cupti_begin_discarding(void);
void gpuprof_cupti_end_discarding(void);
// gpuprof_cupti_discard_older_work comes as a recording starts, so that its records wait behind none from before.
void gpuprof_cupti_discard_older_work(void);

// unified.c
void gpuprof_cupti_begin_migrations(const struct plan *plan);
void gpuprof_cupti_replan_migrations(const struct plan *plan);
void gpuprof_cupti_end_migrations(void);
void gpuprof_cupti_note_unified_memory(void);
// gpuprof_cupti_trace_migrations enables them, if they are wanted and the process has unified memory.
void gpuprof_cupti_trace_migrations(void);

// overlap.c
void gpuprof_cupti_overlap_entry(uint32_t state, uint32_t actions, const void *data);
void gpuprof_cupti_overlap_exit(uint32_t actions, const void *data);
bool gpuprof_cupti_has_overlapped(void);

#pragma GCC visibility pop

#endif
