// Kernels with planted lines, which tests find by their comments.

#define GLOBAL extern "C" __attribute__((global))
#define DEVICE __attribute__((device))

DEVICE static inline float step(float v) {
	return v * v + 0.25f; // inlined
}

extern "C" DEVICE __attribute__((noinline)) float apart(float v, int rounds) {
	for (int i = 0; i < rounds; i++)
		v = v * 0.5f + 3; // called
	return v;
}

// No loop here is short enough for its own counting to matter.
#define TIMES8(x) x x x x x x x x

GLOBAL void planted(float *out, int rounds) {
	float v = out[0];
	for (int i = 0; i < rounds; i++) {
		TIMES8(v = v * 0.5f + 1;)         // warm
		TIMES8(TIMES8(v = v * 0.7f + 2;)) // hot
		v = step(v * 0.01f);
	}
	out[0] = apart(v, 4 * rounds);
}

GLOBAL void chase(const volatile unsigned *next, int rounds, unsigned *out) {
	unsigned at = 0;
	for (int i = 0; i < rounds; i++) {
		TIMES8(at = next[at];) // memory
	}
	*out = at;
}
