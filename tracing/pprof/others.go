package pprof

import (
	"errors"
	"io"

	"github.com/gpuprof/gpuprof/internal/batches"
	"github.com/gpuprof/gpuprof/internal/heap"
	"github.com/gpuprof/gpuprof/internal/stacks"
	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/allocators"
	"github.com/gpuprof/gpuprof/tracing/internal/coverage"
	"github.com/gpuprof/gpuprof/tracing/internal/quota"
)

// WriteHeap reads a recording to its end, and writes what it allocated, and what of that was still in use,
// as a profile with the sample types of Go's heap profile. The recording needs the domain memory.
//
// The memory of a process that has exited is not in use. But if all have exited, the profile has what the
// last ones held as they did, so that it shows a program's leaks.
func WriteHeap(w io.Writer, recording tracing.Reader) error {
	h := recording.Header()
	if selected, partly := heap.Selected(h.Filter); partly || !selected && h.Filter != "" {
		return errors.New("pprof: the trace lacks allocations or frees: record it with memory in the filter")
	}
	blocks := stacks.NewHeap()
	blocks.SetHost(h.Host)
	var released int64
	processes := allocators.Set{
		OnRelease: func(exit tracing.ProcessExit) { released += blocks.FreeProcess(exit.Process, exit.Time) },
	}
	var intervals coverage.Set
	err := batches.Each(recording, func(b *tracing.Batch) error {
		for _, in := range b.Intervals {
			intervals.Add(in)
		}
		for i := range b.Events {
			if e := &b.Events[i]; heap.IsChange(e) {
				processes.Add(e)
			}
		}
		blocks.Add(b)
		for _, exit := range b.Exits {
			processes.Exit(exit)
		}
		return quota.Check(processes.Len(), 0)
	})
	if err != nil {
		return err
	}
	processes.Close()
	stats := recording.Stats()
	if processes.Paused(&intervals, coverage.Always.End) {
		stats.AddNotice(tracing.NoticeNotRecorded, "A block that was freed while its process was not being "+
			"recorded counts as in use.")
	}
	if text := processes.Notice(released); text != "" {
		stats.AddNotice(tracing.NoticeOther, text)
	}
	return blocks.Snapshot().Encode(w, h, stats)
}

// WriteBlock reads a recording to its end, and writes the time that its threads waited for a GPU, as a
// profile with the sample types of Go's block profile. It has the waits that the recording's filter selected.
func WriteBlock(w io.Writer, recording tracing.Reader) error {
	h, waits := recording.Header(), stacks.NewWaits()
	waits.SetHost(h.Host)
	err := batches.Each(recording, func(b *tracing.Batch) error {
		waits.Add(b)
		return nil
	})
	if err != nil {
		return err
	}
	stats := recording.Stats()
	if h.Filter != "" {
		stats.AddNotice(tracing.NoticeSetup, "Only the waits that the filter selected are here: "+h.Filter+".")
	}
	return waits.Encode(w, h, stats)
}
