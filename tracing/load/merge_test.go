package load_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/load"
	"github.com/gpuprof/gpuprof/tracing/tracefile"
)

var mergeNoon = time.Unix(1_767_225_600, 0).UTC()

// otherFormat hides the type of a reader.
type otherFormat struct{ tracing.Reader }

func mergeOpen(t *testing.T, file []byte) tracing.Reader {
	r, err := tracefile.NewReader(bytes.NewReader(file))
	require.NoError(t, err)
	return r
}

// mergePart returns a recording of one event, on a device of a process.
func mergePart(t *testing.T, h tracing.Header, process uint32, domain tracing.Domain, start int64) tracing.Reader {
	return otherFormat{mergeOpen(t, tracetest.Encode(t, h, tracing.Stats{Duration: 100}, tracing.Batch{
		Processes: []tracing.Process{{ID: process}}, Devices: []tracing.Device{{Process: process}},
		Events: []tracing.Event{
			{Domain: domain, Process: process, Flags: tracing.HasDevice, Start: start, End: start + 1},
		},
	}))}
}

// mergeAll returns the checked merge, and the error that ended it.
func mergeAll(t *testing.T, readers ...tracing.Reader) (tracetest.Trace, error) {
	r := load.Merge(readers...)
	trace := tracetest.Trace{Header: r.Header()}
	b, err := r.Next()
	for ; err == nil; b, err = r.Next() {
		trace.Add(b)
	}
	_, again := r.Next()
	assert.Equal(t, err, again)
	trace.Check(t, r.Stats())
	return trace, err
}

func placesOf(trace tracetest.Trace) (places []string) {
	for _, e := range trace.Events {
		places = append(places, fmt.Sprintf("%s of %d at %d", e.Domain, e.Process, e.Start-trace.Header.Start))
	}
	return places
}

func TestMergeAlignsHostsAndKeepsProcessesApart(t *testing.T) {
	trace, err := mergeAll(t,
		mergePart(t, tracing.Header{Host: "a", Start: 9000, Wall: mergeNoon.Add(500)}, 7, tracing.Kernel, 9010),
		mergePart(t, tracing.Header{Host: "b", Start: 20, Wall: mergeNoon}, 7, tracing.Copy, 1),
		mergePart(t, tracing.Header{Host: "b", Start: 50, Wall: mergeNoon.Add(30)}, 10_000_001, tracing.Kernel, 60))
	require.Equal(t, io.EOF, err)
	assert.Equal(t, tracing.Header{Start: 8500, Wall: mergeNoon}, trace.Header)
	assert.Equal(t, []string{"kernel of 7 at 510", "copy of 10000001 at -19", "kernel of 10000002 at 40"},
		placesOf(trace))
	assert.Equal(t, []tracing.Process{{ID: 7, Host: "a"}, {ID: 10_000_001, Host: "b", PID: 7},
		{ID: 10_000_002, Host: "b", PID: 10_000_001}}, trace.Processes)
	assert.Equal(t, 600*time.Nanosecond, trace.Stats.Duration)
	assert.Empty(t, trace.Stats.Notices)
}

func TestMergeJoinsTheFilesOfEachRun(t *testing.T) {
	csv := func(header, row string, values ...any) tracing.Reader {
		r, err := load.NewReader(strings.NewReader(header + ",Correlation_Id,Start_Timestamp,End_Timestamp\n" +
			fmt.Sprintf(row, values...) + "\n"))
		require.NoError(t, err)
		return otherFormat{r}
	}
	kernels := func(thread, start int) tracing.Reader {
		return csv("Kind,Agent_Id,Thread_Id,Kernel_Name",
			"KERNEL_DISPATCH,Agent 4,%d,gemm,2,%d,%d", thread, start, start+5)
	}
	calls := func(domain, name string, process, correlation, start, end int) tracing.Reader {
		return csv("Domain,Function,Process_Id,Thread_Id", "%s,%s,%d,%[3]d,%d,%d,%d", domain, name, process,
			correlation, start, end)
	}
	// Neither the order of the files nor the kernels' own says whose they are.
	trace, err := mergeAll(t, kernels(16, 230), kernels(15, 130),
		calls("HIP_RUNTIME_API", "hipLaunchKernel", 15, 2, 100, 110),
		calls("HIP_RUNTIME_API", "hipLaunchKernel", 16, 2, 200, 210), calls("MARKER_CORE_API",
			"decode", 16, 1, 190, 220))
	require.Equal(t, io.EOF, err)
	assert.ElementsMatch(t, []string{
		"kernel of 15 at 30", "runtime of 15 at 0", "runtime of 16 at 100", "kernel of 16 at 130", "marker of 16 at 90",
	}, placesOf(trace))
	assert.Len(t, trace.Processes, 2)
	assert.Equal(t, []string{"decode"}, trace.In(tracing.Kernel)[0].Origin.Regions)
	assert.True(t, trace.Stats.Lost.Complete())
	assert.Equal(t, []string{"No input has a wall clock, so they are taken to share one host's clock."},
		trace.Stats.Notices)
}

