package tracetest

import (
	"fmt"

	"github.com/gpuprof/gpuprof/tracing"
)

// makeCaptures gives each kernel a stack and a region of its own. The stacks
// differ in their three innermost frames.
func (s *simulation) makeCaptures() {
	s.captures = make([]*tracing.Origin, s.Kernels)
	if s.Frames == 0 {
		return
	}
	for k := range s.captures {
		stack := make([]tracing.Frame, s.Frames)
		for i := range stack {
			stack[i] = tracing.Frame{
				Function: fmt.Sprintf("example.com/server/model.(*Net).step%d", i),
				File:     "/src/server/model/net.go", Line: 40 * (i + 1),
			}
			if i < 3 {
				stack[i].Line += k
			}
		}
		s.captures[k] = &tracing.Origin{Stack: stack, Regions: []string{fmt.Sprint("layer ", k/4)}}
	}
}

// origin returns that of a thread's next launch, which is of kernel k.
func (s *simulation) origin(thread, k int) *tracing.Origin {
	if s.Frames == 0 {
		return nil
	}
	t := &s.threads[thread]
	if t.launches == 0 || t.launches == s.RequestLaunches {
		s.requests++
		t.launches, t.origins = 0, map[int]*tracing.Origin{}
		t.labels = []tracing.Label{
			{Key: "request", Value: fmt.Sprintf("r-%08d", s.requests)},
			{Key: "tenant", Value: fmt.Sprint("t", thread%3)},
		}
	}
	t.launches++
	if t.origins[k] == nil {
		t.origins[k] = &tracing.Origin{Stack: s.captures[k].Stack, Regions: []string{"serve"}, Labels: t.labels}
	}
	return t.origins[k]
}
