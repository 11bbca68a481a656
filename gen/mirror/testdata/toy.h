#include <stdbool.h>
#include <stdint.h>

enum { TOY_SLOTS = 3, TOY_TOP = 1u << 31, TOY_BOTH = TOY_SLOTS | TOY_TOP };
enum toy_record { TOY_BEFORE = -1, TOY_PC_TOTALS, TOY_END = 0x101 };

struct toy_slot {
	uint8_t id;
	uint16_t offset;
};

struct toy_plan {
	bool on;
	int64_t start_time;
	struct toy_slot slots[2][TOY_SLOTS];
	char name[5];
};

struct toy_aligned {
	_Alignas(8) uint32_t count;
};

struct toy_failure {
	const char *call;
};

struct toy_failure toy_start(const struct toy_plan *plan);
