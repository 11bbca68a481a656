// The runtime, which goes through the driver.

#include "double.h"

uint32_t cudaMalloc(void **address, size_t bytes) {
	ENTER(DOMAIN_RUNTIME, 20, NULL);
	return leave(&call, cuMemAlloc_v2(address, bytes));
}

uint32_t cudaFree(void *address) {
	ENTER(DOMAIN_RUNTIME, 22, NULL);
	return leave(&call, cuMemFree_v2(address));
}

uint32_t cudaMemcpy(void *to, const void *from, size_t bytes, uint32_t direction) {
	ENTER(DOMAIN_RUNTIME, 31, NULL);
	return leave(&call, direction == 1 ? cuMemcpyHtoD_v2(to, from, bytes) : 21);
}

struct dim3 {
	uint32_t x, y, z;
};

uint32_t cudaLaunchKernel(struct kernel *k, struct dim3 grid, struct dim3 block, void **arguments, size_t shared,
                          struct stream *s) {
	ENTER(DOMAIN_RUNTIME, 211, NULL); // it has no name for a function that the driver loaded
	return leave(&call,
	             cuLaunchKernel(k, grid.x, grid.y, grid.z, block.x, block.y, block.z, shared, s, arguments, NULL));
}

uint32_t cudaProfilerStart(void) {
	ENTER(DOMAIN_RUNTIME, 171, NULL);
	return leave(&call, cuProfilerStart());
}

uint32_t cudaProfilerStop(void) {
	ENTER(DOMAIN_RUNTIME, 172, NULL);
	return leave(&call, cuProfilerStop());
}
