// Launches work from known lines: directly, through a template, through Thrust, from a thread and into a graph.

#include <thread>
#include <thrust/device_ptr.h>
#include <thrust/fill.h>

#include "check.h"

constexpr int count = 1 << 20;

__global__ void scale(float *x) { x[blockIdx.x * blockDim.x + threadIdx.x] *= 2; }

namespace demo {

template <typename T> __global__ void shift(T *x, T by) { x[blockIdx.x * blockDim.x + threadIdx.x] += by; }

template <typename T> void launch_shift(T *x) {
	shift<<<count / 256, 256>>>(x, T(1)); // shift
	CHECK(cudaGetLastError());
}

} // namespace demo

void worker(float *x) {
	scale<<<count / 256, 256>>>(x); // in a thread
	CHECK(cudaGetLastError());
}

int main() {
	float *x, first;
	CHECK(cudaMalloc(&x, count * sizeof *x));   // allocation
	CHECK(cudaMemset(x, 0, count * sizeof *x)); // memset
	for (int i = 0; i < 10; i++) {
		scale<<<count / 256, 256>>>(x); // first scale
		scale<<<count / 256, 256>>>(x); // second scale
		demo::launch_shift(x);
	}
	thrust::device_ptr<float> begin(x);
	thrust::fill(begin, begin + count, 1.0f); // Thrust
	std::thread(worker, x).join();
	CHECK(cudaDeviceSynchronize()); // wait

	cudaStream_t stream;
	cudaGraph_t graph;
	cudaGraphExec_t executable;
	CHECK(cudaStreamCreate(&stream));
	CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
	scale<<<count / 256, 256, 0, stream>>>(x); // captured
	CHECK(cudaStreamEndCapture(stream, &graph));
	CHECK(cudaGraphInstantiate(&executable, graph, 0));
	for (int i = 0; i < 3; i++)
		CHECK(cudaGraphLaunch(executable, stream));
	CHECK(cudaMemcpy(&first, x, sizeof first, cudaMemcpyDeviceToHost)); // copy
	std::printf("result %g\n", first);
}
