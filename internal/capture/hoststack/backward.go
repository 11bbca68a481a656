package hoststack

import (
	"slices"
	"strings"

	"github.com/gpuprof/gpuprof/tracing"
)

// CallOfBackward takes the stack of a kernel that may be the seed of one of PyTorch's backward passes.
// It returns the frames up to the call of backward, or nil if the stack shows that the kernel is no seed.
func (s *Stack) CallOfBackward() *tracing.Origin {
	if s.backward == nil && s.Origin != nil {
		if frames := outsideSeed(s.Origin.Stack); len(frames) > 0 {
			s.backward = &tracing.Origin{Stack: frames}
		}
	}
	return s.backward
}

func outsideSeed(frames []tracing.Frame) []tracing.Frame {
	const operator = "aten::ones_like"
	if i := slices.IndexFunc(frames, makesSeed); i >= 0 {
		return frames[i+1:]
	}
	// In C++ the function that makes the seed is not shown, so the operator is the only sign.
	i := slices.Index(frames, tracing.Frame{Function: operator})
	if i < 0 || slices.ContainsFunc(frames, func(f tracing.Frame) bool { return strings.HasSuffix(f.File, ".py") }) {
		return nil
	}
	return frames[i+1:]
}

func makesSeed(f tracing.Frame) bool {
	return f.Function == "_make_grads" && strings.HasSuffix(f.File, "torch/autograd/__init__.py")
}
