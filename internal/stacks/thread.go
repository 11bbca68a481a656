package stacks

import (
	"slices"

	"github.com/gpuprof/gpuprof/internal/names"
	"github.com/gpuprof/gpuprof/tracing"
)

// noOriginPrefix begins the root frame of work whose code is unknown.
const noOriginPrefix = "[no origin] "

// threadStackID numbers the stack of an origin that names its thread. The thread is
// the outermost frame.
func (s *Sum) threadStackID(o *tracing.Origin) uint32 {
	root := tracing.Frame{Function: noOriginPrefix + names.Thread(o.Thread)}
	return s.internStack(append(slices.Clip(o.Stack), root))
}
