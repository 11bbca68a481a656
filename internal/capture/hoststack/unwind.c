//go:build ignore

#define _GNU_SOURCE
#include "unwind.h"

// A cursor reads a module's tables. After a failure it is empty, and reads zeros.
struct cursor {
	uintptr_t at, end;
	bool failed;
};

static void fail(struct cursor *c) { *c = (struct cursor){.failed = true}; }

static struct cursor cursor_at(const struct module *m, uintptr_t address) {
	uintptr_t end = module_end_of(m, address);
	return end ? (struct cursor){address, end, false} : (struct cursor){.failed = true};
}

// take splits the next bytes off a cursor.
static struct cursor take(struct cursor *c, uint64_t size) {
	if (c->failed || size > c->end - c->at) {
		fail(c);
		return *c;
	}
	c->at += size;
	return (struct cursor){c->at - size, c->at, false};
}

static uint64_t fixed(struct cursor *c, size_t size) {
	uint64_t value = 0;
	struct cursor bytes = take(c, size);
	if (!bytes.failed)
		memcpy(&value, (const void *)bytes.at, size);
	return value;
}

static uint64_t leb128(struct cursor *c, bool is_signed) {
	uint64_t value = 0;
	for (int shift = 0; shift < 64; shift += 7) {
		uint64_t byte = fixed(c, 1);
		value |= (byte & 0x7f) << shift;
		if (byte & 0x80)
			continue;
		bool negative = is_signed && byte & 0x40 && shift + 7 < 64;
		return negative ? value | ~0ull << (shift + 7) : value;
	}
	fail(c);
	return 0;
}

// Signed numbers are kept in two's complement, so that sums wrap.
static uint64_t unsigned_number(struct cursor *c) { return leb128(c, false); }
static uint64_t signed_number(struct cursor *c) { return leb128(c, true); }

// The DW_EH_PE encodings of pointers.
enum {
	POINTER_NATIVE = 0x00,
	POINTER_U4 = 0x03,
	POINTER_U8 = 0x04,
	POINTER_S4 = 0x0b,
	POINTER_S8 = 0x0c,
	POINTER_FORM = 0x0f,
	POINTER_FROM_HERE = 0x10,
	POINTER_FROM_INDEX = 0x30,
	POINTER_BASE = 0x70,
};

static uintptr_t pointer(struct cursor *c, uint8_t encoding) {
	uintptr_t base = (encoding & POINTER_BASE) == POINTER_FROM_HERE ? c->at : 0;
	switch (encoding & POINTER_FORM) {
	case POINTER_NATIVE:
	case POINTER_U8:
	case POINTER_S8:
		return base + fixed(c, 8);
	case POINTER_U4:
		return base + fixed(c, 4);
	case POINTER_S4:
		return base + (int32_t)fixed(c, 4);
	}
	fail(c);
	return 0;
}

// find_entry returns the address of the last FDE that begins at or before pc, or zero.
static uintptr_t find_entry(const struct module *m, uintptr_t pc) {
	struct cursor c = cursor_at(m, m->unwind_index);
	uint8_t version = fixed(&c, 1), section_encoding = fixed(&c, 1);
	uint8_t count_encoding = fixed(&c, 1), table_encoding = fixed(&c, 1);
	pointer(&c, section_encoding);
	uint64_t count = (uint32_t)pointer(&c, count_encoding);
	struct {
		int32_t start, entry;
	} row;
	struct cursor table = take(&c, count * sizeof row);
	if (table.failed || version != 1 || table_encoding != (POINTER_FROM_INDEX | POINTER_S4))
		return 0;
	uintptr_t found = 0;
	for (uint64_t low = 0, high = count; low < high;) {
		uint64_t middle = (low + high) / 2;
		memcpy(&row, (const void *)(table.at + middle * sizeof row), sizeof row);
		if (m->unwind_index + row.start <= pc) {
			found = m->unwind_index + row.entry;
			low = middle + 1;
		} else {
			high = middle;
		}
	}
	return found;
}

// body_at returns what follows the length of a CIE or an FDE.
static struct cursor body_at(const struct module *m, uintptr_t address) {
	struct cursor c = cursor_at(m, address);
	uint64_t length = fixed(&c, 4);
	return take(&c, length);
}

