// The devices, as the driver shows them to this process.

#ifndef GPUPROF_CUPTI_DEVICES_H
#define GPUPROF_CUPTI_DEVICES_H

#include "state.h"

#pragma GCC visibility push(hidden)

void gpuprof_cupti_put_devices(uint32_t state);
bool gpuprof_cupti_device_of(void *context, uint32_t *device);

// A claim tells other processes that this one samples a GPU.
struct claim {
	bool held;
	int socket;
	uint64_t device, inode; // of the socket
};
// gpuprof_cupti_claim_gpu reports false if another process has claimed the GPU.
bool gpuprof_cupti_claim_gpu(uint32_t device, struct claim *claim);
void gpuprof_cupti_unclaim_gpu(struct claim *claim);

#pragma GCC visibility pop

#endif
