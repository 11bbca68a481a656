// A library that is built several times, with another NAME in each. Only the names differ.

#include "gpu.h"

static __attribute__((noinline)) void NAME(unsigned blocks) {
	gpu_launch(blocks);
	__asm__ volatile("");
}

void enter(unsigned blocks) {
	NAME(blocks);
	__asm__ volatile("");
}

// These tables are wrong on purpose, as hand-written ones can be: they put the caller's frame far off the stack.
#if defined(__x86_64__)
__asm__(".text; .globl miswritten; .type miswritten, @function; miswritten: .cfi_startproc;"
        "sub $8, %rsp; .cfi_def_cfa_offset 0x7ffffff0; call gpu_launch@PLT; add $8, %rsp; ret;"
        ".cfi_endproc; .size miswritten, . - miswritten");
#endif
