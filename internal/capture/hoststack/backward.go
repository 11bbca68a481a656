package hoststack

import (
	"slices"
	"strings"

	"github.com/gpuprof/gpuprof/tracing"
)

// CallOfBackward returns the frames up to the call that began one of PyTorch's backward passes, or nil if the
// stack is in no such call. It is for a thread's sample, or for a kernel that may be the seed of a pass.
func (s *Stack) CallOfBackward() *tracing.Origin {
	if s.backward == nil && s.Origin != nil {
		if frames := outsideBackward(s.Origin.Stack); len(frames) > 0 {
			s.backward = &tracing.Origin{Stack: frames}
		}
	}
	return s.backward
}

func outsideBackward(frames []tracing.Frame) []tracing.Frame {
	innermost := slices.IndexFunc(frames, func(f tracing.Frame) bool { return strings.HasSuffix(f.File, ".py") })
	if innermost < 0 {
		// In C++ the function that makes the seed is not shown, so its operator is the only sign.
		if i := slices.Index(frames, tracing.Frame{Function: "aten::ones_like"}); i >= 0 {
			return frames[i+1:]
		}
		return nil
	}
	end := innermost
	for end < len(frames) && beginsPass(frames[end]) {
		end++
	}
	if end == innermost {
		return nil
	}
	return frames[end:]
}

// beginsPass reports whether a frame is one of those in which PyTorch makes the seed, or waits for the pass.
func beginsPass(f tracing.Frame) bool {
	switch f.Function {
	case "backward", "grad", "_make_grads", "_engine_run_backward":
		return strings.HasSuffix(f.File, "torch/autograd/__init__.py") ||
			strings.HasSuffix(f.File, "torch/autograd/graph.py")
	}
	return false
}
