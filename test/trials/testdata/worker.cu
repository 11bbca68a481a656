// Answers each mode that it is sent with the times of launches through CUDA's runtime.
// It speaks as the Go worker does, on the socket that its argument names.

#include <dlfcn.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <barrier>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>
#include <vector>

static void require(bool ok, const char *what) {
	if (!ok) {
		fprintf(stderr, "%s failed\n", what);
		exit(1);
	}
}

__global__ void empty() {}

// pin keeps the nth launching thread of every worker on the same core.
static void pin(int nth) {
	cpu_set_t all, one;
	sched_getaffinity(0, sizeof all, &all);
	CPU_ZERO(&one);
	for (int cpu = 0, left = (nth + 1) % CPU_COUNT(&all); CPU_COUNT(&one) == 0; cpu++)
		if (CPU_ISSET(cpu, &all) && left-- == 0)
			CPU_SET(cpu, &one);
	sched_setaffinity(0, sizeof one, &one);
}

static void launch(cudaStream_t stream, int kernels) {
	for (int i = 0; i < kernels; i++)
		empty<<<1, 1, 0, stream>>>();
	require(cudaStreamSynchronize(stream) == cudaSuccess, "a launch");
}

// time_launches returns the wall time for each launch, in nanoseconds.
static double time_launches(int threads, int launches) {
	std::barrier together(threads + 1);
	std::vector<std::jthread> group;
	for (int nth = 0; nth < threads; nth++) {
		group.emplace_back([&, nth] {
			cudaStream_t stream;
			cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
			launch(stream, launches / threads / 10);
			pin(nth);
			together.arrive_and_wait();
			launch(stream, launches / threads);
			together.arrive_and_wait();
			cudaStreamDestroy(stream);
		});
	}
	together.arrive_and_wait();
	auto began = std::chrono::steady_clock::now();
	together.arrive_and_wait();
	return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - began).count() / launches;
}

static void start_floor() {
	void *floor = dlopen(getenv("TRIALS_FLOOR"), RTLD_NOW), *cupti = dlopen(getenv("TRIALS_CUPTI"), RTLD_NOW);
	require(floor && cupti, "loading the floor");
	require(reinterpret_cast<unsigned (*)(void *)>(dlsym(floor, "floor_start"))(cupti) == 0, "starting the floor");
}

// The first turn's profiler stays on to the end.
int main(int, char **arguments) {
	time_launches(1, 10);
	sockaddr_un address{AF_UNIX};
	strncpy(address.sun_path, arguments[1], sizeof address.sun_path - 1);
	int connection = socket(AF_UNIX, SOCK_STREAM, 0);
	require(connect(connection, reinterpret_cast<sockaddr *>(&address), sizeof address) == 0, "connecting");
	FILE *requests = fdopen(connection, "r");
	char mode[64];
	for (int turn = 0; fgets(mode, sizeof mode, requests); turn++) {
		if (turn == 0 && strstr(mode, "floor"))
			start_floor();
		double one = time_launches(1, 15000);
		double eight = time_launches(8, 16000);
		dprintf(connection, R"({"C++ launch, 1 thread": %f, "C++ launch, 8 threads": %f})", one, eight);
	}
}
