// A library for the tests to name addresses in. The comments mark lines.

void elsewhere(void);

static inline __attribute__((always_inline)) void inner(void) {
	elsewhere(); // in inner
}

static __attribute__((noinline)) void hidden(void) {
	inner(); // in hidden
	__asm__ volatile("");
}

void dropped(void) { __asm__ volatile(".fill 8192"); }

__attribute__((visibility("default"))) void exported(void) {
	hidden();
	__asm__ volatile("");
}
