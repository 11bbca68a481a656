// CUPTI's block for each node of a graph, and how it leaks those.

#include "double.h"

#include <stddef.h>

// A node's handle is where the address of its block is kept.
struct thread_state {
	char others[0x1f8];
	void **node;
	const void *graph;
	bool is_instantiating, is_launching, is_preparing;
};
_Static_assert(offsetof(struct thread_state, is_instantiating) == 0x208, "as in the code below");

static __thread struct thread_state state;

static __attribute__((used)) uint32_t get_thread_state(struct thread_state **s) {
	*s = &state;
	return 0;
}

// If the node has a block already, 12.x forgets the older one and 13.x the newer.
static __attribute__((used)) void keep_block(void **node, void *block) {
	static __thread void *of_no_node;
	node = node ?: &of_no_node;
	if (!*node || version() < 130000)
		*node = block;
	memset(block, 1, 24);
}

#if defined(__x86_64__)
// The collector knows this function by some of its instructions, which are as far apart as they are in 13.0.
__attribute__((visibility("hidden"))) void allocate_if_preparing(void);
__asm__(".pushsection .text.nodes, \"ax\"\n"
        ".skip 512\n"
        "allocate_if_preparing:\n"
        "	sub $24, %rsp\n"
        "	mov %rsp, %rdi\n"
        "0:	call get_thread_state\n"
        "	mov (%rsp), %rax\n"
        ".org 0b + 63, 0x90\n"
        "	mov 0x208(%rax), %edx\n"
        ".org 0b + 73, 0x90\n"
        "	and $0xff00ff, %edx\n"
        "	jz 1f\n"
        ".org 0b + 123, 0x90\n"
        "	mov 0x200(%rax), %rsi\n"
        ".org 0b + 173, 0x90\n"
        "	mov $24, %edi\n"
        ".org 0b + 182, 0x90\n"
        "	call malloc@PLT\n"
        "	mov (%rsp), %rdx\n"
        ".org 0b + 201, 0x90\n"
        "	mov 0x1f8(%rdx), %rdi\n"
        "	mov %rax, %rsi\n"
        "	call keep_block\n"
        "1:	add $24, %rsp\n"
        "	ret\n"
        ".skip 512\n"
        ".popsection\n");
#else
static void allocate_if_preparing(void) {}
#endif

void note_attributes(void) {
	allocate_if_preparing();
	state.node = NULL;
	state.is_preparing = state.is_preparing && version() >= 130000;
}

void prepare_node(const void *graph, void **node, bool is_new) {
	state.graph = graph;
	state.node = node;
	state.is_instantiating = is_new;
	state.is_preparing = true;
	note_attributes();
	state.is_instantiating = false;
}

// double_is_preparing_node tells whether CUPTI would take the thread's next launch for a node.
uint32_t double_is_preparing_node(void) { return state.is_preparing; }
