// Walks the calling thread's stack by the tables in .eh_frame, so it needs no frame pointers.
//
// The C library's unwinder is of no use here: it trusts those tables, and crashes or aborts where they are
// wrong, and it does not tell where a return address is kept. This one reads only a module's own segments
// and the stack, and stops at anything that it does not understand.

#ifndef GPUPROF_STACKS_UNWIND_H
#define GPUPROF_STACKS_UNWIND_H

#include "modules.h"

#pragma GCC visibility push(hidden)

// These are DWARF's numbers of registers.
#if defined(__aarch64__)
enum { REGISTERS = 32, REGISTER_FP = 29, REGISTER_LINK = 30, REGISTER_SP = 31 };
#else
enum { REGISTERS = 17, REGISTER_FP = 6, REGISTER_SP = 7 };
#endif

struct unwinder {
	uintptr_t pc; // a return address
	// slot is where on the stack pc was read.
	uintptr_t slot;
	uintptr_t registers[REGISTERS];
	uint32_t known; // has a bit for each register
	// The stack is known to be readable up to end. Beyond that the kernel is asked, a page at a time.
	uintptr_t start, end;
};

enum unwound { UNWOUND_FRAME, UNWOUND_ALL, UNWOUND_FAILED };

// gpuprof_unwind_step moves to the caller's frame. The module is that of pc.
enum unwound gpuprof_unwind_step(struct unwinder *u, const struct module *m);

#pragma GCC visibility pop

// unwind_from_here begins in the calling function, which must not return before the walk is over. End is that
// of the stack, or zero if it is unknown.
INLINE void unwind_from_here(struct unwinder *u, uintptr_t end) {
	*u = (struct unwinder){.known = 1u << REGISTER_FP | 1u << REGISTER_SP};
	uintptr_t pc = 0, sp = 0, fp = 0;
	// As with a return address, pc is just after an instruction of this function.
#if defined(__x86_64__)
	__asm__ volatile("mov %%rbp, %2; mov %%rsp, %1; lea 0(%%rip), %0" : "=a"(pc), "=c"(sp), "=d"(fp));
#elif defined(__aarch64__)
	uintptr_t link;
	__asm__ volatile("mov %3, x30; mov %2, x29; mov %1, sp; adr %0, .+4" : "=r"(pc), "=r"(sp), "=r"(fp), "=r"(link));
	u->registers[REGISTER_LINK] = link;
	u->known |= 1u << REGISTER_LINK;
#endif
	u->pc = pc;
	u->registers[REGISTER_FP] = fp;
	u->registers[REGISTER_SP] = u->start = sp;
	u->end = end ?: sp;
}

#endif
