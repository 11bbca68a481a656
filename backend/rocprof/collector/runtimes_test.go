//go:build rocm && linux && cgo

package collector_test

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/backend/rocprof/collector"
	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/internal/capture/replay"
	"github.com/gpuprof/gpuprof/internal/capture/session"
	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/internal/workload/driver"
	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/test/conformance"
)

// recordAndSave returns the trace of some work. With the flag -spools it also saves the spool under a name.
func recordAndSave(t *testing.T, filter, name string, work func()) *tracetest.Trace {
	var file bytes.Buffer
	var records []byte
	rec, err := session.HubOf(collector.Backend().Collector()).Start(session.Options{
		Request: capture.Request{Trace: conformance.Filter(t, filter)}, Output: &file, StopTimeout: time.Minute,
		SaveSpool: func(more []byte) { records = append(records, more...) },
	})
	require.NoError(t, err)
	work()
	_, err = rec.Stop()
	require.NoError(t, err)
	if folder := os.Getenv(spoolsVariable); folder != "" {
		packed, err := replay.Pack(records)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(folder, name+".spool"), packed, 0o644))
	}
	return new(tracetest.Read(t, &file))
}

func TestRealHIPOnTwoDevices(t *testing.T) {
	exportSpoolFolder(t)
	gputest.EachRealROCm(t, func(t *testing.T) {
		const filter = "kernel,copy,marker"
		devices, err := open(t, filter).Devices()
		require.NoError(t, err)
		if len(devices) < 2 {
			t.Skip("skipped: needs two GPUs")
		}
		q := startHIP(t)
		replayGraph := q.Capture(3)
		second := driver.NewDevice(q.Library)
		second.Target, second.Image = 1, q.Image
		trace := recordAndSave(t, filter, "real-hip", func() {
			profiler.Do(t.Context(), "first", func(context.Context) {
				q.Push("range")
				q.Launch(3, 64, 512)
				replayGraph()
				q.Pop()
				q.Transfer(conformance.LargeCopy)
				q.Transfer(64)
			})
			defer second.Bind()()
			stream := second.NewStream()
			defer stream.Close()
			stream.Launch(second.LoadModule().Kernel(conformance.EmptyKernel), 1, 1)
		})
		require.NoError(t, second.Err())
		checkRealHIP(t, trace)
	})
}
