//go:build cupti && linux && cgo

// The gate that launches pass. It is closed while kinds are enabled and disabled: on 13.0
// and 13.2, enabling in the middle of a graph launch makes every later flush slower than the last.
//
// CUPTI's calls can wait for the GPU, and the GPU for the next launch. So the gate opens
// by itself after a short time, unless it is locked.

#define _GNU_SOURCE
#include <unistd.h>

#include "guard.h"

enum { LONGEST_CLOSED_NS = 40000000, POLL_US = 50 };

static _Atomic uint32_t guarding;     // the number of this period of guarding, or zero
static _Atomic uint64_t closed_until; // or zero
static _Atomic int locks;

// The calls that are past the gate, counted apart so that threads do not contend. The upper
// half of a count says how often it was reset.
enum { SHARDS = 64 };
static struct {
	_Alignas(128) _Atomic uint64_t inside;
} shards[SHARDS];

static __thread struct {
	_Atomic uint64_t *shard;
	uint32_t resets; // of the shard, when the call entered
	bool inside;
	uint32_t correlation;
} self;

// Guarding begins only once every exit will have its callback.
void gpuprof_cupti_guard(bool on) {
	static _Atomic uint32_t periods;
	if (!on)
		guarding = 0;
	else
		guarding = guarding ? guarding : ++periods;
}

static bool is_closed(void) {
	if (locks)
		return true;
	uint64_t until = closed_until;
	return until && c->spool.now() < until;
}

static void enter(void) {
	self.inside = true;
	self.resets = ++*self.shard >> 32;
}

static void leave(void) {
	self.inside = false;
	uint64_t count = *self.shard;
	while (count >> 32 == self.resets && !atomic_compare_exchange_weak(self.shard, &count, count - 1)) {
	}
}

void gpuprof_cupti_forget_launches(void) {
	for (int shard = 0; shard < SHARDS; shard++)
		shards[shard].inside = ((shards[shard].inside >> 32) + 1) << 32;
}

void gpuprof_cupti_guard_entry(const void *data) {
	if (self.inside)
		leave(); // the last call's exit had no callback, or this one is nested in it
	uint32_t period = guarding;
	if (!period)
		return;
	static _Atomic uint32_t threads;
	if (!self.shard)
		self.shard = &shards[threads++ % SHARDS].inside;
	// Closing sets its flag and then reads the counts; this does the reverse.
	enter();
	while (is_closed()) {
		leave();
		while (is_closed())
			usleep(POLL_US);
		enter();
	}
	if (period != guarding) {
		leave(); // this call's exit may have no callback
		return;
	}
	self.correlation = FIELD(uint32_t, data, CUpti_CallbackData_correlationId);
}

void gpuprof_cupti_guard_exit(const void *data) {
	if (self.inside && self.correlation == FIELD(uint32_t, data, CUpti_CallbackData_correlationId))
		leave();
}

bool gpuprof_cupti_await_launches(uint64_t deadline) {
	for (int shard = 0; shard < SHARDS; shard++) {
		while ((uint32_t)shards[shard].inside) {
			if (c->spool.now() >= deadline)
				return false;
			usleep(POLL_US);
		}
	}
	return true;
}

uint64_t gpuprof_cupti_close_gate(void) {
	uint64_t until = c->spool.now() + LONGEST_CLOSED_NS;
	closed_until = until;
	return until;
}

void gpuprof_cupti_open_gate(uint64_t until) { atomic_compare_exchange_strong(&closed_until, &until, 0); }

bool gpuprof_cupti_gate_stayed_closed(uint64_t until) { return closed_until == until && c->spool.now() < until; }

void gpuprof_cupti_lock_gate(void) { locks++; }

void gpuprof_cupti_unlock_gate(void) { locks--; }

void gpuprof_cupti_reset_gate(void) { closed_until = locks = guarding = 0; }
