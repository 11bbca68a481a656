// The agent's stacks: the Python and native frames behind each launch, and samples of launching threads.

#ifndef GPUPROF_HOSTSTACK_H
#define GPUPROF_HOSTSTACK_H

#include <stdint.h>

#include "spool.h"

struct gpuprof_stacks;

// gpuprof_stacks_attach sets spool->origin, which then takes the stacks of an enum stack_mode. It returns
// NULL and sets errno if it cannot. A forked child attaches the same spool again.
struct gpuprof_stacks *gpuprof_stacks_attach(struct gpuprof_spool *spool, uint32_t mode);

// gpuprof_stacks_sample samples the threads that have paused between launches, unless it is too
// soon for that. It returns the time at which to call it again. It is for one thread, and only during a recording.
uint64_t gpuprof_stacks_sample(struct gpuprof_stacks *s, uint64_t now);

#endif
