package analysis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gpuprof/gpuprof/tracing"
)

const unknownDevice = "unknown device"

// process is one process of a recording.
type process struct {
	tracing.Process
	row *Row
	// host has its calls and ranges, and waits its waits, until they are flushed.
	host  []interval
	waits waits
	// starts has the beginnings of its latest recorded intervals.
	starts []intervalStart
	// number counts it among its duplicates, from 1. It is zero until the process has been named.
	number int
	// worked says that it used a GPU, and tracedCalls that the recording has calls of
	// it other than launches.
	worked, tracedCalls bool
}

// gpu is one GPU, whichever process or recording it appears in.
type gpu struct {
	key gpuKey
	// rowKey is key as text, once it has a row.
	rowKey          string
	model, location string
	// name is made of the rest.
	name string
	Place
	worked, approximate bool
	busy, span          time.Duration
	// recorded is the time in which its work would have been seen. That leaves out
	// queued, in which it ran work from before the recording.
	recorded, queued time.Duration
}

// gpuKey identifies a GPU: by its UUID, or else by its host and PCI address, or else by its process.
type gpuKey struct {
	uuid, host, address string
	ordinal             ordinal
}

// maxRanks is how many of the ranks that share a GPU are listed.
const maxRanks = 1 << 10

// ordinal is a device as a process numbers it.
type ordinal struct {
	process, device uint32
	known           bool
}

// device is a GPU as one process of a recording sees it.
type device struct {
	ordinal ordinal
	process *process
	gpu     *gpu
	lane    *lane
	row     *Row
}

func (r *Recording) processOf(id uint32) *process {
	if r.lastProcess == nil || r.lastProcess.ID != id {
		r.lastProcess = r.processes[id]
		if r.lastProcess == nil {
			r.lastProcess = &process{Process: tracing.Process{ID: id, PID: id, Host: r.header.Host}}
			r.lastProcess.starts = []intervalStart{{start: r.header.Start}}
			r.processes[id] = r.lastProcess
			r.sweep.processes = append(r.sweep.processes, r.lastProcess)
		}
	}
	return r.lastProcess
}

func (r *Recording) describeProcess(p tracing.Process) {
	p.PID, p.Host = cmp.Or(p.PID, p.ID), cmp.Or(p.Host, r.header.Host)
	r.processOf(p.ID).Process = p
	r.sum.addVendor(p.Vendor)
}

func (r *Recording) rowOf(p *process) *Row {
	if p.row == nil {
		place := Place{Host: p.Host, PID: p.PID}
		if p.HasRank {
			place.Ranks = []uint32{p.Rank}
		}
		p.row = r.sum.byProcess.named(place.label(cmp.Or(p.Name, "process"), r.pidOf(p)))
		p.row.Place = place
	}
	return p.row
}

func (r *Recording) pidOf(p *process) string {
	return fmt.Sprintf("pid %d%s", p.PID, r.duplicateSuffix(p))
}

func (p Place) label(name, location string) string {
	if p.Host != "" {
		location += " on " + p.Host
	}
	if len(p.Ranks) == 1 {
		location += fmt.Sprintf(", rank %d", p.Ranks[0])
	} else if len(p.Ranks) > 1 {
		location += ", ranks " + p.RankList()
	}
	return name + " (" + location + ")"
}

// RankList returns the Ranks with spaces between them.
func (p Place) RankList() string { return strings.Trim(fmt.Sprint(p.Ranks), "[]") }

func (r *Recording) deviceOf(e *tracing.Event) *device {
	key := ordinal{process: e.Process}
	if e.Flags&tracing.HasDevice != 0 {
		key.device, key.known = e.Device, true
	}
	if r.lastDevice == nil || r.lastDevice.ordinal != key {
		r.lastDevice = r.devices[key]
		if r.lastDevice == nil {
			p := r.processOf(e.Process)
			r.lastDevice = &device{ordinal: key, process: p, gpu: r.gpuOf(p, key)}
			r.devices[key] = r.lastDevice
		}
	}
	return r.lastDevice
}

// gpuOf returns the GPU that a process knows by an ordinal. Only a UUID, or a host and a
// PCI address, can show that two processes share one.
func (r *Recording) gpuOf(p *process, o ordinal) *gpu {
	d := r.described[o]
	if isPlaceholder(d.UUID) {
		d.UUID = ""
	}
	key := gpuKey{ordinal: o}
	if d.UUID != "" {
		key = gpuKey{uuid: d.UUID}
	} else if d.PCIAddress != "" && p.Host != "" {
		key = gpuKey{host: p.Host, address: d.PCIAddress}
	}
	g := r.sum.gpus[key]
	if g == nil {
		g = r.newGPU(p, o, d)
		g.key, r.sum.gpus[key] = key, g
	}
	i, found := slices.BinarySearch(g.Ranks, p.Rank)
	if o.known && p.HasRank && !found && len(g.Ranks) < maxRanks {
		g.Ranks = slices.Insert(slices.Clone(g.Ranks), i, p.Rank) // reports share the old one
		g.name = g.label(g.model, g.location)
	}
	return g
}

// isPlaceholder is true of what tools print for a GPU that has no UUID, such as "GPU-XX" or zeros.
func isPlaceholder(uuid string) bool {
	return strings.Trim(strings.TrimPrefix(uuid, "GPU-"), "X0-") == ""
}

func (r *Recording) newGPU(p *process, o ordinal, d tracing.Device) *gpu {
	if !o.known {
		r.unknownDevices++
		if r.unknownDevices == 1 {
			return &gpu{name: unknownDevice}
		}
		return &gpu{name: fmt.Sprintf("%s #%d", unknownDevice, r.unknownDevices)}
	}
	g := &gpu{Place: Place{UUID: d.UUID, Host: p.Host}, model: cmp.Or(d.Name, "GPU")}
	switch {
	case d.UUID != "", d.PCIAddress != "" && p.Host != "":
		g.location = cmp.Or(d.PCIAddress, d.UUID)
	case d.PCIAddress != "":
		g.location = d.PCIAddress + " of " + r.pidOf(p)
	default:
		g.location = fmt.Sprintf("device %d of %s", o.device, r.pidOf(p))
	}
	g.name = g.label(g.model, g.location)
	return g
}

func (g *gpu) rowIn(rows *rowSet) *Row {
	if g.rowKey == "" {
		g.rowKey = fmt.Sprintf("%q %q %q %v", g.key.uuid, g.key.host, g.key.address, g.key.ordinal)
	}
	row := rows.keyed(g.rowKey, g.name)
	row.Name, row.Place = g.name, g.Place
	return row
}

// devices returns the GPUs that did work, by host, rank and name.
func (b *Builder) devices() []Device {
	devices := []Device{}
	for _, g := range b.gpus {
		if g.worked {
			recorded := max(g.recorded, g.span)
			devices = append(devices, Device{
				Name: g.name, Place: g.Place, Busy: g.busy, Span: g.span, Approximate: g.approximate,
				Recorded: recorded, Queued: g.queued, Share: Ratio(g.busy, g.span), TraceShare: Ratio(g.busy, recorded),
			})
		}
	}
	slices.SortFunc(devices, func(a, b Device) int {
		return cmp.Or(strings.Compare(a.Host, b.Host), slices.Compare(a.Ranks, b.Ranks),
			strings.Compare(a.Name, b.Name), strings.Compare(a.UUID, b.UUID))
	})
	return devices
}
