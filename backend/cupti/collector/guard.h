// Holding launches back for a moment.

#ifndef GPUPROF_CUPTI_GUARD_H
#define GPUPROF_CUPTI_GUARD_H

#include "calls.h"

#pragma GCC visibility push(hidden)

// HOLD_NS is how long a closed gate usually waits for the calls that are past it.
enum { HOLD_NS = 10000000 };

void gpuprof_cupti_guard(bool on);
void gpuprof_cupti_guard_entry(struct caller *me, uint32_t correlation, bool is_graph);
void gpuprof_cupti_guard_exit(struct caller *me, uint32_t correlation);
// gpuprof_cupti_close_gate returns the time at which the gate opens by itself, which the next two functions take.
uint64_t gpuprof_cupti_close_gate(void);
void gpuprof_cupti_open_gate(uint64_t until);
bool gpuprof_cupti_gate_stayed_closed(uint64_t until);
// gpuprof_cupti_sleep_at_gate is for a thread of the program's, between two looks at the gate.
void gpuprof_cupti_sleep_at_gate(void);
// A locked gate holds launches for as long as it takes.
void gpuprof_cupti_lock_gate(void);
void gpuprof_cupti_unlock_gate(void);
// gpuprof_cupti_await_launches reports whether the calls that are past the gate have returned by the deadline.
bool gpuprof_cupti_await_launches(uint64_t deadline);
// gpuprof_cupti_await_graphs is the same for the launches of graphs alone.
bool gpuprof_cupti_await_graphs(uint64_t deadline);
// gpuprof_cupti_forget_launches is for when the exits of the calls that are past the gate will have no callback.
void gpuprof_cupti_forget_launches(void);
// gpuprof_cupti_reset_gate is for a forked child, in which no thread is left to open it.
void gpuprof_cupti_reset_gate(void);

// enabling.c
// gpuprof_cupti_await_unheard_graphs is for when guarding has just begun.
void gpuprof_cupti_await_unheard_graphs(void);
// gpuprof_cupti_close_gate_to_enable also waits for the calls that are past the gate.
uint64_t gpuprof_cupti_close_gate_to_enable(void);

#pragma GCC visibility pop

#endif
