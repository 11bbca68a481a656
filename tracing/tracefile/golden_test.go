package tracefile_test

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/tracing"
)

// sample returns a small recording that uses every field of format 1.0. It is
// what testdata/v1.0.gpuprof holds, so neither may ever change.
func sample() (tracing.Header, tracing.Stats, []tracing.Batch) {
	const start, process = 5_000_000_000, 4242
	header := tracing.Header{
		Host: "gpu-7", Start: start, Wall: time.Unix(1_767_225_600, 123).UTC(), Filter: "kernel,copy,memory,marker",
	}
	first := tracing.Batch{
		Processes: []tracing.Process{{ID: process, Name: "server", Vendor: tracing.CUDA, Version: "13.0"}},
		Devices: []tracing.Device{{
			Process: process, Ordinal: 1, Vendor: tracing.CUDA, Name: "NVIDIA H100",
			UUID:       "GPU-01234567-89ab-cdef-0123-456789abcdef",
			PCIAddress: "0000:3b:00.0", Architecture: "sm_90", Processors: 132, Memory: 80 << 30,
		}},
		Events: []tracing.Event{
			{
				Domain: tracing.Runtime, Operation: "cudaGraphLaunch", Start: start + 100, End: start + 5100,
				Correlation: 9, Process: process, Thread: 4243, Flags: tracing.Launch,
			},
			{
				Domain: tracing.Runtime, Operation: "cudaMalloc", Start: start + 6000, End: start + 6400,
				Correlation: 10, Process: process, Thread: 4243, Result: -2,
			},
			{Domain: tracing.Memory, Operation: tracing.Allocate, Start: start + 7000, End: start + 7000,
				Process: process, Bytes: 1 << 20, Address: 0x7f12_0000_0000,
				Fields: []tracing.Field{{Name: "kind", Text: "device"}, {Name: "offset", Value: -64}}},
		},
		Watermark: start + 8000,
	}
	// This one is long enough to be compressed.
	second := tracing.Batch{Watermark: start + 200_000, Lost: tracing.Loss{Dropped: 3}}
	for i := range int64(120) {
		second.Events = append(second.Events, tracing.Event{
			Domain: tracing.Kernel, Operation: tracing.Execute, Name: fmt.Sprintf("_Z5step%dPf", i%3),
			Start: start + 8000 + 1500*i, End: start + 9000 + 1500*i + 32*(i%5), Correlation: 9, Process: process,
			Device: 1, Flags: tracing.HasDevice, Context: 2, Stream: 13, Graph: 4, Node: 4<<32 | uint64(i),
			Grid: [3]uint32{64, 3, 2}, Block: [3]uint32{32, 8, 4}, Registers: 40, SharedMemory: 1024,
		})
	}
	lost := tracing.Loss{Dropped: 3, Untimed: 2, Late: 1, Unknown: true}
	third := tracing.Batch{Watermark: start + 300_000, Lost: lost, Events: []tracing.Event{
		{
			Domain: tracing.Marker, Operation: tracing.Range, Name: "step \xff", Start: start + 50,
			End: start + 300_000, Process: process, Thread: 4243, Flags: tracing.Unfinished,
		},
	}}
	stats := tracing.Stats{
		Duration: 300 * time.Microsecond, Events: 124, Lost: lost,
		Notices: []string{"The output was slow."}, NoticeCodes: []tracing.NoticeCode{tracing.NoticeOther},
		Domains: map[tracing.Domain]tracing.DomainStats{
			tracing.Runtime: {Events: 2}, tracing.Memory: {Events: 1}, tracing.Marker: {Events: 1},
			tracing.Kernel: {Events: 120, Dropped: 3, Untimed: 2},
		},
	}
	return header, stats, []tracing.Batch{first, second, third}
}

func sampleFile(t tracetest.T) []byte {
	header, stats, batches := sample()
	return tracetest.Encode(t, header, stats, batches...)
}

// sampleWithOrigins adds what format 1.2 does. It is what testdata/v1.2.gpuprof
// holds, so neither may ever change.
func sampleWithOrigins() (tracing.Header, tracing.Stats, []tracing.Batch) {
	header, stats, batches := sample()
	stack := []tracing.Frame{
		{Function: "main.replay", File: "/src/main.go", Line: 31},
		{Function: "main.main", File: "/src/main.go", Line: 12},
	}
	labels := []tracing.Label{{Key: "request", Value: "7"}, {Key: "tenant", Value: "\xff"}}
	replay := &tracing.Origin{Stack: stack, Regions: []string{"serve", "decode"}, Labels: labels}
	captures := []*tracing.Origin{{Stack: stack[1:], Regions: []string{"attention"}}, nil, {Stack: stack}, {}}
	batches[0].Events[0].Origin = replay
	for i := range batches[1].Events {
		batches[1].Events[i].Origin, batches[1].Events[i].Capture = replay, captures[i%len(captures)]
	}
	batches[2].Events[0].Origin = &tracing.Origin{Labels: labels}
	return header, stats, batches
}

