// Package quota holds a recording to package tracing's limits on processes, devices and intervals.
package quota

import (
	"fmt"

	"github.com/gpuprof/gpuprof/tracing"
)

const remedy = "report or export fewer processes at a time"

// Counter counts what one recording holds. The zero Counter is ready.
type Counter struct {
	processes, devices, intervals, bytes int
}

// Add counts what a batch describes, and returns an error once a limit is exceeded.
func (c *Counter) Add(b *tracing.Batch) error {
	c.processes += len(b.Processes)
	c.devices += len(b.Devices)
	c.intervals += len(b.Intervals)
	for _, p := range b.Processes {
		c.bytes += len(p.Name) + len(p.Vendor) + len(p.Version) + len(p.Host)
	}
	for _, d := range b.Devices {
		c.bytes += len(d.Vendor) + len(d.Name) + len(d.UUID) + len(d.PCIAddress) + len(d.Architecture)
	}
	if c.bytes > tracing.MaxDescriptionBytes {
		return fmt.Errorf("the names of its processes and devices take more than the limit of %d MiB: %s",
			tracing.MaxDescriptionBytes>>20, remedy)
	}
	if c.intervals > tracing.MaxIntervals {
		return exceeded("recorded intervals", tracing.MaxIntervals)
	}
	return Check(c.processes, c.devices)
}

// Check returns an error if so many processes or devices exceed their limit. It serves
// those who keep something for each one that an event names, described or not.
func Check(processes, devices int) error {
	switch {
	case processes > tracing.MaxProcesses:
		return exceeded("processes", tracing.MaxProcesses)
	case devices > tracing.MaxDevices:
		return exceeded("devices", tracing.MaxDevices)
	}
	return nil
}

// CheckWorking returns an error if so many devices with events are too many for a report.
func CheckWorking(devices int) error {
	if devices > tracing.MaxWorkingDevices {
		return exceeded("devices with events", tracing.MaxWorkingDevices)
	}
	return nil
}

func exceeded(what string, limit int) error {
	return fmt.Errorf("it has more %s than the limit of %d: %s", what, limit, remedy)
}
