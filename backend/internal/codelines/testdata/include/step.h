static inline __attribute__((always_inline, device)) float step(float x) {
	return __builtin_sqrtf(x);
}