// A description is what an FDE and its CIE say of one function.
struct description {
	uint64_t code_factor, data_factor, return_register;
	uint8_t encoding;
	bool has_data;
	uintptr_t start;
	struct cursor first_instructions, instructions;
};

// read_augmentation refuses a signal's frame, whose pc is no return address.
static bool read_augmentation(struct cursor letters, struct cursor data, struct description *d) {
	for (char letter; (letter = fixed(&letters, 1));) {
		if (letter == 'R')
			d->encoding = fixed(&data, 1);
		else if (letter == 'L')
			fixed(&data, 1);
		else if (letter == 'P')
			pointer(&data, fixed(&data, 1));
		else if (letter != 'B' && letter != 'G')
			return false;
	}
	return !data.failed;
}

static bool read_common(struct cursor c, struct description *d) {
	uint32_t id = fixed(&c, 4), version = fixed(&c, 1);
	struct cursor letters = c;
	while (fixed(&c, 1))
		continue;
	d->code_factor = unsigned_number(&c);
	d->data_factor = signed_number(&c);
	d->return_register = version == 1 ? fixed(&c, 1) : unsigned_number(&c);
	char first = fixed(&letters, 1);
	d->has_data = first == 'z';
	if (d->has_data ? !read_augmentation(letters, take(&c, unsigned_number(&c)), d) : first != 0)
		return false;
	d->first_instructions = c;
	return !c.failed && id == 0 && (version == 1 || version == 3) && d->return_register < REGISTERS;
}

static bool describe(const struct module *m, uintptr_t pc, struct description *d) {
	*d = (struct description){0};
	struct cursor c = body_at(m, find_entry(m, pc));
	uintptr_t here = c.at;
	if (!read_common(body_at(m, here - fixed(&c, 4)), d))
		return false;
	d->start = pointer(&c, d->encoding);
	uintptr_t size = pointer(&c, d->encoding & POINTER_FORM);
	if (d->has_data)
		take(&c, unsigned_number(&c));
	d->instructions = c;
	return !c.failed && pc - d->start < size;
}

// A rule says how to get a value in the caller's frame: from a base, which is a register or the canonical
// frame address (CFA), plus an offset. That sum is the value, or else the address at which it is kept.
struct rule {
	enum { RULE_SAME, RULE_UNDEFINED, RULE_UNKNOWN, RULE_SUM, RULE_KEPT } kind : 8;
	uint8_t base;
	int32_t offset;
};

enum { BASE_CFA = REGISTERS };

struct rules {
	struct rule cfa, registers[REGISTERS];
};

static struct rule from_register(int kind, uint64_t number, uint64_t offset) {
	return number < REGISTERS ? (struct rule){kind, number, offset} : (struct rule){.kind = RULE_UNKNOWN};
}

// from_expression understands what compilers write for a frame that is aligned anew: a register plus an
// offset, and perhaps a load from there. Kept says that the result is an address to load from.
static struct rule from_expression(struct cursor *c, bool kept) {
	enum { OP_DEREF = 0x06, OP_BREG0 = 0x70 };
	struct cursor e = take(c, unsigned_number(c));
	uint64_t number = fixed(&e, 1) - OP_BREG0, offset = signed_number(&e);
	int loads = kept;
	if (e.at < e.end)
		loads += fixed(&e, 1) == OP_DEREF ? 1 : 2;
	if (e.failed || e.at < e.end || loads > 1)
		return (struct rule){.kind = RULE_UNKNOWN};
	return from_register(loads ? RULE_KEPT : RULE_SUM, number, offset);
}

