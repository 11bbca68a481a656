//go:build cupti && linux && cgo

package collector

import (
	_ "embed"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/internal/testkit/sdktest"
)

//go:embed testdata/heap.c
var heapSource []byte

func buildHeapProgram(t *testing.T) (run func(string, ...string) string) {
	run = besideSource(t, "main.c", heapSource)
	run("gcc", "-pthread", "-o", "program", "main.c", "heap.c", "recycling.c", "node_blocks.c", "node_code.c",
		"imports.c", "-ldl")
	return run
}

func TestBlocksAreReusedWithinBounds(t *testing.T) {
	assert.Equal(t, `new at first: 1000
kept after the thread's end: 960
new the second time: 40
kept of a flood: 8192
kept after a recording: 0
too small: 0
updates under 12 that overwrite the node's block: 100000
updates under 13 that overwrite the node's block: 0
a new node at an old address shares: 0
it keeps its own: 1
a block that was freed twice is shared: 0
a node gets the block of plain launches: 0
blocks of nodes in the end: 100002
`, buildHeapProgram(t)("./program"))
}

// If this fails for a new release, see whether that still leaks, and if so add its layout to node_code.c.
func TestTheLeakIsFoundInEachCUPTI(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("skipped: knows only x86-64's code")
	}
	run := buildHeapProgram(t)
	for _, sdk := range installedReleases(t) {
		assert.Equal(t, "diverted: 1, found: 1\n", run("./program", gputest.CUPTIPath(t, sdk)), sdk.Release)
	}
}

func installedReleases(t *testing.T) (releases []sdktest.SDK) {
	for _, sdk := range sdktest.Releases(t) {
		if sdk.Lib != "" {
			releases = append(releases, sdk)
		}
	}
	if len(releases) == 0 {
		sdktest.Skip(t, "no release of CUPTI is installed")
	}
	return releases
}
