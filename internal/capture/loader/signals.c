//go:build (cupti || rocm) && linux && cgo

// Notes the ignored signals in a constructor, which runs before Go's runtime installs its handlers.

#include <signal.h>
#include <stdint.h>

uint64_t gpuprof_ignored_at_start;

__attribute__((constructor)) static void note_ignored_signals(void) {
	struct sigaction action;
	for (int number = 1; number < 64; number++)
		if (sigaction(number, 0, &action) == 0 && action.sa_handler == SIG_IGN)
			gpuprof_ignored_at_start |= 1ull << number;
}
