//go:build cupti && linux && cgo

// The gate that launches pass. It is closed while kinds are enabled and disabled.
//
// CUPTI's calls can wait for the GPU, and the GPU for the next launch. So the gate opens
// by itself after a short time, unless it is locked.

#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <unistd.h>

#include "guard.h"

enum { LONGEST_CLOSED_NS = 40000000, POLL_US = 50 };

static struct gate *const gate = &gpuprof_cupti.gate;

// A thread's presence has this mark while its call is past the gate.
static uint32_t mark_of(bool is_graph) { return 2 * (gate->forgotten + 1) + is_graph; }

// Guarding begins only once every exit will have its callback.
void gpuprof_cupti_guard(bool on) {
	static _Atomic uint32_t periods;
	if (!on)
		gate->guarding = 0;
	else if (!gate->guarding)
		gate->guarding = ++periods;
}

static bool is_closed(void) {
	if (gate->locks)
		return true;
	uint64_t until = gate->closed_until;
	return until && c->spool.now() < until;
}

// The thread may hold locks of the driver's, so it must not be cancelled here.
void gpuprof_cupti_sleep_at_gate(void) {
	int error = errno, cancel_state;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	usleep(POLL_US);
	pthread_setcancelstate(cancel_state, NULL);
	errno = error;
}

static void leave(struct presence *p) { atomic_store_explicit(&p->gate, 0, memory_order_release); }

void gpuprof_cupti_forget_launches(void) { gate->forgotten++; }

HOT void gpuprof_cupti_guard_entry(struct caller *me, uint32_t correlation, bool is_graph) {
	struct presence *p = presence_of(me);
	leave(p); // the last call's exit may have had no callback, or this one may be nested in it
	uint32_t period = gate->guarding;
	if (!period)
		return;
	if (is_graph && !gate->has_seen_graph)
		gate->has_seen_graph = true;
	// Closing sets its flag and then reads the marks; this does the reverse.
	p->gate = mark_of(is_graph);
	while (is_closed()) {
		leave(p);
		while (is_closed())
			gpuprof_cupti_sleep_at_gate();
		p->gate = mark_of(is_graph);
	}
	if (period != gate->guarding)
		leave(p); // this call's exit may have no callback
	me->guarded_call = correlation;
}

HOT void gpuprof_cupti_guard_exit(struct caller *me, uint32_t correlation) {
	if (me->presence && me->guarded_call == correlation)
		leave(me->presence);
}

static bool await_mark(uint32_t mark, uint64_t deadline) {
	for (; gpuprof_cupti_is_past_gate(mark); usleep(POLL_US))
		if (c->spool.now() >= deadline)
			return false;
	return true;
}

bool gpuprof_cupti_await_graphs(uint64_t deadline) { return await_mark(mark_of(true), deadline); }

bool gpuprof_cupti_await_launches(uint64_t deadline) {
	return await_mark(mark_of(false), deadline) && gpuprof_cupti_await_graphs(deadline);
}

uint64_t gpuprof_cupti_close_gate(void) {
	uint64_t until = c->spool.now() + LONGEST_CLOSED_NS;
	gate->closed_until = until;
	return until;
}

void gpuprof_cupti_open_gate(uint64_t until) { atomic_compare_exchange_strong(&gate->closed_until, &until, 0); }

bool gpuprof_cupti_gate_stayed_closed(uint64_t until) { return gate->closed_until == until && c->spool.now() < until; }

void gpuprof_cupti_lock_gate(void) { gate->locks++; }

void gpuprof_cupti_unlock_gate(void) { gate->locks--; }

void gpuprof_cupti_reset_gate(void) {
	gate->closed_until = gate->locks = gate->guarding = 0;
	gpuprof_cupti_forget_launches();
}
