// What the kernels do. Those with which HIP and ROCr copy and fill memory are imitated, and so are the tests' own.

#include "kfd.h"

#include <elf.h>

// ROCr's kernels are in no code object, so only their arguments tell them apart. Those are addresses, each a
// source and then a destination unless the kernel fills, and last the number of work-items.
static void imitate_rocr(const uint64_t *words, uint64_t work_items) {
	enum { FILL_WORDS = 3, UNALIGNED_COPY_WORDS = 6, ALIGNED_COPY_WORDS = 10 };
	if (words[FILL_WORDS] >> 32 == work_items) {
		uint32_t *first = on_host(words[0]);
		for (uint64_t i = 0; i < (words[2] - words[0]) / sizeof *first; i++)
			first[i] = words[FILL_WORDS];
		return;
	}
	int count = (uint32_t)words[UNALIGNED_COPY_WORDS] == work_items ? UNALIGNED_COPY_WORDS : ALIGNED_COPY_WORDS;
	if ((uint32_t)words[count] != work_items)
		die("a kernel is in no code object, and is none of ROCr's", work_items);
	memmove(on_host(words[1]), on_host(words[0]), words[count - 1] - words[1]);
}

// A loaded code object begins at a page, with its ELF header, and has its symbols ahead of its descriptors.
// ROCr's own descriptors begin a page, which is where no code object has one.
static const Elf64_Ehdr *code_object_of(uint64_t descriptor) {
	enum { PAGE = 4096 };
	const Elf64_Ehdr *header = (const void *)(descriptor - descriptor % PAGE);
	const uint64_t *entry = (const uint64_t *)descriptor + 2; // where the code is, from the descriptor
	if (descriptor % PAGE == 0 && *entry < PAGE / 4)
		return NULL;
	while (memcmp(header->e_ident, ELFMAG, SELFMAG))
		header = (const void *)((const char *)header - PAGE);
	return header;
}

static uint64_t dynamic_entry(const Elf64_Ehdr *header, int64_t tag) {
	const char *base = (const char *)header;
	const Elf64_Phdr *segment = (const void *)(base + header->e_phoff);
	while (segment->p_type != PT_DYNAMIC)
		segment++;
	for (const Elf64_Dyn *entry = (const void *)(base + segment->p_vaddr); entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == tag)
			return entry->d_un.d_val;
	die("a code object lacks a dynamic entry", tag);
}

// symbol_of returns the name of a kernel's descriptor, which is the kernel's with ".kd" added.
static const char *symbol_of(const Elf64_Ehdr *header, uint64_t descriptor) {
	const char *base = (const char *)header;
	const Elf64_Sym *symbols = (const void *)(base + dynamic_entry(header, DT_SYMTAB));
	const uint32_t *hash_table = (const void *)(base + dynamic_entry(header, DT_HASH));
	for (uint32_t i = 0, count = hash_table[1]; i < count; i++)
		if ((uintptr_t)base + symbols[i].st_value == descriptor)
			return base + dynamic_entry(header, DT_STRTAB) + symbols[i].st_name;
	die("no symbol has a kernel's address", descriptor);
}

struct hip_copy {
	uint64_t from, to, units;
	uint32_t last_bytes, unit_size;
	uint64_t end; // without the last bytes
};

struct hip_fill {
	uint64_t to, pattern;
	uint32_t pattern_units, unit_size;
	uint64_t end;
};

static void imitate_hip_fill(const struct hip_fill *fill) {
	char *to = on_host(fill->to);
	const void *pattern = on_host(fill->pattern);
	uint64_t size = fill->pattern_units * fill->unit_size;
	for (uint64_t offset = 0; offset < fill->end - fill->to; offset += size)
		memcpy(to + offset, pattern, size);
}

// imitate_kernel returns how long the kernel is to run, in nanoseconds.
uint64_t imitate_kernel(uint64_t descriptor, const void *arguments, uint64_t work_items) {
	enum { USUAL_NS = 2000 };
	const Elf64_Ehdr *code_object = code_object_of(descriptor);
	const char *symbol = code_object ? symbol_of(code_object, descriptor) : "";
	const uint64_t *words = arguments;
	if (!code_object) {
		imitate_rocr(words, work_items);
	} else if (!strcmp(symbol, "__amd_rocclr_copyBuffer.kd")) {
		const struct hip_copy *copy = arguments;
		memmove(on_host(copy->to), on_host(copy->from), copy->end - copy->to + copy->last_bytes);
	} else if (!strcmp(symbol, "__amd_rocclr_fillBufferAligned.kd")) {
		imitate_hip_fill(arguments);
	} else if (!strcmp(symbol, "increment.kd")) {
		*(_Atomic uint32_t *)on_host(words[0]) += work_items;
	} else if (!strcmp(symbol, "spin.kd")) {
		return USUAL_NS + words[0] * NS_PER_TICK;
	}
	return USUAL_NS;
}
