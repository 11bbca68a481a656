// A program of the runtime API, with NVTX from its headers. It launches 5 kernels
// before cudaProfilerStart, 20 up to cudaProfilerStop and 7 after it.

#include <cstdio>

#include <cuda_profiler_api.h>
#include <cuda_runtime.h>
#include <nvtx3/nvToolsExt.h>

extern "C" __global__ void before(int *sum) { *sum += 1; }
extern "C" __global__ void after(int *sum) { *sum += 1000; }

namespace demo {
template <int amount> __global__ void add(int *sum) { *sum += amount; }
} // namespace demo

int main() {
	nvtxRangePushA("main"); // before the driver has started
	int *sum, result = 0;
	cudaMalloc(&sum, sizeof *sum);
	cudaMemcpy(sum, &result, sizeof result, cudaMemcpyHostToDevice);
	for (int i = 0; i < 5; i++)
		before<<<1, 1>>>(sum);
	cudaDeviceSynchronize();

	cudaProfilerStart();
	nvtxRangePushA("step");
	for (int i = 0; i < 20; i++)
		demo::add<10><<<1, 1>>>(sum);
	nvtxRangePop();
	nvtxMarkA("stepped");
	cudaProfilerStop();

	for (int i = 0; i < 7; i++)
		after<<<1, 1>>>(sum);
	cudaMemcpy(&result, sum, sizeof result, cudaMemcpyDeviceToHost);
	nvtxRangePop();
	std::printf("result %d: %s\n", result, cudaGetErrorName(cudaGetLastError()));
}
