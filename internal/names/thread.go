package names

import (
	"fmt"

	"github.com/gpuprof/gpuprof/tracing"
)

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
