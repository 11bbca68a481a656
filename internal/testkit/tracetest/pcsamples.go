package tracetest

import (
	"math"
	"slices"

	"github.com/gpuprof/gpuprof/internal/stalls"
	"github.com/gpuprof/gpuprof/tracing"
)

// samplePCs adds three sampled instructions of a kernel, fetched as it ends. Every
// fourth kernel has no line information.
func (s *simulation) samplePCs(kernel *tracing.Event, k int) {
	for i, reason := range []string{"long_scoreboard", "wait", "barrier"} {
		e := tracing.Event{
			Domain: tracing.PCSample, Operation: tracing.Sampled, Name: kernel.Name, Flags: tracing.HasDevice,
			Address: 16 * uint64(i+1),
			Start:   kernel.End, End: kernel.End, Process: kernel.Process, Context: kernel.Context,
			Fields: []tracing.Field{
				{Name: stalls.FileField, Text: "/src/kernels/elementwise.cu"},
				{Name: stalls.LineField, Value: int64(10*k + i + 1)},
			},
		}
		if k%4 == 3 {
			e.Fields = []tracing.Field{{Name: stalls.NoLineField, Text: stalls.NoLineTable}}
		}
		if s.PCSampling.Serialize {
			e.Correlation, e.Origin = kernel.Correlation, kernel.Origin
		}
		waiting := float64(int64(64)>>(2*i) + s.random.Int64N(4))
		e.Counters = []tracing.CounterValue{{Name: reason, Value: waiting}, {Name: "selected", Value: 2}}
		s.kernels = append(s.kernels, e)
		e.Operation = tracing.NotIssued
		e.Counters = []tracing.CounterValue{{Name: reason, Value: math.Floor(waiting / 2)}}
		s.kernels = append(s.kernels, e)
	}
}

func (c *checker) checkPCSamples() {
	for i := range c.Events {
		e := &c.Events[i]
		if e.Domain != tracing.PCSample {
			continue
		}
		place := stalls.PlaceOf(e)
		hasLine, hasPart := place.File != "" && place.Line > 0, place.File != "" || place.Line != 0
		switch {
		case e.Operation != tracing.Sampled && e.Operation != tracing.NotIssued:
			c.fault("event %d is a PC sample of an unknown operation: %+v", i, *e)
		case e.Start != e.End:
			c.fault("event %d is a PC sample that lasts: %+v", i, *e)
		case e.Flags&tracing.HasDevice == 0:
			c.fault("event %d is a PC sample of no device: %+v", i, *e)
		case len(e.Counters) == 0 || slices.ContainsFunc(e.Counters, isNoCount):
			c.fault("event %d is a PC sample without whole positive counts: %+v", i, *e)
		case hasLine != hasPart || hasLine == (place.NoLine != ""):
			c.fault("event %d is a PC sample that needs either file and line or no_line: %+v", i, *e)
		}
	}
}

func isNoCount(v tracing.CounterValue) bool {
	return v.Rate || v.Value < 1 || v.Value != math.Trunc(v.Value)
}
