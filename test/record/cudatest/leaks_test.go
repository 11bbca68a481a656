//go:build cupti && linux && cgo

package cudatest

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
)

// CUPTI by itself leaks a block for each of these launches and updates, also between recordings.
func TestGraphsLeakNothing(t *testing.T) {
	t.Parallel()
	// So many would stand out among the blocks that are kept for reuse.
	const calls, nodes = 40_000, 40
	steps := fmt.Sprintf("graph=1000 sync blocks=before empty=%d sync blocks=launches reshape=%d sync blocks=updates "+
		"graphs=%d sync blocks=graphs", calls, calls, calls/nodes)
	preload := "LD_PRELOAD=" + gputest.Build(t, "blocks", "libblocks.so", "-ldl")
	for release, env := range gputest.CUPTIs(t) {
		for when, first := range map[string]string{"recording": "init start ", "afterwards": "init start stop "} {
			t.Run(release+"/"+when, func(t *testing.T) {
				t.Parallel()
				command := append([]string{"env", preload}, host(t, first+steps)...)
				p := start(t, recorded(t, command, "--profiler-api"), env...).finish()
				last := p.number("before")
				for _, work := range []string{"launches", "updates", "graphs"} {
					t.Logf("%s: %.0f more blocks", work, p.number(work)-last)
					assert.Less(t, p.number(work)-last, calls/2.0, work)
					last = p.number(work)
				}
			})
		}
	}
}

func TestALaunchIsNotTakenForAGraphsNode(t *testing.T) {
	needDouble(t)
	if runtime.GOARCH != "amd64" {
		t.Skip("skipped: the collector knows only x86-64's code")
	}
	t.Parallel()
	p := record(t, host(t, "init graph=1 preparing=graph empty=1 preparing=launch sync"))
	assert.Equal(t, "1", p.printed("graph"))
	assert.Equal(t, "0", p.printed("launch"))
}
