#include "include/step.h"

#define KERNEL extern "C" __attribute__((global)) void

extern "C" __attribute__((noinline, device)) float twice(float x) {
	return x + x;
}

KERNEL gather(float *to, const float *from) {
	unsigned i = __builtin_amdgcn_workitem_id_x();
	float x = from[i * 64];
	to[i] = step(x);
}

KERNEL scale(float *x) {
	unsigned i = __builtin_amdgcn_workitem_id_x();
	x[i] = twice(x[i]);
}
