// hiprtc supplies the declarations that these kernels use.

extern "C" __global__ void empty() {}

// spin runs for a number of ticks of the GPU's steady clock.
extern "C" __global__ void spin(long long ticks) {
	long long start = wall_clock64();
	while (wall_clock64() - start < ticks) {
	}
}

// increment adds one for each thread.
extern "C" __global__ void increment(unsigned int *counter) { atomicAdd(counter, 1u); }

// This has the name of the kernel with which PyTorch begins a backward pass.
extern "C" __global__ void _ZN2at6native11elementwiseINS0_11FillFunctorIfEEEEvv() {}
