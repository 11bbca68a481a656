package stalls

import "github.com/gpuprof/gpuprof/tracing"

// Group returns the group of a stall reason. The name is enough, since no name means different things
// on two vendors.
func Group(reason string) tracing.StallGroup {
	// Each list has NVIDIA's reasons, then AMD's.
	switch reason {
	case "long_scoreboard", "lg_throttle", "tex_throttle", "imc_miss", "drain", "membar", "waitcnt":
		return tracing.StallMemory
	case "short_scoreboard", "wait", "gmma", "warpgroup_arrive", "alu_dependency":
		return tracing.StallDependency
	case "barrier", "sleeping", "barrier_wait", "sleep_wait":
		return tracing.StallSync
	case "no_instructions", "branch_resolving", "no_instruction_available":
		return tracing.StallFetch
	case "math_pipe_throttle", "mio_throttle", "dispatch_stall", "not_selected",
		"arbiter_not_win", "arbiter_win_ex_stall":
		return tracing.StallBusy
	case "selected", "issued":
		return tracing.StallIssued
	}
	return tracing.StallUnexplained
}
