//go:build cupti && linux && cgo

package cudatest

import (
	"bytes"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
)

// The variables are the process's own, as under torchrun, and not gpuprof's.
func TestEachProcessHasItsRank(t *testing.T) {
	t.Parallel()
	const job = `unset RANK OMPI_COMM_WORLD_RANK PMI_RANK PMIX_RANK SLURM_PROCID; "$@"
		export SLURM_PROCID=9; RANK=0 "$@"; OMPI_COMM_WORLD_RANK=1 "$@"; PMI_RANK=2 "$@"; RANK=captain "$@"`
	file, err := os.ReadFile(record(t, shell(job, host(t, "init empty=1 sync")...)).tracePath())
	require.NoError(t, err)
	var ranks []int
	for _, p := range tracetest.Read(t, bytes.NewReader(file)).Processes {
		rank := -1
		if p.HasRank {
			rank = int(p.Rank)
		}
		ranks = append(ranks, rank)
	}
	assert.ElementsMatch(t, []int{-1, 0, 1, 2, 9}, ranks)
}
