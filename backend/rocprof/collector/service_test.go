//go:build rocm && linux && cgo

package collector_test

import (
	"io"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/test/conformance"
	"github.com/gpuprof/gpuprof/tracing"
)

func TestService(t *testing.T) {
	gputest.EachROCm(t, func(t *testing.T) {
		p := conformance.OpenService(t)
		g := openGPU(t)
		conformance.RunService(t, p, conformance.Subject{
			Vendor: tracing.ROCm, Real: gputest.HasAMDGPU(), Calls: tracing.Runtime,
			NewQueue: func() conformance.Queue { return g.newQueue() },
		})
	})
}

func TestProfilesThatOpenDidNotAskFor(t *testing.T) {
	gputest.WithROCmDouble(t, "1.0", func(t *testing.T, _ gputest.Double) {
		p := open(t, "")
		startHIP(t)
		_, err := p.StartBlockProfile()
		assert.ErrorIs(t, err, profiler.ErrLocked)
		assert.ErrorContains(t, err, "Options.Block")
		err = p.WriteHeapProfile(io.Discard)
		assert.ErrorIs(t, err, profiler.ErrLocked)
		assert.ErrorContains(t, err, "Options.Heap")
		p.NoteAlloc(t.Context(), 1, 1) // these do nothing
		p.NoteFree(1)
	})
}
