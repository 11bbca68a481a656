// With no argument, one saxpy over 2^26 floats. With one, that many small ones.

#include <cstdio>
#include <cstdlib>

extern "C" __global__ void saxpy(int n, const float *x, float *y) {
	int i = blockIdx.x * blockDim.x + threadIdx.x;
	if (i < n)
		y[i] = 2 * x[i] + y[i];
}

int main(int argc, char **argv) {
	const int n = 1 << 26;
	float *x, *y;
	cudaMalloc(&x, n * sizeof *x);
	cudaMalloc(&y, n * sizeof *y);
	if (argc == 1)
		saxpy<<<n / 256, 256>>>(n, x, y);
	for (int i = 0; argc > 1 && i < atoi(argv[1]); i++)
		saxpy<<<i + 1, 256>>>(n, x, y);
	return cudaDeviceSynchronize();
}
