// Gives the code that reads a process's memory all manner of wrong memory. usage: fuzz TARGET SEED ROUNDS
//
// It prints how many rounds got far enough to mean something. A crash, a sanitizer's report or a
// broken promise is a failure.

#define _GNU_SOURCE
#include <assert.h>
#include <execinfo.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "known.h"
#include "python.h"
#include "python_gen.h"
#include "unwind.h"

enum { PAGE = 4096 };

static __thread uint64_t state;
static long rounds;

static uint64_t random_below(uint64_t limit) {
	state = mix(state, 1);
	return state % limit;
}

// guarded returns memory with nothing readable on either side.
static char *guarded(size_t size) {
	size_t whole = (size + PAGE - 1) / PAGE * PAGE;
	char *memory = mmap(NULL, whole + 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	assert(memory != MAP_FAILED && !mprotect(memory + PAGE, whole, PROT_READ | PROT_WRITE));
	return memory + PAGE + (whole - size) / 8 * 8;
}

UNSANITIZED static void copy_all(char *to, const volatile char *from, size_t size) {
	for (size_t i = 0; i < size; i++)
		to[i] = from[i];
}

// walk returns the number of frames that it finds in a module.
static int walk(struct unwinder u, const struct module *m, uintptr_t *pcs, int most) {
	int count = 0;
	while (count < most && gpuprof_unwind_step(&u, m) == UNWOUND_FRAME) {
		assert(u.slot >= u.start && u.slot < u.end);
		pcs[count++] = u.pc;
	}
	return count;
}

// fuzz_unwind walks this thread's stack by a damaged copy of this program's tables.
static __attribute__((noinline)) long fuzz_unwind(uintptr_t stack_end) {
	enum { DEPTH = 12, MOST = 64 };
	struct unwinder start;
	unwind_from_here(&start, stack_end);
	struct module real;
	assert(gpuprof_module_find(start.pc, &real));

	void *expected[MOST];
	uintptr_t pcs[MOST];
	int expected_count = backtrace(expected, MOST), count = walk(start, &real, pcs, MOST);
	assert(count > DEPTH && memmem(expected, expected_count * sizeof *expected, pcs, DEPTH * sizeof *pcs));

	// The tables refer to code by its distance, so the copy is for a program at another address.
	size_t size = module_end_of(&real, real.unwind_index) - real.unwind_index;
	char *tables = guarded(size);
	struct module fake = {.unwind_index = (uintptr_t)tables,
	                      .segments = {{(uintptr_t)tables, (uintptr_t)tables + size}}};
	long deep = 0;
	for (long round = 0; round < rounds; round++) {
		copy_all(tables, (const char *)real.unwind_index, size);
		for (int n = 1 + random_below(size / 40); n > 0; n--)
			tables[random_below(size)] = random_below(2) ? random_below(0x30) : random_below(0x100);
		struct unwinder u = start;
		if (!random_below(8))
			u.registers[REGISTER_FP] = random_below(UINT64_MAX);
		for (count = 0; count < MOST; count++) {
			u.pc += fake.unwind_index - real.unwind_index;
			if (gpuprof_unwind_step(&u, &fake) != UNWOUND_FRAME)
				break;
			assert(u.slot >= u.start && u.slot < u.end);
		}
		deep += count > 2;
	}
	return deep;
}

static __attribute__((noinline)) long descend(int depth, uintptr_t stack_end) {
	_Alignas(64) char aligned[64], sized[16 + depth];
	__asm__ volatile("" : : "r"(aligned), "r"(sized) : "memory");
	long result = depth ? descend(depth - 1, stack_end) : fuzz_unwind(stack_end);
	__asm__ volatile("" : : : "memory");
	return result;
}

// read_stack reads all that a sample does, and returns how many code objects it copied.
static int read_stack(const struct python *python, const char *thread_state) {
	static struct python_stack stack;
	static struct python_code code;
	if (!gpuprof_python_walk(python, copy_through_kernel, thread_state, pthread_self(), &stack))
		return 0;
	assert(stack.count <= MAX_PYTHON_FRAMES);
	int copied = 0;
	for (uint32_t i = 0; i < stack.count && i < 4; i++) {
		int32_t instruction;
		bool moved;
		assert(gpuprof_python_is_still(python, copy_through_kernel, &stack.places[i], &moved) && !moved);
		if (!gpuprof_python_read_head(python, copy_through_kernel, &stack.places[i], &code, &instruction) ||
		    !gpuprof_python_read_rest(python, copy_through_kernel, &code))
			continue;
		assert(instruction >= -1 && code.lines_size <= sizeof code.lines);
		assert(code.record.name_size <= sizeof code.name && code.record.file_size <= sizeof code.file);
		copied++;
	}
	return copied;
}

#define SET(type, object, offset, value) (*(type *)((object) + (offset)) = (type)(value))

enum { OBJECT = 256, THREAD = 0, CFRAME, OUTER, INNER, CODE, TEXT, LINES, OBJECTS };

// make_interpreter lays out a thread with two frames.
static void make_interpreter(const struct python *python, char (*heap)[OBJECT]) {
	const struct python_layout *l = &python->layout;
	memset(heap, 0, OBJECTS * OBJECT);
	SET(pthread_t, heap[THREAD], l->thread_id, pthread_self());
	SET(void *, heap[THREAD], l->thread_cframe, heap[CFRAME]);
	SET(void *, heap[THREAD], l->thread_frame, heap[INNER]);
	SET(void *, heap[CFRAME], l->cframe_frame, heap[INNER]);
	SET(void *, heap[INNER], l->frame_previous, heap[OUTER]);
	for (int frame = OUTER; frame <= INNER; frame++) {
		SET(void *, heap[frame], l->frame_instruction, heap[CODE] + l->code_size);
		SET(void *, heap[frame], l->frame_code, heap[CODE]);
	}
	SET(void *, heap[CODE], l->object_type, python->code_type);
	SET(void *, heap[CODE], l->code_name, heap[TEXT]);
	SET(void *, heap[CODE], l->code_file, heap[TEXT]);
	SET(void *, heap[CODE], l->code_lines, heap[LINES]);
	SET(void *, heap[TEXT], l->object_type, python->text_type);
	SET(size_t, heap[TEXT], l->text_length, 10);
	SET(uint8_t, heap[TEXT], l->text_state, l->text_is_compact | 1 << l->text_width_shift);
	SET(void *, heap[LINES], l->object_type, python->bytes_type);
	SET(size_t, heap[LINES], l->object_length, 10);
}

// fuzz_python reads a made-up interpreter, some of whose words point anywhere or are any size.
static long fuzz_python(void) {
	enum { HEAP = 1 << 20, LAYOUTS = sizeof python_layouts / sizeof *python_layouts };
	char (*heap)[OBJECT] = (void *)guarded(HEAP);
	long whole = 0;
	for (long round = 0; round < rounds; round++) {
		struct python python = {python_layouts[round % LAYOUTS], .code_type = "c", .text_type = "t", .bytes_type = "b"};
		make_interpreter(&python, heap);
		assert(round >= LAYOUTS || read_stack(&python, heap[THREAD]) == 2);
		for (int n = random_below(24); n > 0; n--) {
			uint64_t values[] = {random_below(UINT64_MAX), random_below(1ull << random_below(64)),
			                     (uintptr_t)heap[random_below(OBJECTS)], (uintptr_t)heap + HEAP - random_below(OBJECT)};
			SET(uint64_t, heap[random_below(OBJECTS)], 8 * random_below(OBJECT / 8), values[random_below(4)]);
		}
		whole += read_stack(&python, heap[THREAD]) > 0;
	}
	return whole;
}

static struct known known;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

// Stacks are told apart by their numbers. Many have the same key, and differ only in some words' high bits.
static void *find_stacks(void *seed) {
	enum { WORDS = 64, STACKS = 256 };
	uint64_t *stack = (uint64_t *)guarded(WORDS * 8);
	struct trail trail = {0};
	long found = 0;
	state = (uintptr_t)seed;
	for (long round = 0; round < rounds; round++) {
		uint32_t number = 1 + (random_below(4) ? round : (long)random_below(STACKS)) % STACKS;
		for (int i = 0; i < WORDS; i++)
			stack[i] = random_below(UINT64_MAX);
		struct slots slots = {0};
		for (uint64_t offset = 0; slots.count < 9; slots.count++) {
			offset += slots.distances[slots.count] = 1 + slots.count % 5;
			stack[offset] = 0x400000 + ((uint64_t)(number >> slots.count & 1) << (slots.count % 2 ? 4 : 32));
			slots.low_bits[slots.count] = stack[offset];
			slots.words = add_word(slots.words, stack[offset], offset);
		}
		uint64_t first_key = mix(0, number % 4), key = first_key;
		uint32_t answer = known_find(&known, &trail, &key, stack, stack + WORDS);
		assert(!answer || answer == number);
		found += answer != 0;
		if (answer)
			continue;
		pthread_mutex_lock(&lock);
		if (!random_below(2 * STACKS) || known.count >= STACKS)
			gpuprof_known_clear(&known);
		key = first_key;
		if (!known_find(&known, &trail, &key, stack, stack + WORDS))
			gpuprof_known_add(&known, key, first_key, number, &slots);
		pthread_mutex_unlock(&lock);
	}
	return (void *)found;
}

// fuzz_known has threads look stacks up while others add some and empty the table.
static long fuzz_known(void) {
	enum { THREADS = 4 };
	pthread_t threads[THREADS];
	long found = 0;
	for (int i = 0; i < THREADS; i++)
		assert(!pthread_create(&threads[i], NULL, find_stacks, (void *)random_below(UINT64_MAX)));
	for (int i = 0; i < THREADS; i++) {
		void *some;
		pthread_join(threads[i], &some);
		found += (long)some;
	}
	return found / THREADS;
}

int main(int count, char **words) {
	assert(count == 4);
	state = atol(words[2]);
	rounds = atol(words[3]);
	uintptr_t stack_end = (uintptr_t)words; // which lie above every frame
	printf("%ld\n", !strcmp(words[1], "unwind")   ? descend(12, stack_end)
	                : !strcmp(words[1], "python") ? fuzz_python()
	                                              : fuzz_known());
}