func TestMergeStartsInputsWithoutAWallClockWithTheOthers(t *testing.T) {
	trace, _ := mergeAll(t, mergePart(t, tracing.Header{Start: 50, Wall: mergeNoon}, 1, tracing.Kernel, 55),
		mergePart(t, tracing.Header{Start: 7000}, 1, tracing.Copy, 7002), mergePart(t,
			tracing.Header{Start: 7010}, 2, tracing.Copy, 7010))
	assert.Equal(t, []string{"kernel of 1 at 5", "copy of 10000001 at 2", "copy of 2 at 10"}, placesOf(trace))
	assert.Regexp(t, `missing from 2 of the 3 inputs`, trace.Stats.Notices[0])
}

func TestMergeKnowsAnImportedRankAgain(t *testing.T) {
	window := func(host string, rank uint32, at time.Duration) tracing.Reader {
		return mergeOpen(t, tracetest.Encode(t, tracing.Header{Host: host, Wall: mergeNoon.Add(at)},
			tracing.Stats{Duration: time.Second}, tracing.Batch{
				Processes: []tracing.Process{{ID: 7, Rank: rank, HasRank: true}},
				Devices:   []tracing.Device{{Process: 7}},
				Events: []tracing.Event{
					{Domain: tracing.Kernel, Process: 7, Flags: tracing.HasDevice, Start: 1, End: 2},
				},
			}))
	}
	trace, err := mergeAll(t, otherFormat{window("a", 0, 0)}, otherFormat{window("a", 0, time.Hour)},
		otherFormat{window("a", 1, 0)}, otherFormat{window("b", 0, 0)}, window("a", 0, time.Second))
	require.Equal(t, io.EOF, err)
	assert.Equal(t, []string{
		"kernel of 7 at 1", "kernel of 7 at 3600000000001", "kernel of 10000001 at 1", "kernel of 10000002 at 1",
		"kernel of 7 at 1000000001",
	}, placesOf(trace))
	assert.Len(t, trace.Devices, 3)
	assert.Equal(t, []string{"No input covers 59m58s between two of them. " +
		"If they ran together, their clocks disagree."}, trace.Stats.Notices)
}

func TestMergeSumsLossesAndOutlivesACut(t *testing.T) {
	w := tracetest.Workload{Launches: 2000, Threads: 2, Kernels: 3, BatchSize: 200}
	batches := w.Batches()
	on := func(host string) []byte {
		header := w.Header()
		header.Host = host
		return tracetest.Encode(t, header,
			tracing.Stats{Lost: tracing.Loss{Dropped: 2, Untimed: 1}, Notices: []string{"Slow."}}, batches...)
	}
	whole := on("a")
	cut := on("b")[:len(whole)/2]
	trace, err := mergeAll(t, mergeOpen(t, whole), mergeOpen(t, cut), otherFormat{mergeOpen(t, on("c"))})
	require.ErrorIs(t, err, tracefile.ErrIncomplete)
	assert.ErrorContains(t, err, "input 2: ")
	assert.Equal(t, tracing.Loss{Dropped: 4, Untimed: 2, Unknown: true}, trace.Stats.Lost)
	assert.Equal(t, []string{"Slow. (2 times)"}, trace.Stats.Notices)

	byProcess := map[uint32][]tracing.Event{}
	var latest int64
	for _, e := range trace.Events {
		latest = max(latest, e.Start)
		require.Less(t, latest-e.Start, int64(2*time.Millisecond), "the inputs advance together")
		process := e.Process
		e.Process = 4242
		byProcess[process] = append(byProcess[process], e)
	}
	want := tracetest.Read(t, bytes.NewReader(whole)).Events
	assert.Equal(t, map[uint32][]tracing.Event{
		4242: want, 10_000_001: tracetest.ReadPartial(t, bytes.NewReader(cut)).Events, 10_000_002: want,
	}, byProcess)

	broken := errors.New("broken disk")
	failing, err := tracefile.NewReader(io.MultiReader(bytes.NewReader(cut), iotest.ErrReader(broken)))
	require.NoError(t, err)
	trace, err = mergeAll(t, mergeOpen(t, whole), failing)
	assert.ErrorIs(t, err, broken)
	assert.NotErrorIs(t, err, tracefile.ErrIncomplete)
	assert.False(t, trace.Stats.Lost.Complete())
}

