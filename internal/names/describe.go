package names

import (
	"fmt"
	"strings"

	"github.com/gpuprof/gpuprof/tracing"
)

// Loss says whether a trace is complete, and if not, what it lacks.
func Loss(l tracing.Loss) string {
	var lacks []string
	if l.Dropped == 1 {
		lacks = append(lacks, "1 event dropped")
	} else if l.Dropped > 0 {
		lacks = append(lacks, fmt.Sprintf("%d events dropped", l.Dropped))
	}
	if l.Untimed > 0 {
		lacks = append(lacks, fmt.Sprintf("%d launched but never timed", l.Untimed))
	}
	switch {
	case l.Unknown && len(lacks) > 0:
		lacks = append(lacks, "and more may be missing")
	case l.Unknown:
		lacks = append(lacks, "an unknown number of events may be missing")
	case len(lacks) == 0:
		return "complete, nothing lost"
	}
	return "INCOMPLETE: " + strings.Join(lacks, ", ")
}

// OfCopy returns a copy's direction, and sets apart those that moved unified memory.
func OfCopy(e *tracing.Event) string {
	if e.Name == tracing.UnifiedMemory {
		return string(e.Operation) + " (" + tracing.UnifiedMemory + ")"
	}
	return string(e.Operation)
}

// Thread names a thread by what is known of it. The text has no parentheses, because
// pprof strips those from a frame's name.
func Thread(t tracing.Thread) string {
	switch {
	case t.Name == "":
		return fmt.Sprintf("thread %d", t.ID)
	case t.ID == 0:
		return "thread " + t.Name
	}
	return fmt.Sprintf("thread %s, id %d", t.Name, t.ID)
}
