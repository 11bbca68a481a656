// Launches from frames that are awkward to unwind or to name. The empty asm statements rule out tail calls.

#include <alloca.h>
#include <thread>
#include <ucontext.h>

#include "gpu.h"

#define KEEP(value) asm volatile("" : : "r"(value) : "memory")
#define APART __attribute__((noinline))

namespace demo {

template <typename T> inline __attribute__((always_inline)) void inlined(T blocks) {
	gpu_launch(blocks); // in inlined
	KEEP(blocks);
}

struct Model {
	APART void forward(unsigned blocks) {
		inlined(blocks); // in forward
	}
};

} // namespace demo

APART void variable(unsigned size) {
	KEEP(alloca(size));
	gpu_launch(3); // in variable
	KEEP(size);
}

APART void aligned(unsigned size) {
	alignas(256) char fixed[256];
	KEEP(alloca(size));
	gpu_launch(4); // in aligned
	KEEP(fixed);
}

APART void large(unsigned blocks) {
	char array[2 << 20];
	gpu_launch(blocks); // in large
	KEEP(array);
}

APART void recurse(int depth) {
	if (depth)
		recurse(depth - 1); // in recurse
	else
		gpu_launch(7);
	KEEP(depth);
}

APART void worker() {
	gpu_launch(8); // in worker
	KEEP(0);
}

APART void fiber() {
	gpu_launch(9); // in fiber
	KEEP(0);
}

APART void run_fiber() {
	static char stack[1 << 20];
	ucontext_t caller, callee;
	getcontext(&callee);
	callee.uc_stack = {stack, 0, sizeof stack};
	callee.uc_link = &caller;
	makecontext(&callee, fiber, 0);
	swapcontext(&caller, &callee);
}

int main() {
	demo::Model model;
	for (unsigned i = 0; i < 10; i++) {
		model.forward(1);    // first forward
		model.forward(2);    // second forward
		variable(16 + i * 8); // calls variable
		aligned(16 + i * 64); // calls aligned
		large(5);            // first large
		large(6);            // second large
		recurse(300);
		std::thread(worker).join();
		run_fiber();
	}
}
