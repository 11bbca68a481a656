// A kernel with a hot line, and one that waits for memory.

#include <cstdio>

__global__ void planted(float *x) {
	float v = x[threadIdx.x];
#pragma unroll 16
	for (int i = 0; i < 4000; i++)
		v = v * 0.5f + 1;
#pragma unroll 16
	for (int i = 0; i < 64000; i++)
		v = v * 0.7f + 2; // hot
	x[threadIdx.x] = v;
}

__global__ void stream(const float *from, float *to) {
	size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
	to[i] = 2 * from[i]; // memory
}

int main() {
	const size_t n = 1 << 27;
	float *x, *y;
	cudaMalloc(&x, n * sizeof *x);
	cudaMalloc(&y, n * sizeof *y);
	planted<<<128, 128>>>(x); // more warps would wait their turn in the first loop
	stream<<<n / 256, 256>>>(x, y);
	puts(cudaGetErrorName(cudaDeviceSynchronize()));
}