// The DW_CFA instructions. The first three have an operand in their lower six bits.
enum {
	CFA_ADVANCE = 0x40,
	CFA_OFFSET = 0x80,
	CFA_RESTORE = 0xc0,
	CFA_NOP = 0x00,
	CFA_ADVANCE1 = 0x02,
	CFA_ADVANCE2,
	CFA_ADVANCE4,
	CFA_OFFSET_EXTENDED,
	CFA_RESTORE_EXTENDED,
	CFA_UNDEFINED,
	CFA_SAME_VALUE,
	CFA_REGISTER,
	CFA_REMEMBER_STATE,
	CFA_RESTORE_STATE,
	CFA_DEF_CFA,
	CFA_DEF_CFA_REGISTER,
	CFA_DEF_CFA_OFFSET,
	CFA_DEF_CFA_EXPRESSION,
	CFA_EXPRESSION,
	CFA_OFFSET_EXTENDED_SF,
	CFA_DEF_CFA_SF,
	CFA_DEF_CFA_OFFSET_SF,
	CFA_VAL_EXPRESSION = 0x16,
	CFA_NEGATE_RA_STATE = 0x2d,
	CFA_GNU_ARGS_SIZE,
};

enum { MAX_REMEMBERED = 4 };

// A machine runs a description's instructions.
struct machine {
	const struct description *description;
	uintptr_t location;
	struct rules rules, initial, remembered[MAX_REMEMBERED];
	int depth;
};

// set_register does an instruction that is about one register.
static void set_register(struct machine *m, struct cursor *c, uint8_t instruction, uint64_t number) {
	uint64_t factor = m->description->data_factor;
	struct rule rule = {.kind = RULE_SAME};
	switch (instruction) {
	case CFA_OFFSET_EXTENDED:
	case CFA_OFFSET_EXTENDED_SF:
		rule = (struct rule){RULE_KEPT, BASE_CFA, leb128(c, instruction == CFA_OFFSET_EXTENDED_SF) * factor};
		break;
	case CFA_RESTORE_EXTENDED:
		rule = m->initial.registers[number % REGISTERS];
		break;
	case CFA_UNDEFINED:
		rule.kind = RULE_UNDEFINED;
		break;
	case CFA_REGISTER:
		rule = from_register(RULE_SUM, unsigned_number(c), 0);
		break;
	case CFA_EXPRESSION:
	case CFA_VAL_EXPRESSION:
		rule = from_expression(c, instruction == CFA_EXPRESSION);
		break;
	}
	if (number < REGISTERS) // the others hold no addresses
		m->rules.registers[number] = rule;
}

// set_cfa reports false for an instruction that is not about the CFA.
static bool set_cfa(struct machine *m, struct cursor *c, uint8_t instruction) {
	struct rule *cfa = &m->rules.cfa;
	uint64_t factor = m->description->data_factor, number;
	switch (instruction) {
	case CFA_DEF_CFA:
	case CFA_DEF_CFA_SF:
		number = unsigned_number(c);
		*cfa = from_register(RULE_SUM, number,
		                     instruction == CFA_DEF_CFA ? unsigned_number(c) : signed_number(c) * factor);
		return true;
	case CFA_DEF_CFA_REGISTER:
		*cfa = from_register(RULE_SUM, unsigned_number(c), cfa->offset);
		return true;
	case CFA_DEF_CFA_OFFSET:
		cfa->offset = unsigned_number(c);
		return true;
	case CFA_DEF_CFA_OFFSET_SF:
		cfa->offset = signed_number(c) * factor;
		return true;
	case CFA_DEF_CFA_EXPRESSION:
		*cfa = from_expression(c, false);
		return true;
	}
	return false;
}

static void do_instruction(struct machine *m, struct cursor *c) {
	uint8_t byte = fixed(c, 1), operand = byte & 0x3f, instruction = byte & 0xc0 ?: byte;
	switch (instruction) {
	case CFA_ADVANCE:
		m->location += operand * m->description->code_factor;
		break;
	case CFA_ADVANCE1:
	case CFA_ADVANCE2:
	case CFA_ADVANCE4:
		m->location += fixed(c, 1 << (instruction - CFA_ADVANCE1)) * m->description->code_factor;
		break;
	case CFA_OFFSET:
		set_register(m, c, CFA_OFFSET_EXTENDED, operand);
		break;
	case CFA_RESTORE:
		set_register(m, c, CFA_RESTORE_EXTENDED, operand);
		break;
	case CFA_OFFSET_EXTENDED ... CFA_REGISTER:
	case CFA_EXPRESSION:
	case CFA_OFFSET_EXTENDED_SF:
	case CFA_VAL_EXPRESSION:
		set_register(m, c, instruction, unsigned_number(c));
		break;
	case CFA_REMEMBER_STATE:
		if (m->depth == MAX_REMEMBERED)
			fail(c);
		else
			m->remembered[m->depth++] = m->rules;
		break;
	case CFA_RESTORE_STATE:
		if (m->depth == 0)
			fail(c);
		else
			m->rules = m->remembered[--m->depth];
		break;
	case CFA_GNU_ARGS_SIZE:
		unsigned_number(c);
		break;
	case CFA_NOP:
	case CFA_NEGATE_RA_STATE:
		break;
	default:
		if (!set_cfa(m, c, instruction))
			fail(c);
	}
}

