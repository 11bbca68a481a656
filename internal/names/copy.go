package names

import "github.com/gpuprof/gpuprof/tracing"

// OfCopy returns a copy's direction, and sets apart those that moved unified memory.
func OfCopy(e *tracing.Event) string {
	if e.Name == tracing.UnifiedMemory {
		return string(e.Operation) + " (" + tracing.UnifiedMemory + ")"
	}
	return string(e.Operation)
}
