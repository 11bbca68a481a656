//go:build cupti && linux && cgo

package cudatest

import (
	"bytes"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/tracefile"
)

type counts = map[string]int

// trace is what a file holds.
type trace struct {
	tracing.Stats
	processes []tracing.Process
	devices   []tracing.Device
	exits     []tracing.ProcessExit
	events    []tracing.Event
	// finished says that the file has its end mark.
	finished bool
}

func readTrace(path string) (trace, error) {
	var tr trace
	data, err := os.ReadFile(path)
	if err != nil {
		return tr, err
	}
	reader, err := tracefile.NewReader(bytes.NewReader(data))
	if err != nil {
		return tr, err
	}
	for {
		batch, err := reader.Next()
		if err != nil {
			tr.Stats, tr.finished = reader.Stats(), errors.Is(err, io.EOF)
			if tr.finished || errors.Is(err, tracefile.ErrIncomplete) {
				err = nil
			}
			return tr, err
		}
		tr.processes = append(tr.processes, batch.Processes...)
		tr.devices = append(tr.devices, batch.Devices...)
		tr.exits = append(tr.exits, batch.Exits...)
		for _, event := range batch.Events {
			event.Fields = slices.Clone(event.Fields)
			tr.events = append(tr.events, event)
		}
	}
}

// trace requires that the process's trace opens.
func (p *process) trace() trace {
	p.t.Helper()
	tr, err := readTrace(p.tracePath())
	require.NoError(p.t, err)
	return tr
}

// completeTrace also checks that the file and the summary say that nothing is lost.
func (p *process) completeTrace() trace {
	p.t.Helper()
	tr := p.trace()
	assert.True(p.t, tr.finished && tr.Lost.Complete(), "the trace is incomplete: %+v", tr.Stats)
	assert.Contains(p.t, p.stderr(), "complete, nothing lost")
	return tr
}

// incompleteTrace checks that the file is whole, and that it and the summary
// admit to a loss.
func (p *process) incompleteTrace() trace {
	p.t.Helper()
	tr := p.trace()
	assert.True(p.t, tr.finished, "the trace has no end mark")
	assert.False(p.t, tr.Lost.Complete(), "the trace claims to be complete: %+v", tr.Stats)
	assert.NotContains(p.t, p.stderr(), "nothing lost")
	return tr
}

// awaitTrace waits for something to reach the file while it is being written.
func (p *process) awaitTrace(what string, done func(trace) bool) {
	p.t.Helper()
	p.await(what, func() bool {
		tr, err := readTrace(p.tracePath())
		return err == nil && done(tr)
	})
}

func (tr trace) where(chosen func(tracing.Event) bool) trace {
	all := tr.events
	tr.events = nil
	for _, event := range all {
		if chosen(event) {
			tr.events = append(tr.events, event)
		}
	}
	return tr
}

func (tr trace) in(domain tracing.Domain) trace {
	return tr.where(func(e tracing.Event) bool { return e.Domain == domain })
}

func (tr trace) launches() trace {
	return tr.where(func(e tracing.Event) bool { return e.Flags&tracing.Launch != 0 })
}

func (tr trace) named(part string) trace {
	return tr.where(func(e tracing.Event) bool { return strings.Contains(e.Name, part) })
}

func (tr trace) countBy(key func(tracing.Event) string) counts {
	n := counts{}
	for _, event := range tr.events {
		n[key(event)]++
	}
	return n
}

func byName(e tracing.Event) string { return e.Name }

func byRegions(e tracing.Event) string {
	if e.Origin == nil {
		return ""
	}
	return strings.Join(e.Origin.Regions, "/")
}

func (tr trace) kernels() counts { return tr.in(tracing.Kernel).countBy(byName) }

// kernelsByProcess also checks that the trace describes each process and its GPU.
func (tr trace) kernelsByProcess(t testing.TB) map[uint32]int {
	t.Helper()
	n := map[uint32]int{}
	for _, event := range tr.in(tracing.Kernel).events {
		n[event.Process]++
	}
	var described, withDevice []uint32
	for _, process := range tr.processes {
		described = append(described, process.ID)
	}
	for _, device := range tr.devices {
		withDevice = append(withDevice, device.Process)
	}
	for id := range n {
		assert.Contains(t, described, id, "a process is not described")
		assert.Contains(t, withDevice, id, "a process has no device")
	}
	return n
}

// span is from the earliest start to the latest end.
func (tr trace) span(t testing.TB) (first, last int64) {
	t.Helper()
	require.NotEmpty(t, tr.events)
	first = tr.events[0].Start
	for _, event := range tr.events {
		first, last = min(first, event.Start), max(last, event.End)
	}
	return first, last
}