// sampleWithCounters adds what format 1.3 does. It is what testdata/v1.3.gpuprof
// holds, so neither may ever change.
func sampleWithCounters() (tracing.Header, tracing.Stats, []tracing.Batch) {
	header, stats, batches := sampleWithOrigins()
	for i := range 4 {
		e := &batches[1].Events[i]
		e.Flags |= tracing.Distorted
		e.Counters = []tracing.CounterValue{
			{Name: "dram_read_bytes", Value: float64(i << 27)}, {
				Name: "l2_hit_rate", Value: 100 / float64(i+1), Rate: true,
			},
		}[:2-i/3]
	}
	last := &batches[2]
	last.Events = append(last.Events, tracing.Event{
		Domain: tracing.Sample, Operation: tracing.ReadCounters, Start: batches[1].Watermark, End: last.Watermark,
		Process: last.Events[0].Process, Device: 1, Flags: tracing.HasDevice,
		Counters: []tracing.CounterValue{
			{Name: "flops", Value: 1 << 60}, {Name: "occupancy", Value: -0.25, Rate: true},
		},
	})
	stats.Events++
	stats.Domains[tracing.Sample] = tracing.DomainStats{Events: 1}
	return header, stats, batches
}

// sampleWithRanks adds what format 1.4 does. It is what testdata/v1.4.gpuprof
// holds, so neither may ever change.
func sampleWithRanks() (tracing.Header, tracing.Stats, []tracing.Batch) {
	header, stats, batches := sampleWithCounters()
	batches[0].Processes[0].HasRank = true
	batches[1].Processes = []tracing.Process{
		{ID: 10_000_001, Name: "server", Rank: 9, HasRank: true, Host: "gpu-8", PID: 4242}, {ID: 17},
	}
	return header, stats, batches
}

// sampleWithThreads adds what format 1.5 does. It is what testdata/v1.5.gpuprof
// holds, so neither may ever change.
func sampleWithThreads() (tracing.Header, tracing.Stats, []tracing.Batch) {
	header, stats, batches := sampleWithRanks()
	events := batches[1].Events
	events[0].Origin = &tracing.Origin{Thread: tracing.Thread{ID: 4250, Name: "pt_data_pin"}}
	events[1].Origin = &tracing.Origin{Thread: tracing.Thread{ID: 4251}, Regions: []string{"copy"}}
	events[2].Origin = &tracing.Origin{Thread: tracing.Thread{Name: "worker \xff"}}
	return header, stats, batches
}

// sampleWithNoticeCodes adds what format 1.6 does. It is what testdata/v1.6.gpuprof
// holds, so neither may ever change.
func sampleWithNoticeCodes() (tracing.Header, tracing.Stats, []tracing.Batch) {
	header, stats, batches := sampleWithThreads()
	stats.AddNotice(tracing.NoticeUntimed, "Two kernels were still running.")
	stats.AddNotice("from_a_later_release", "Its code is unknown.")
	return header, stats, batches
}

// sampleWithExits adds what format 1.7 does. It is what testdata/v1.7.gpuprof
// holds, so neither may ever change.
func sampleWithExits() (tracing.Header, tracing.Stats, []tracing.Batch) {
	header, stats, batches := sampleWithNoticeCodes()
	last := &batches[2]
	last.Exits = []tracing.ProcessExit{
		{Process: batches[0].Processes[0].ID, Time: last.Watermark}, {Process: 17, Time: header.Start, Live: true},
	}
	return header, stats, batches
}

func TestFormat1_0StillOpens(t *testing.T) { requireOpens(t, "testdata/v1.0.gpuprof", sample) }

func TestFormat1_2StillOpens(t *testing.T) {
	requireOpens(t, "testdata/v1.2.gpuprof", sampleWithOrigins)
}

func TestFormat1_3StillOpens(t *testing.T) {
	requireOpens(t, "testdata/v1.3.gpuprof", sampleWithCounters)
}

func TestFormat1_4StillOpens(t *testing.T) { requireOpens(t, "testdata/v1.4.gpuprof", sampleWithRanks) }

func TestFormat1_5StillOpens(t *testing.T) {
	requireOpens(t, "testdata/v1.5.gpuprof", sampleWithThreads)
}

func TestFormat1_6StillOpens(t *testing.T) {
	requireOpens(t, "testdata/v1.6.gpuprof", sampleWithNoticeCodes)
}

func TestFormat1_7StillOpens(t *testing.T) { requireOpens(t, "testdata/v1.7.gpuprof", sampleWithExits) }

func requireOpens(t *testing.T, path string, want func() (tracing.Header, tracing.Stats, []tracing.Batch)) {
	file, err := os.ReadFile(path)
	require.NoError(t, err)
	header, stats, batches := want()
	got, r, err := readAll(t, file)
	require.Equal(t, io.EOF, err)
	assert.Equal(t, header, r.Header())
	assert.Equal(t, batches, got)
	assert.Equal(t, stats, r.Stats())
	tracetest.Read(t, bytes.NewReader(file))
}
