// CUPTI's callbacks.

#ifndef GPUPROF_CUPTI_CALLBACKS_H
#define GPUPROF_CUPTI_CALLBACKS_H

#include "state.h"

#pragma GCC visibility push(hidden)

void gpuprof_cupti_on_callback(void *user, uint32_t domain, uint32_t id, const void *data);

#pragma GCC visibility pop

#endif
