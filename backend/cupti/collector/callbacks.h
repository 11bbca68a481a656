// CUPTI's callbacks.

#ifndef GPUPROF_CUPTI_CALLBACKS_H
#define GPUPROF_CUPTI_CALLBACKS_H

#include "state.h"

#pragma GCC visibility push(hidden)

void gpuprof_cupti_on_callback(void *user, uint32_t domain, uint32_t id, const void *data);

// subscription.c
// gpuprof_cupti_subscribe comes before any change to CUPTI's settings: it is the only call that notices another client.
struct failure gpuprof_cupti_subscribe(void);

// unsubscription.c
void gpuprof_cupti_unsubscribe(void);

#pragma GCC visibility pop

#endif
