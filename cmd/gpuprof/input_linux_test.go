package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/tracefile"
)

// writeRank writes a synthetic trace of a number of events, repeating a short one.
func writeRank(b *testing.B, path string, rank, events int) {
	w := tracetest.Workload{
		Launches: min(events/2, 10_000), Threads: 4, Kernels: 200, Shuffle: true, Lag: 300 * time.Millisecond,
	}
	header, batches := w.Header(), w.Batches()
	header.Host = fmt.Sprint("node-", rank/8)
	batches[0].Processes[0].Rank, batches[0].Processes[0].HasRank = uint32(rank), true
	period := batches[len(batches)-1].Watermark + int64(w.Lag) - header.Start

	file, err := os.Create(path)
	require.NoError(b, err)
	out, err := tracefile.NewWriter(file, header)
	require.NoError(b, err)
	var stats tracing.Stats
	for stats.Events < uint64(events) {
		for i := range batches {
			batch := &batches[i]
			require.NoError(b, out.Write(batch))
			batch.Processes, batch.Devices, batch.Watermark = nil, nil, batch.Watermark+period
			for j := range batch.Events {
				e := &batch.Events[j]
				e.Start, e.End, e.Correlation = e.Start+period, e.End+period, e.Correlation+uint64(w.Launches)
			}
			stats.Events += uint64(len(batch.Events))
		}
		stats.Duration += time.Duration(period)
	}
	require.NoError(b, out.Close(stats))
	require.NoError(b, file.Close())
}

// BenchmarkCommands runs the command itself on trace files, and discards its output.
func BenchmarkCommands(b *testing.B) {
	for _, size := range []struct{ files, each int }{{1, 1e6}, {1, 10e6}, {1, 100e6}, {16, 640e3}, {512, 20e3}} {
		b.Run(fmt.Sprintf("files=%d,events=%dM", size.files, size.files*size.each/1e6), func(b *testing.B) {
			dir := b.TempDir()
			var paths []string
			for rank := range size.files {
				paths = append(paths, filepath.Join(dir, fmt.Sprint(rank)))
				writeRank(b, paths[rank], rank, size.each)
			}
			for _, c := range []struct {
				name string
				args []string
			}{
				{"report", []string{"report"}},
				{"perfetto", []string{"export", "--format", "perfetto", "-o", os.DevNull}},
				{"pprof", []string{"export", "--format", "pprof", "-o", os.DevNull}},
			} {
				b.Run(c.name, func(b *testing.B) {
					benchmarkCommand(b, slices.Concat(c.args, paths), size.files*size.each)
				})
			}
		})
	}
}

func benchmarkCommand(b *testing.B, args []string, events int) {
	var cpu time.Duration
	var peak int64 // KiB, and no less than this process had when it started the command
	for b.Loop() {
		cmd := exec.Command("gpuprof", args...)
		cmd.Stderr = os.Stderr
		require.NoError(b, cmd.Run())
		cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
		peak = max(peak, cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*events), "ns/event")
	b.ReportMetric(float64(cpu)/float64(b.N*events), "cpu-ns/event")
	b.ReportMetric(float64(peak)/1024, "MiB-peak")
}
