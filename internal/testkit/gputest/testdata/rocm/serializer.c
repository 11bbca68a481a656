// The SDK's serializer runs counted and traced kernels one at a time. This file has only the cases in
// which it would block a queue for ever, and aborts in those.

#include "rocm.h"

static _Atomic int in_flight[SERIALIZED + 1];
static _Atomic bool busy, stuck;

// double_busy stands for a program that launches kernels at every moment.
void double_busy(uint32_t on) { busy = on; }

void begin_kernel(enum scheduling scheduling) {
	if (scheduling == SERIALIZED && stuck)
		die("a kernel would wait for ever at the serializer's barrier");
	in_flight[scheduling]++;
}

void end_kernel(enum scheduling scheduling) { in_flight[scheduling]--; }

// The barrier waits for every kernel that the SDK has in flight, but is told only of
// the ends of serialized ones.
void enable_serializer(void) {
	struct event event;
	if (in_flight[FREE_RUNNING] || (busy && begin_event(&event, KIND_DISPATCH, ANY_OPERATION)))
		stuck = true;
}

// In 0.6 it is thread trace's callback that lets the next kernel go, and stopping removes that.
void abandon_serializer(bool serializing_all) {
	if (release() == RELEASE_0_6 && traced(RUNTIME_HSA) && (in_flight[SERIALIZED] > 1 || (busy && serializing_all)))
		die("a kernel would wait for ever for its turn");
}
