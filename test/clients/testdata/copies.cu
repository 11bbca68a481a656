// Launches a kernel after many copies within the GPU, with and without a wait in between.
// It is launched in both of the runtime's ways, on two streams, with both kinds of shared memory.

#include "check.h"

extern "C" __global__ void increment(int *values) {
	__shared__ int staged[256];
	int thread = threadIdx.y * blockDim.x + threadIdx.x;
	staged[thread] = values[thread];
	__syncthreads();
	values[thread] = staged[255 - thread] + 1;
}

int main() {
	const int size = 1 << 20;
	int *from, *to;
	CHECK(cudaMalloc(&from, size));
	CHECK(cudaMalloc(&to, size));
	cudaLaunchConfig_t config = {.gridDim = {1, 1, 1}, .blockDim = {64, 4, 1}, .dynamicSmemBytes = 512};
	CHECK(cudaStreamCreate(&config.stream));
	for (int copies = 100; copies < 140; copies++) {
		for (int i = 0; i < copies; i++)
			CHECK(cudaMemcpyAsync(to, from, size, cudaMemcpyDeviceToDevice));
		if (copies % 2)
			CHECK(cudaDeviceSynchronize());
		if (copies % 4 < 2)
			increment<<<1, 256, 128>>>(to);
		else
			CHECK(cudaLaunchKernelEx(&config, increment, to));
		CHECK(cudaDeviceSynchronize());
	}
}