static bool run_to(struct machine *m, struct cursor c, uintptr_t pc) {
	while (c.at < c.end && m->location <= pc)
		do_instruction(m, &c);
	return !c.failed;
}

// reach reports whether the stack can be read up to an address. Off the thread's own stack, as in a
// coroutine's, that is found out a page at a time.
static bool reach(struct unwinder *u, uintptr_t end) {
	enum { PAGE = 4096, FARTHEST = 1 << 20 };
	if (end > u->end && end - u->end > FARTHEST)
		return false;
	for (char byte; u->end < end; u->end = (u->end | (PAGE - 1)) + 1)
		if (!copy_through_kernel(&byte, (const void *)u->end, 1))
			return false;
	return true;
}

// evaluate gives the value of a rule, and the address at which that was kept, or zero.
UNSANITIZED static bool evaluate(struct unwinder *u, struct rule rule, uintptr_t cfa, uintptr_t *value,
                                 uintptr_t *address) {
	if ((rule.kind != RULE_SUM && rule.kind != RULE_KEPT) || (rule.base != BASE_CFA && !(u->known >> rule.base & 1)))
		return false;
	uintptr_t sum = (rule.base == BASE_CFA ? cfa : u->registers[rule.base]) + rule.offset;
	*value = sum;
	*address = 0;
	if (rule.kind == RULE_SUM)
		return true;
	if (sum % 8 || sum < u->start || sum > UINTPTR_MAX - 8 || !reach(u, sum + 8))
		return false;
	*value = *(const uintptr_t *)sum;
	*address = sum;
	return true;
}

static enum unwound apply(struct unwinder *u, const struct rules *rules, uint64_t return_register) {
	if (rules->registers[return_register].kind == RULE_UNDEFINED)
		return UNWOUND_ALL;
	uintptr_t cfa, pc, slot, unused;
	// Each frame and each slot must lie above the last, which also ends any loop.
	if (!evaluate(u, rules->cfa, 0, &cfa, &unused) || cfa <= u->registers[REGISTER_SP] ||
	    !evaluate(u, rules->registers[return_register], cfa, &pc, &slot) || slot <= u->slot || slot >= cfa)
		return UNWOUND_FAILED;

	uintptr_t registers[REGISTERS];
	uint32_t known = u->known;
	memcpy(registers, u->registers, sizeof registers);
	for (int i = 0; i < REGISTERS; i++) {
		if (rules->registers[i].kind == RULE_SAME)
			continue;
		bool found = evaluate(u, rules->registers[i], cfa, &registers[i], &unused);
		known = found ? known | 1u << i : known & ~(1u << i);
	}
	registers[REGISTER_SP] = cfa;
	memcpy(u->registers, registers, sizeof registers);
	u->known = known | 1u << REGISTER_SP;
	u->slot = slot;
#if defined(__aarch64__)
	pc &= (1ull << 48) - 1; // the rest is a signature
#endif
	u->pc = pc;
	return pc ? UNWOUND_FRAME : UNWOUND_ALL;
}

enum unwound gpuprof_unwind_step(struct unwinder *u, const struct module *module) {
	uintptr_t call = u->pc - 1; // a call that never returns may be the last instruction of its function
	struct description d;
	if (!describe(module, call, &d))
		return UNWOUND_FAILED;
	struct machine m = {.description = &d, .location = d.start};
	if (!run_to(&m, d.first_instructions, call))
		return UNWOUND_FAILED;
	m.initial = m.rules;
	if (!run_to(&m, d.instructions, call))
		return UNWOUND_FAILED;
	return apply(u, &m.rules, d.return_register);
}
