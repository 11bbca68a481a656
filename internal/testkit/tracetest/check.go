package tracetest

import (
	"fmt"

	"github.com/gpuprof/gpuprof/tracing"
)

// maxReported keeps a fault that a million events share from flooding the log.
const maxReported = 10

// Check sets the trace's Stats, and fails t unless all this holds:
//
//   - Every event has a domain, and End >= Start > 0.
//   - Each process and device is described once, no later than its first use.
//   - The watermark never decreases, and Lost.Late counts the events that
//     start before an earlier batch's.
//   - The counts of dropped and late events never decrease.
//   - Stats counts the events there are, in all and by domain.
//   - No two Launch calls of a process share a Correlation, and no kernel,
//     copy or memset starts before its Launch call does.
//   - An event's counters have distinct names and finite values, and a name is
//     a Rate in all events or in none.
//   - Only kernels are Distorted, and every Sample has a device.
//   - A PCSample is an instant on a device, with whole positive counts, and with
//     either a file and a line or the reason why it has none.
func (tr *Trace) Check(t T, stats tracing.Stats) {
	t.Helper()
	tr.Stats = stats
	c := checker{Trace: tr}
	c.checkDescriptions()
	c.checkWatermarks()
	c.checkCounts()
	c.checkEvents()
	c.checkCounters()
	c.checkPCSamples()
	for _, fault := range c.faults {
		t.Errorf("invalid trace: %s", fault)
	}
	if c.unreported > 0 {
		t.Errorf("invalid trace: %d more faults", c.unreported)
	}
}

type checker struct {
	*Trace
	faults     []string
	unreported int
}

func (c *checker) fault(format string, args ...any) {
	if len(c.faults) == maxReported {
		c.unreported++
		return
	}
	c.faults = append(c.faults, fmt.Sprintf(format, args...))
}

func (c *checker) checkDescriptions() {
	processes, devices := map[uint32]bool{}, map[[2]uint32]bool{}
	var last batchEnd
	for _, b := range c.batches {
		for _, p := range c.Processes[last.processes:b.processes] {
			if processes[p.ID] {
				c.fault("process %d is described twice", p.ID)
			}
			processes[p.ID] = true
		}
		for _, d := range c.Devices[last.devices:b.devices] {
			key := [2]uint32{d.Process, d.Ordinal}
			if devices[key] {
				c.fault("device %d of process %d is described twice", d.Ordinal, d.Process)
			}
			if !processes[d.Process] {
				c.fault("device %d belongs to process %d, which is not yet described", d.Ordinal, d.Process)
			}
			devices[key] = true
		}
		for i := last.events; i < b.events; i++ {
			e := &c.Events[i]
			if !processes[e.Process] {
				c.fault("the process of event %d is not yet described: %+v", i, *e)
			}
			if e.Flags&tracing.HasDevice != 0 && !devices[[2]uint32{e.Process, e.Device}] {
				c.fault("the device of event %d is not yet described: %+v", i, *e)
			}
		}
		last = b
	}
}

func (c *checker) checkWatermarks() {
	var last batchEnd
	var late uint64
	for i, b := range c.batches {
		if b.watermark < last.watermark {
			c.fault("batch %d takes the watermark back from %d to %d", i, last.watermark, b.watermark)
		}
		if b.lost.Dropped < last.lost.Dropped || b.lost.Late < last.lost.Late {
			c.fault("batch %d takes the losses back from %+v to %+v", i, last.lost, b.lost)
		}
		for j := last.events; j < b.events; j++ {
			if c.Events[j].Start < last.watermark {
				late++
			}
		}
		last = b
	}
	lost := c.Stats.Lost
	// A cut can fall between the chunks of a batch, whose count covers them all.
	if late > lost.Late || late < lost.Late && c.Incomplete == nil {
		c.fault("%d events start before the watermark, and Lost.Late is %d", late, lost.Late)
	}
	if lost.Dropped < last.lost.Dropped {
		c.fault("Stats takes the losses back from %+v to %+v", last.lost, lost)
	}
}

func (c *checker) checkCounts() {
	if c.Stats.Events != uint64(len(c.Events)) {
		c.fault("there are %d events, and Stats counts %d", len(c.Events), c.Stats.Events)
	}
	counts := map[tracing.Domain]uint64{}
	var dropped, untimed uint64
	for domain, share := range c.Stats.Domains {
		counts[domain] = 0
		dropped, untimed = dropped+share.Dropped, untimed+share.Untimed
	}
	for i := range c.Events {
		counts[c.Events[i].Domain]++
	}
	for domain, n := range counts {
		if counted := c.Stats.Domains[domain].Events; n != counted {
			c.fault("domain %s has %d events, and Stats counts %d", domain, n, counted)
		}
	}
	if dropped > c.Stats.Lost.Dropped || untimed > c.Stats.Lost.Untimed {
		c.fault("the domains have %d dropped and %d untimed, more than the whole recording's %+v",
			dropped, untimed, c.Stats.Lost)
	}
}

func (c *checker) checkEvents() {
	type call struct {
		process     uint32
		correlation uint64
	}
	launches := map[call]int64{}
	for i := range c.Events {
		e := &c.Events[i]
		if e.Domain == "" {
			c.fault("event %d has no domain: %+v", i, *e)
		}
		if e.Start <= 0 || e.End < e.Start {
			c.fault("event %d runs from %d to %d: %+v", i, e.Start, e.End, *e)
		}
		if e.Flags&tracing.Launch != 0 && e.Correlation != 0 {
			if _, seen := launches[call{e.Process, e.Correlation}]; seen {
				c.fault("event %d is a second launch with its correlation: %+v", i, *e)
			}
			launches[call{e.Process, e.Correlation}] = e.Start
		}
	}
	for i := range c.Events {
		e := &c.Events[i]
		if e.Domain != tracing.Kernel && e.Domain != tracing.Copy && e.Domain != tracing.Memset {
			continue
		}
		if launched, ok := launches[call{e.Process, e.Correlation}]; ok && e.Start < launched {
			c.fault("event %d starts %d ns before its launch: %+v", i, launched-e.Start, *e)
		}
	}
}
