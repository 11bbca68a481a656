//go:build cupti && linux && cgo

package cudatest

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/backend/cupti/collector"
	"github.com/gpuprof/gpuprof/test/record/agenttest"
	"github.com/gpuprof/gpuprof/tracing"
)

// onDemand starts a host whose recordings the test starts and stops.
func onDemand(t *testing.T, reserve, steps string) *agenttest.Process {
	t.Parallel()
	agent := filepath.Join(sharedDir, "libgpuprof-agent.so")
	if os.Getenv("GPUPROF_TEST_COMMAND") == "" {
		gpuprof(t) // which builds it
	} else {
		agent = filepath.Join(t.TempDir(), "libgpuprof-agent.so")
		require.NoError(t, agenttest.Source(t, collector.Backend()).Build(agent))
	}
	command := slices.Concat([]string{"env"}, environment(t), nvtxEnvironment(t), host(t, steps))
	return agenttest.Start(t, collector.Backend(), agent, agenttest.Request(t, reserve), command)
}

func TestEachRecordingHasItsOwnPlan(t *testing.T) {
	const steps = "init pause empty=1 mark=a pause empty=2 mark=b pause empty=3 mark=c pause empty=4 mark=d pause"
	agenttest.CheckPlansInTurn(t, onDemand(t, "kernel,marker", steps))
}

func TestPlansThatNeedMoreThanWasReserved(t *testing.T) {
	p := onDemand(t, "kernel", "init pause")
	_, err := p.Served.Plan(agenttest.Request(t, "copy,runtime"))
	assert.NoError(t, err)
	_, err = p.Served.Plan(agenttest.Request(t, "marker"))
	assert.ErrorIs(t, err, backend.ErrLocked)
	counting := agenttest.Request(t, "kernel")
	counting.Counters.Names = []string{tracing.DRAMReadBytes}
	_, err = p.Served.Plan(counting)
	assert.ErrorIs(t, err, backend.ErrLocked)
}
