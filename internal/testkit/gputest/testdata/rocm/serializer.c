// What runs counted and traced kernels one at a time, as far as it can block a queue
// for ever. The double aborts there instead.

#include "rocm.h"

static _Atomic int in_flight[SERIALIZED + 1];
static _Atomic bool busy, stuck;

// double_busy stands for a program that launches kernels at every moment.
void double_busy(uint32_t on) { busy = on; }

void begin_passage(enum passage passage) {
	if (passage == SERIALIZED && stuck)
		die("a kernel would wait for ever at the serializer's barrier");
	in_flight[passage]++;
}

void end_passage(enum passage passage) { in_flight[passage]--; }

// The barrier waits for every kernel that the SDK has in flight, but hears only of
// the ends of serialized ones.
void enable_serializer(void) {
	struct event event;
	if (in_flight[FREE_RUNNING] || (busy && hear(&event, KIND_DISPATCH, ANY_OPERATION)))
		stuck = true;
}

// In 0.6 it is thread trace's callback that lets the next kernel go, and stopping removes that.
void abandon_serializer(bool serializing_all) {
	if (release() == RELEASE_0_6 && traced(RUNTIME_HSA) && (in_flight[SERIALIZED] > 1 || (busy && serializing_all)))
		die("a kernel would wait for ever for its turn");
}
