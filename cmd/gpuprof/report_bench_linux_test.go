package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/tracefile"
)

// BenchmarkReportCommand runs the command on two cores, on 1 and on 10 million events in
// turn. It reports medians.
func BenchmarkReportCommand(b *testing.B) {
	for _, c := range []struct {
		name   string
		change func(*tracing.Batch)
	}{
		{"ordinary", func(*tracing.Batch) {}},
		{"no_watermark", func(batch *tracing.Batch) { batch.Watermark = 0 }},
		{"all_names_distinct", func(batch *tracing.Batch) {
			for i := range batch.Events {
				if e := &batch.Events[i]; e.Domain == tracing.Kernel {
					e.Name = fmt.Sprint("kernel_", e.Correlation)
				}
			}
		}},
	} {
		b.Run(c.name, func(b *testing.B) {
			small, large := writeLongTrace(b, 1e6, c.change), writeLongTrace(b, 1e7, c.change)
			figures := map[string][]float64{}
			for b.Loop() {
				s, l := runReport(b, small, 1e6), runReport(b, large, 1e7)
				for unit, v := range map[string]float64{
					"s/10M": l.wall.Seconds(), "cpu-s/10M": l.cpu.Seconds(),
					"10M/1M": float64(l.wall) / float64(s.wall),
					"MiB/1M": s.peakMiB, "MiB/10M": l.peakMiB,
				} {
					figures[unit] = append(figures[unit], v)
				}
			}
			b.ReportMetric(0, "ns/op")
			for unit, values := range figures {
				b.ReportMetric(slices.Sorted(slices.Values(values))[len(values)/2], unit)
			}
		})
	}
}

// writeLongTrace repeats a workload, later each time, until the file has that many events.
func writeLongTrace(b *testing.B, events int, change func(*tracing.Batch)) string {
	workload := tracetest.Workload{Launches: 50_000, Threads: 8, Kernels: 50, Shuffle: true, Lag: 50 * time.Millisecond}
	header, batches := workload.Header(), workload.Batches()
	period := batches[len(batches)-1].Watermark + int64(workload.Lag) - header.Start
	file, err := os.Create(filepath.Join(b.TempDir(), "long.gpuprof"))
	require.NoError(b, err)
	w, err := tracefile.NewWriter(file, header)
	require.NoError(b, err)
	rounds := events / (2 * workload.Launches)
	for round := range rounds {
		shift := int64(round) * period
		for _, batch := range batches {
			batch.Events, batch.Watermark = slices.Clone(batch.Events), batch.Watermark+shift
			for i := range batch.Events {
				e := &batch.Events[i]
				e.Start += shift
				e.End += shift
				e.Correlation += uint64(round * workload.Launches)
			}
			change(&batch)
			require.NoError(b, w.Write(&batch))
		}
		batches[0].Processes, batches[0].Devices = nil, nil
	}
	require.NoError(b, w.Close(tracing.Stats{Events: uint64(events), Duration: time.Duration(int64(rounds) * period)}))
	require.NoError(b, file.Close())
	return file.Name()
}

type reportCost struct {
	wall, cpu time.Duration
	peakMiB   float64
}

// runReport polls for the peak of memory, since that of wait4 includes the parent's.
func runReport(b *testing.B, path string, events int) (cost reportCost) {
	var output bytes.Buffer
	cmd := exec.Command("gpuprof", "report", "--strict", path)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "GOMAXPROCS=2"), &output, &output
	start := time.Now()
	require.NoError(b, cmd.Start())
	done := make(chan error)
	go func() { done <- cmd.Wait() }()
	for tick := time.Tick(5 * time.Millisecond); ; {
		select {
		case err := <-done:
			cost.wall, cost.cpu = time.Since(start), cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime()
			require.NoError(b, err, output.String())
			require.Contains(b, output.String(), fmt.Sprintf("Kernels:  %d in", events/2))
			return cost
		case <-tick:
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid)) // it may have ended
			_, peak, _ := bytes.Cut(status, []byte("VmHWM:"))
			var kiB float64
			if _, err := fmt.Sscan(string(peak), &kiB); err == nil {
				cost.peakMiB = kiB / 1024
			}
		}
	}
}
