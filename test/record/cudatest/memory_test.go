//go:build cupti && linux && cgo

package cudatest

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestMemoryGoesWithItsProcess(t *testing.T) {
	t.Parallel()
	const size, leak = 64 << 20, "init allocate=67108864 empty=1 sync"
	for name, c := range map[string]struct {
		command []string
		flags   []string
	}{
		"one program":      {command: host(t, leak)},
		"programs in turn": {command: shell(`"$@"; "$@"; "$@"`, host(t, leak)...)},
		"without handlers": {command: shell(`"$@"; "$@"; "$@"`, host(t, leak+" _exit=0")...)},
		"on request": {shell(`"$@"; "$@"`, host(t, "init start allocate=67108864 empty=1 sync stop")...),
			[]string{"--profiler-api"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			memory := record(t, c.command, c.flags...).report().Memory
			assert.InEpsilon(t, size, memory.Peak, 0.5)
			assert.InEpsilon(t, size, memory.End, 0.5, "what the last one held")
		})
	}
}
