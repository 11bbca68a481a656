//go:build cupti && linux && cgo

// Finding a moment at which kinds can be enabled. On 13.0 and 13.2, enabling them in the middle of a
// graph's launch makes every later flush slower than the last.
//
// All waits here are short, as nobody reads the spool during the first recording's start.

#define _GNU_SOURCE
#include <unistd.h>

#include "guard.h"

// A launch that began before the guard did has no callback, so it can only be given time. After the
// first period of guarding, a program that has shown no graph is spared that.
void gpuprof_cupti_await_unheard_graphs(void) {
	enum { UNHEARD_US = 10000 };
	bool is_first_period = c->gate.guarding == 1;
	bool may_have_graphs = is_first_period || c->gate.has_seen_graph;
	if (c->gate.awaits_graphs && may_have_graphs && !c->initializing)
		usleep(UNHEARD_US);
}

// A launch can outlast a hold, as on a full queue, and on a busy machine so can this thread. So this tries again.
uint64_t gpuprof_cupti_close_gate_to_enable(void) {
	enum { TRIES = 3, PAUSE_US = 1000, ENABLING_NS = 10000000 };
	for (int try = 1;; try++) {
		uint64_t until = gpuprof_cupti_close_gate(), latest = until - ENABLING_NS;
		gpuprof_cupti_await_launches(c->spool.now() + HOLD_NS);
		if (!c->gate.awaits_graphs)
			return until;
		bool graphs_ended = gpuprof_cupti_await_graphs(latest);
		if (graphs_ended && (c->spool.now() < latest || try == TRIES))
			return until;
		if (try == TRIES) {
			gpuprof_cupti_put_notice(NOTICE_OTHER, "CUPTI's records were switched on during a slow launch of a graph. "
			                                       "From now on CUPTI may be slow to give them.");
			return until;
		}
		gpuprof_cupti_open_gate(until);
		usleep(PAUSE_US);
	}
}
