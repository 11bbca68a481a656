//go:build cupti && linux && cgo

package collector_test

import (
	"flag"
	"io"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/backend/cupti/collector"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/wire"
	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/internal/capture/replay"
	"github.com/gpuprof/gpuprof/internal/capture/session"
	"github.com/gpuprof/gpuprof/internal/capture/spool"
	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/internal/workload/demo"
	"github.com/gpuprof/gpuprof/test/conformance"
	"github.com/gpuprof/gpuprof/tracing"
)

var spoolFolder = flag.String("spools", "", "record the saved spools anew, into this `folder`")

// TestSaveSpools records, with this process's CUPTI, what replay_test.go and the
// demo decode on machines without a GPU.
func TestSaveSpools(t *testing.T) {
	if *spoolFolder == "" {
		t.Skip("skipped: runs only with -spools")
	}
	require.True(t, gputest.HasGPU(), "saved spools come from a real GPU")
	p, q := setUp(t)
	var pcs *tracing.PCSampling
	var ticks atomic.Int64
	save := func(name, filter string, work func()) {
		var records []byte
		rec, err := session.HubOf(collector.Backend().Collector()).Start(session.Options{
			Request: capture.Request{
				Trace: conformance.Filter(t, filter), Hardware: capture.Hardware{PCSampling: pcs},
			},
			Output:      io.Discard,
			StopTimeout: time.Second,
			SaveSpool: func(more []byte) {
				records = append(records, more...)
				for r, size := spool.Split(more); size > 0; r, size = spool.Split(more) {
					if r.Type == wire.RecordTick {
						ticks.Add(1)
					}
					more = more[size:]
				}
			},
		})
		require.NoError(t, err)
		work()
		stats, err := rec.Stop()
		require.NoError(t, err)
		require.True(t, stats.Lost.Complete(), "%+v", stats)
		require.NotZero(t, stats.Domains[tracing.Kernel].Events, name)
		packed, err := replay.Pack(records)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(*spoolFolder, name), packed, 0o644))
	}

	save("demo.spool", capture.DefaultFilter, func() { require.NoError(t, demo.Workload()) })
	save(p.Info().Version+".spool",
		"kernel,copy,memset,memory,sync,marker,module,graph,overhead,driver:cuMem*,cuda.stream", func() {
			q.Push("sample")
			q.Mark("begin")
			q.Spin(time.Millisecond)
			q.Launch(3, 64, 512)
			q.Launch(1, 5000, 0)
			require.Error(t, q.Err())
			q.Transfer(1 << 20)
			q.ReloadModule()
			replayGraph := q.Capture(10)
			for range 5 {
				replayGraph()
			}
			q.Synchronize() // CUPTI 12.9 cannot trace a graph beside another stream's kernels.
			other := q.newQueue()
			defer other.Close()
			for range 5000 {
				other.Launch(1, 1, 0)
			}
			q.Device.Synchronize()
			q.Pop()
			// The first tick may be from before the work ended.
			before := ticks.Load()
			require.Eventually(t, func() bool { return ticks.Load() > before+1 }, time.Minute, time.Millisecond)
		})
	pcs = &tracing.PCSampling{Serialize: true}
	save("pcs.spool", "kernel,marker", func() {
		k := loadStalls(q.Device, q.stream, gputest.Cubin(t, "lines"))
		k.planted(20000)
		k.chase(2000)
		k.unload()
	})
}
