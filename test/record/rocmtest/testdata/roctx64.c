// The older ROCTx, which tells one tracer of each call.

#include <stdint.h>

enum { DOMAIN = 4 };
enum operation { MARK, PUSH, POP, START, STOP };

struct report {
	const char *message;
	uint64_t range;
};

static int (*tracer)(uint32_t domain, uint32_t operation, struct report *);

void roctxRegisterTracerCallback(typeof(tracer) function) { tracer = function; }

static uint64_t tell(enum operation operation, const char *message, uint64_t range) {
	if (tracer)
		tracer(DOMAIN, operation, &(struct report){message, range});
	return range;
}

void roctxMarkA(const char *message) { tell(MARK, message, 0); }
int roctxRangePushA(const char *message) { return tell(PUSH, message, 0); }
int roctxRangePop(void) { return tell(POP, 0, 0); }
void roctxRangeStop(uint64_t range) { tell(STOP, 0, range); }

uint64_t roctxRangeStartA(const char *message) {
	static uint64_t last;
	last++;
	return tell(START, message, last);
}
