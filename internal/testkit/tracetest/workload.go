package tracetest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/gpuprof/gpuprof/tracing"
)

// Workload describes a synthetic recording of a program that does nothing but
// launch short kernels, each thread on a stream of its own. Times jitter as
// real ones do. The same Workload always gives the same recording.
type Workload struct {
	Launches int
	Threads  int
	// Kernels is how many different kernels there are. Each thread goes
	// through them in turn, unless Shuffle makes it pick at random.
	Kernels int
	Shuffle bool
	// GraphNodes, if not zero, makes each launch replay a graph of that many
	// kernels.
	GraphNodes int
	// Frames, if not zero, gives launches and their kernels an Origin: a stack
	// that deep for each kernel, a region and labels. A graph's kernels get a
	// Capture too.
	Frames int
	// RequestLaunches, if not zero, is after how many launches a thread's label
	// "request" takes a new value.
	RequestLaunches int
	// Counted gives each kernel four Counters, and the flag Distorted.
	Counted bool
	// SamplePeriod, if not zero, adds samples of the same four counters.
	SamplePeriod time.Duration
	// PCSampling, if not nil, adds PC samples of each kernel. Only Serialize matters.
	PCSampling *tracing.PCSampling
	// BatchSize is the most events in a batch. Zero means 4,096.
	BatchSize int
	// Lag is how far the watermark trails beyond what it must.
	Lag time.Duration
}

const (
	workloadProcess = 4242
	workloadStart   = 86_400_000_000_000
	// workloadRun is about how many kernels are reported in a row.
	workloadRun = 400
)

// Header returns the recording's header.
func (Workload) Header() tracing.Header {
	return tracing.Header{
		Host: "synthetic", Start: workloadStart, Wall: time.Unix(1_767_225_600, 0).UTC(), Filter: "driver,kernel",
	}
}

// Batches returns the recording. Runs of calls alternate with runs of their
// kernels.
func (w Workload) Batches() []tracing.Batch {
	s := simulation{Workload: w, random: rand.New(rand.NewPCG(1, 2)), threads: make([]simulatedThread, w.Threads)}
	for i := range w.Kernels {
		name := fmt.Sprintf("elementwise_%d", i)
		s.names = append(s.names,
			fmt.Sprintf("_ZN2at6native%d%sILi4ENS0_15CUDAFunctor_addIfEESt5arrayIPcLm3EEEEviT0_T1_", len(name), name))
	}
	s.makeCaptures()
	for launch := range w.Launches {
		s.launch(uint64(launch + 1))
		if len(s.kernels) >= workloadRun || launch == w.Launches-1 {
			s.events, s.kernels = append(s.events, s.kernels...), s.kernels[:0]
			s.sample()
		}
	}
	return w.split(s.events)
}

func (w Workload) split(events []tracing.Event) []tracing.Batch {
	size := w.BatchSize
	if size == 0 {
		size = 4096
	}
	batches := make([]tracing.Batch, max(1, (len(events)+size-1)/size))
	earliest := int64(math.MaxInt64) // of the later batches
	for i := len(batches) - 1; i >= 0; i-- {
		b := &batches[i]
		b.Events = events[i*size : min(len(events), (i+1)*size)]
		latest := int64(workloadStart)
		later := earliest
		for j := range b.Events {
			earliest, latest = min(earliest, b.Events[j].Start), max(latest, b.Events[j].End)
		}
		if i == len(batches)-1 {
			later = latest
		}
		b.Watermark = later - int64(w.Lag)
	}
	batches[0].Processes = []tracing.Process{
		{ID: workloadProcess, Name: "synthetic", Vendor: tracing.CUDA, Version: "13.0"},
	}
	batches[0].Devices = []tracing.Device{
		{Process: workloadProcess, Vendor: tracing.CUDA, Name: "Synthetic GPU", Architecture: "sm_90"},
	}
	return batches
}

type simulation struct {
	Workload
	random          *rand.Rand
	names           []string
	captures        []*tracing.Origin // by kernel
	requests        int
	sampled         int64 // up to when, since workloadStart
	threads         []simulatedThread
	events, kernels []tracing.Event
}

type simulatedThread struct {
	hostTime, streamTime int64 // since workloadStart
	kernel, launches     int
	labels               []tracing.Label
	origins              map[int]*tracing.Origin // of the current request, by kernel
}

// launch lets the thread that is free first make one call.
func (s *simulation) launch(correlation uint64) {
	index := 0
	for i := range s.threads {
		if s.threads[i].hostTime < s.threads[index].hostTime {
			index = i
		}
	}
	t := &s.threads[index]
	start := t.hostTime + 150 + s.random.Int64N(200)
	t.hostTime = start + 4000 + s.random.Int64N(2000)
	call := tracing.Event{
		Domain: tracing.Driver, Operation: "cuLaunchKernel", Flags: tracing.Launch,
		Start: workloadStart + start, End: workloadStart + t.hostTime, Correlation: correlation,
		Process: workloadProcess, Thread: workloadProcess + uint32(index), Context: 1,
	}
	if s.GraphNodes > 0 {
		call.Operation, t.kernel = "cuGraphLaunch", 0
	}

	t.streamTime = max(t.streamTime, t.hostTime+1000+s.random.Int64N(1000))
	for node := range max(1, s.GraphNodes) {
		kernel, k := s.run(t)
		if node == 0 {
			call.Origin = s.origin(index, k)
		}
		kernel.Origin = call.Origin
		kernel.Correlation, kernel.Stream = correlation, 13+uint64(index)
		if s.GraphNodes > 0 {
			kernel.Graph = 2 + uint64(index)
			kernel.Node = kernel.Graph<<32 | uint64(node)
			kernel.Capture = s.captures[k]
		}
		if s.Counted {
			kernel.Flags |= tracing.Distorted
			kernel.Counters = s.counters(kernel.End - kernel.Start)
		}
		s.kernels = append(s.kernels, kernel)
		if s.PCSampling != nil {
			s.samplePCs(&kernel, k)
		}
	}
	s.events = append(s.events, call)
	if s.GraphNodes > 0 {
		t.hostTime = t.streamTime // it waits for the graph
	}
}

// run runs a thread's next kernel, on a clock that ticks every 32 ns. It
// returns which kernel that was.
func (s *simulation) run(t *simulatedThread) (tracing.Event, int) {
	k := t.kernel % s.Kernels
	t.kernel++
	if s.Shuffle {
		k = s.random.IntN(s.Kernels)
	}
	start := (t.streamTime + 64 + s.random.Int64N(256)) &^ 31
	t.streamTime = start + 32*(28+int64(k%8)+s.random.Int64N(8))
	return tracing.Event{
		Domain: tracing.Kernel, Operation: tracing.Execute, Name: s.names[k], Flags: tracing.HasDevice,
		Start: workloadStart + start, End: workloadStart + t.streamTime, Process: workloadProcess, Context: 1,
		Grid: [3]uint32{64 << (k % 5), 1, 1}, Block: [3]uint32{128 << (k % 3), 1, 1}, Registers: 16 + 8*uint32(k%7),
	}, k
}
