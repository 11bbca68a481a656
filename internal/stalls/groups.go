package stalls

import "github.com/gpuprof/gpuprof/tracing"

// Each list has NVIDIA's reasons, then AMD's.
var groups = map[tracing.StallGroup][]string{
	tracing.StallMemory: {
		"long_scoreboard", "lg_throttle", "tex_throttle", "imc_miss", "drain", "membar", "waitcnt",
	},
	tracing.StallDependency: {"short_scoreboard", "wait", "gmma", "warpgroup_arrive", "alu_dependency"},
	tracing.StallSync:       {"barrier", "sleeping", "barrier_wait", "sleep_wait"},
	tracing.StallFetch:      {"no_instructions", "branch_resolving", "no_instruction_available"},
	tracing.StallBusy: {
		"math_pipe_throttle", "mio_throttle", "dispatch_stall", "not_selected",
		"arbiter_not_win", "arbiter_win_ex_stall",
	},
	tracing.StallIssued: {"selected", "issued"},
}

var groupOf = func() map[string]tracing.StallGroup {
	of := map[string]tracing.StallGroup{}
	for group, names := range groups {
		for _, name := range names {
			of[name] = group
		}
	}
	return of
}()

// Group returns the group of a stall reason. The name is enough, since no name means different things
// on two vendors.
func Group(reason string) tracing.StallGroup {
	if group, ok := groupOf[reason]; ok {
		return group
	}
	return tracing.StallUnexplained
}
