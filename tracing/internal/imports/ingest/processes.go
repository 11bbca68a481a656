package ingest

import (
	"cmp"
	"math"

	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/quota"
)

// Process is a process and what is known of its devices, by Record.Device.
type Process struct {
	tracing.Process
	Devices map[uint64]tracing.Device
	// Model describes the devices that are not in Devices.
	Model tracing.Device
	// Key is the same in all the files that have a Part of it, and in no others. It is
	// empty where the format has none.
	Key string

	// spare says that ID is a spare one, even where the file has no id for PID to keep.
	spare bool
}

// ReserveProcess counts one more process against the limits, and reports whether it is within them.
func (t *Trace) ReserveProcess() bool {
	const processBytes = 256
	t.reservedProcesses++
	t.err = cmp.Or(t.err, quota.Check(t.reservedProcesses, 0))
	return t.err == nil && t.Reserve(processBytes)
}

// systemID is the operating system's id, or zero if that is unknown.
func (p *Process) systemID() uint32 {
	if p.spare {
		return p.PID
	}
	return p.ID
}

// SeparateProcesses gives a spare ID to each process whose own an earlier one has.
func (t *Trace) SeparateProcesses() {
	taken, spare := map[uint32]bool{}, uint32(math.MaxInt32)
	for i := range t.Processes {
		p := &t.Processes[i]
		if taken[p.ID] {
			p.PID, p.spare = cmp.Or(p.PID, p.ID), true
		}
		for ; taken[p.ID]; spare-- {
			p.ID = spare
		}
		taken[p.ID] = true
	}
}
