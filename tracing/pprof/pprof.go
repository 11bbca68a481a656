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
// The sample type idle_time has the time for which GPUs had no work, under the stack that kept them
// waiting and a frame for the cause, such as "[idle] the host was busy".
//
// PC samples have their file and line, and the sample types pc_samples, stall_GROUP
// and not_issued. They also divide their kernel's time among its lines.
package pprof

import (
	"io"

	"github.com/gpuprof/gpuprof/internal/stacks"
	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/analysis"
	"github.com/gpuprof/gpuprof/tracing/internal/export"
	"github.com/gpuprof/gpuprof/tracing/internal/idle"
)

// Writer adds up a recording in bounded memory. When that is full it drops a label
// that has too many values, such as a request id, or else gives up ranks, new stacks
// and new names, and a comment in the profile says so. Totals stay exact, as do those of
// every label that is kept. It is not safe for concurrent use.
type Writer struct {
	w      io.Writer
	header tracing.Header
	sum    *stacks.Sum // nil once closed
	// gaps finds the idle time. It is nil if the recording has too many devices for that.
	gaps  *analysis.Builder
	state export.State
	// isOfIdle says that idle_time is the default sample type.
	isOfIdle bool
}

// NewWriter begins a profile. Nothing reaches w before Close.
func NewWriter(w io.Writer, h tracing.Header) (*Writer, error) {
	sum := stacks.New()
	sum.SetHost(h.Host)
	sum.ShowIdle(false)
	gaps := analysis.New(h, analysis.Options{OnIdle: func(p *idle.Part) {
		sum.AddIdle(p.Host.Process, p.Origin, idleFrame(p), p.End-p.Start)
	}})
	return &Writer{w: w, header: h, sum: sum, gaps: gaps, state: export.State{Format: "pprof"}}, nil
}

// NewIdleWriter is NewWriter for a profile whose default sample type is idle_time.
func NewIdleWriter(w io.Writer, h tracing.Header) (*Writer, error) {
	writer, err := NewWriter(w, h)
	if err == nil {
		writer.sum.ShowIdle(true)
		writer.isOfIdle = true
	}
	return writer, err
}

// idleFrames has a frame for each cause.
var idleFrames = func() (frames [idle.Causes]string) {
	for cause := range idle.Causes {
		frames[cause] = "[idle] " + cause.String()
	}
	return frames
}()

func idleFrame(p *idle.Part) string {
	if p.Cause == idle.HostBusy && !p.Sampled && p.Origin != nil {
		return "[idle] the host was busy before this launch"
	}
	return idleFrames[p.Cause]
}

// Write adds a batch. The Writer keeps strings and origins of b, and nothing else.
func (w *Writer) Write(b *tracing.Batch) error {
	if err := w.state.Admit(b); err != nil {
		return err
	}
	w.sum.Add(b)
	if w.gaps != nil && w.gaps.Write(b) != nil {
		w.gaps = nil
	}
	return nil
}

// Close writes the gzipped profile, with the losses and notices of stats. Its
// duration leaves out the times in which no process was recorded. It
// does not close the underlying writer. Further calls write nothing, and return
// the same.
func (w *Writer) Close(stats tracing.Stats) error {
	if w.state.Close() {
		if w.gaps != nil {
			w.gaps.Close(stats)
		} else {
			stats.AddNotice(tracing.NoticeDetailLost, "The trace has too many devices, so idle_time is too low.")
		}
		if w.isOfIdle {
			stats.AddNotice(tracing.NoticeSetup, "Idle time counts only between a GPU's first and last recorded work. "+
				"Work that was launched before the recording may look like idle time.")
		}
		// pprof shows the samples as a share of the duration.
		stats.Duration -= w.state.Pauses(w.header, stats).Length()
		w.state.Err = w.sum.Encode(w.w, w.header, stats)
		w.sum, w.gaps = nil, nil
	}
	return w.state.Err
}
