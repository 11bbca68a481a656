// Package pprof writes a recording as a profile for go tool pprof, Parca or
// Pyroscope: the GPU's time by the code that launched the work.
//
// From the root, a sample has the frames and the regions of the launching
// call; for work replayed from a graph, those of the code that captured it; and
// the kernel, the copy's direction or "memset". Labels become tags. The default
// sample type is kernel_time. If records were lost, a frame at the root says so,
// and the sample type lost counts them. Each of the kernels' counters that is no
// rate, up to 32, is a sample type too.
//
// Work whose code is unknown stands under a frame such as "[no origin] thread
// pt_data_pin, id 4250".
//
// The work of a process with a host or a rank of its own has the tags host and rank.
//
// PC samples have their file and line, and the sample types pc_samples, stall_GROUP
// and not_issued. They also divide their kernel's time among its lines.
package pprof

import (
	"io"

	"github.com/gpuprof/gpuprof/internal/stacks"
	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/export"
)

// Writer adds up a recording in bounded memory. When that is full it drops a label
// that has too many values, such as a request id, or else gives up ranks, new stacks
// and new names, and a comment in the profile says so. Totals stay exact, as do those of
// every label that is kept. It is not safe for concurrent use.
type Writer struct {
	w      io.Writer
	header tracing.Header
	sum    *stacks.Sum // nil once closed
	state  export.State
}

// NewWriter begins a profile. Nothing reaches w before Close.
func NewWriter(w io.Writer, h tracing.Header) (*Writer, error) {
	sum := stacks.New()
	sum.SetHost(h.Host)
	return &Writer{w: w, header: h, sum: sum, state: export.State{Format: "pprof"}}, nil
}

// Write adds a batch. The Writer keeps strings and origins of b, and nothing else.
func (w *Writer) Write(b *tracing.Batch) error {
	if err := w.state.Admit(b); err != nil {
		return err
	}
	w.sum.Add(b)
	return nil
}

// Close writes the gzipped profile, with the losses and notices of stats. Its
// duration leaves out the times in which no process was recorded. It
// does not close the underlying writer. Further calls write nothing, and return
// the same.
func (w *Writer) Close(stats tracing.Stats) error {
	if w.state.Close() {
		// pprof shows the samples as a share of the duration.
		stats.Duration -= w.state.Pauses(w.header, stats).Length()
		w.state.Err = w.sum.Encode(w.w, w.header, stats)
		w.sum = nil
	}
	return w.state.Err
}
