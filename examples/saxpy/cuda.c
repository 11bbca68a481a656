//go:build cupti && linux && cgo

#include <stdint.h>

// Go cannot call a C function through a pointer, so it asks this one to. Each argument of the driver's functions is an
// integer or a pointer, and a function that takes fewer than eleven ignores the rest.
int call_driver(void *function, const uintptr_t *a) {
	int (*call)(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t,
	            uintptr_t, uintptr_t) = function;
	return call(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10]);
}
