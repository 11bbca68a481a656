//go:build (cupti || rocm) && linux && cgo

package spool

import (
	"testing"

	"github.com/gpuprof/gpuprof/internal/testkit/ctest"
)

func TestGoAndCAgree(t *testing.T) {
	ctest.Agree(t, "spool.c", map[string]uintptr{
		"offsetof(struct gpuprof_ring, head)":     headOffset,
		"offsetof(struct gpuprof_ring, tail)":     tailOffset,
		"offsetof(struct gpuprof_ring, capacity)": capacityOffset,
		"offsetof(struct gpuprof_ring, refusals)": refusalsOffset,
		"offsetof(struct gpuprof_ring, data)":     dataOffset,

		"FRAME":           frameSize,
		"TYPE_PENDING":    typePending,
		"REFUSED_CALL":    refusedCall,
		"REFUSED_CONTROL": refusedControl,
	})
}
