//go:build rocm && linux && cgo

package rocmtest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/backend/rocprof/collector"
	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/test/record/agenttest"
	"github.com/gpuprof/gpuprof/tracing"
)

// onDemand runs a test in a child that has the double, since gpuprof's side of an agent loads the SDK too.
func onDemand(t *testing.T, reserve capture.Request, steps string, test func(*agenttest.Process)) {
	t.Parallel()
	const folderVariable = "ROCMTEST_BUILT"
	folder := os.Getenv(folderVariable)
	if folder == "" {
		require.NoError(t, build())
		gputest.InChild(t, double(t, "1.0").with(folderVariable+"="+sharedDir)...)
		return
	}
	host := append([]string{filepath.Join(folder, "host")}, strings.Fields(steps)...)
	test(agenttest.Start(t, collector.Backend(), filepath.Join(folder, "libgpuprof-agent.so"), reserve, host))
}

func TestEachRecordingHasItsOwnPlan(t *testing.T) {
	const steps = "load await launch=1 mark=a await launch=2 mark=b await launch=3 mark=c await launch=4 mark=d await"
	onDemand(t, agenttest.Request(t, "kernel,marker"), steps, func(p *agenttest.Process) {
		agenttest.CheckPlansInTurn(t, p)
		_, err := p.Served.Plan(agenttest.Request(t, "copy"))
		assert.ErrorIs(t, err, backend.ErrLocked)
		assert.ErrorContains(t, err, "was not reserved")
	})
}

func TestPlansWithSomeOfTheReservedCounters(t *testing.T) {
	counting := func(launches int, names ...string) capture.Request {
		r := agenttest.Request(t, "kernel")
		r.Counters = tracing.KernelCounters{Names: names, Launches: launches}
		return r
	}
	const steps = "load await launch=3 await launch=3 await launch=3 await"
	onDemand(t, counting(0, "SQ_WAVES", "GRBM_COUNT"), steps, func(p *agenttest.Process) {
		// Each kernel is one wave. A new plan counts a kernel's launches from zero.
		for _, c := range []struct {
			request capture.Request
			waves   float64
		}{{counting(2, "SQ_WAVES"), 2}, {counting(0), 0}, {counting(1, "SQ_WAVES"), 1}} {
			require.NoError(t, p.Begin(c.request))
			p.Continue()
			o := outcome{Trace: p.End()[0]}
			assert.Len(t, o.In(tracing.Kernel), 3)
			assert.Equal(t, c.waves, o.total(tracing.Kernel))
		}
		_, err := p.Served.Plan(counting(0, tracing.DRAMReadBytes))
		assert.ErrorIs(t, err, backend.ErrLocked)
	})
}

func TestAPlanAfterAStartThatFailed(t *testing.T) {
	const steps = "load fail=1:rocprofiler_start_context await launch=2 await"
	kernels := agenttest.Request(t, "kernel")
	onDemand(t, kernels, steps, func(p *agenttest.Process) {
		require.ErrorIs(t, p.Begin(kernels), backend.ErrPermission)
		p.Shared.Ring.Discard()
		require.NoError(t, p.Begin(kernels))
		p.Continue()
		assert.Len(t, p.End()[0].In(tracing.Kernel), 2)
	})
}
