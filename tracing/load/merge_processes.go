package load

import (
	"cmp"
	"slices"

	"github.com/gpuprof/gpuprof/tracing"
)

// firstSpareID is above any that Linux gives a process, and within Perfetto's int32.
const firstSpareID = 10_000_001

// identity is all that a trace tells about which process one is. Different processes can have the
// same.
type identity struct {
	host      string
	pid, rank uint32
	hasRank   bool
}

// inputProcess is a process as one input has it.
type inputProcess struct {
	identity
	// id is its merged ID.
	id uint32
	// hasIntervals says that the merge has given it an interval.
	hasIntervals bool
}

// windows is a process that several of another tool's files may hold, one after another.
type windows struct {
	id     uint32
	name   string
	inputs []*mergeInput
}

func (in *mergeInput) identityOf(process uint32) identity {
	if p := in.processes[process]; p != nil {
		return p.identity
	}
	return identity{host: in.header.Host, pid: process}
}

// describe adds to the merged batch those processes and devices of b that are new.
func (m *merger) describe(in *mergeInput, b *tracing.Batch) {
	for _, p := range b.Processes {
		m.process(in, p)
	}
	for _, d := range b.Devices {
		d.Process = m.process(in, tracing.Process{ID: d.Process}).id
		if key := [2]uint32{d.Process, d.Ordinal}; !m.devices[key] {
			m.devices[key] = true
			m.batch.Devices = append(m.batch.Devices, d)
		}
	}
}

// process returns the merge's entry for p, and describes p if it is new.
func (m *merger) process(in *mergeInput, p tracing.Process) *inputProcess {
	if known := in.processes[p.ID]; known != nil {
		return known
	}
	who := identity{cmp.Or(p.Host, in.header.Host), cmp.Or(p.PID, p.ID), p.Rank, p.HasRank}
	entry := &inputProcess{identity: who}
	in.processes[p.ID] = entry
	in.order = append(in.order, entry)
	if first := m.firstWith[who]; first == nil {
		m.firstWith[who] = in
	} else if first != in {
		first.sharesProcess, in.sharesProcess = true, true
	}

	// PyTorch writes a file for each window of a schedule. Only gpuprof's own traces have a filter.
	mayRecur := in.header.Filter == "" && (who.hasRank || who.host != "" && !in.header.Wall.IsZero())
	if mayRecur {
		for _, w := range m.windows[who] {
			if w.name == p.Name && !slices.ContainsFunc(w.inputs, in.overlaps) {
				entry.id = w.id
				w.inputs = append(w.inputs, in)
				return entry
			}
		}
	}
	entry.id = m.describeProcess(in, p)
	if mayRecur && !slices.ContainsFunc(m.windows[who], func(w *windows) bool { return w.inputs[0] == in }) {
		m.windows[who] = append(m.windows[who], &windows{entry.id, p.Name, []*mergeInput{in}})
	}
	return entry
}

// overlaps reports whether two inputs are known to have been recorded at the same time,
// which one process cannot be.
func (in *mergeInput) overlaps(other *mergeInput) bool {
	ours, theirs := in.start(), other.start()
	return ours == theirs || ours < theirs+int64(other.duration) && theirs < ours+int64(in.duration)
}

// describeProcess adds a process to the merged batch, and returns the ID that it has there.
func (m *merger) describeProcess(in *mergeInput, p tracing.Process) uint32 {
	id := p.ID
	for m.taken[id] {
		m.lastID++
		id = m.lastID
	}
	m.taken[id] = true
	if id != p.ID {
		p.ID, p.PID = id, cmp.Or(p.PID, p.ID)
	}
	if p.Host == "" && in.header.Host != m.header.Host {
		p.Host = in.header.Host
	}
	m.batch.Processes = append(m.batch.Processes, p)
	return id
}