func TestMergeRenumbersItems(t *testing.T) {
	file := tracetest.Encode(t, tracing.Header{Wall: mergeNoon}, tracing.Stats{}, tracing.Batch{
		Processes: []tracing.Process{{ID: 3}}, CodeObjects: []tracing.CodeObject{{Process: 3}},
		ThreadTraces: []tracing.ThreadTraceData{{Process: 3}},
	})
	trace, _ := mergeAll(t, mergeOpen(t, file), mergeOpen(t, file))
	assert.Equal(t, []tracing.CodeObject{{Process: 3}, {Process: 10_000_001}}, trace.CodeObjects)
	assert.Equal(t, []tracing.ThreadTraceData{{Process: 3}, {Process: 10_000_001}}, trace.ThreadTraces)
}

func TestMergeOfManyRanksHoldsLittleForEach(t *testing.T) {
	const ranks = 64
	w := tracetest.Workload{Launches: 4096, Threads: 1, Kernels: 20}
	var files [][]byte
	header, batches := w.Header(), w.Batches()
	for rank := range ranks {
		header.Host = fmt.Sprint("gpu-", rank)
		files = append(files, tracetest.Encode(t, header, tracing.Stats{}, batches...))
	}
	live := func() int64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return int64(m.HeapAlloc)
	}
	before := live()
	var readers []tracing.Reader
	for _, file := range files {
		readers = append(readers, mergeOpen(t, file))
	}
	r := load.Merge(readers...)
	for range ranks + 1 {
		_, err := r.Next()
		require.NoError(t, err)
	}
	assert.Less(t, (live()-before)/ranks, int64(160<<10), "a batch alone takes 900 KiB")
	runtime.KeepAlive(r)
	runtime.KeepAlive(batches)
}

func ExampleMerge() {
	// Two hosts, whose clocks differ, each ran a kernel in process 41.
	record := func(host string, rank uint32, clock int64, wall time.Time) tracing.Reader {
		var file bytes.Buffer
		w, err := tracefile.NewWriter(&file, tracing.Header{Host: host, Start: clock, Wall: wall})
		if err != nil {
			log.Fatal(err)
		}
		err = w.Write(&tracing.Batch{
			Processes: []tracing.Process{{ID: 41, Rank: rank, HasRank: true}},
			Events: []tracing.Event{
				{Domain: tracing.Kernel, Name: "gemm", Process: 41, Start: clock, End: clock + 900},
			},
		})
		err = errors.Join(err, w.Close(tracing.Stats{Events: 1}))
		if err != nil {
			log.Fatal(err)
		}
		r, err := load.NewReader(&file)
		if err != nil {
			log.Fatal(err)
		}
		return r
	}
	now := time.Now()
	job := load.Merge(record("gpu-1", 0, 5e9, now), record("gpu-2", 1, 77e9, now.Add(time.Millisecond)))
	for {
		batch, err := job.Next()
		if err == io.EOF {
			break
		} else if err != nil {
			log.Fatal(err)
		}
		p, e := batch.Processes[0], batch.Events[0]
		fmt.Printf("rank %d on %s: %s at %v\n", p.Rank, p.Host, e.Name, time.Duration(e.Start-job.Header().Start))
	}
	// Output:
	// rank 0 on gpu-1: gemm at 0s
	// rank 1 on gpu-2: gemm at 1ms
}
