package main

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/gpuprof/gpuprof/backend/cupti"
)

// catalogue is what one device can count.
type catalogue interface {
	domains() ([]domain, error)
	events(domain uint32) ([]entry, error)
	metrics() ([]entry, error)
}

type domain struct {
	id uint32
	cupti.EventDomainInfo
}

// entry is an event or a metric.
type entry struct {
	id                uint32
	name, short, long string
	category          cupti.EventCategory // of an event
}

// Scripts parse what follows, down to the spaces.

func printDomains(out *bytes.Buffer, c catalogue) error {
	domains, err := c.domains()
	for i, d := range domains {
		fmt.Fprintf(out, "Domain# %d\n", i+1)
		fmt.Fprintf(out, "Id         = %d\n", d.id)
		fmt.Fprintf(out, "Name       = %s\n", d.Name)
		fmt.Fprintf(out, "Profiled instance count = %d\n", d.Instances)
		fmt.Fprintf(out, "Total instance count = %d\n", d.TotalInstances)
		fmt.Fprintf(out, "Event collection method = %v\n", d.CollectionMethod)
	}
	return err
}

// The kinds of entry, as they are printed.
const event, metric = "Event", "Metric"

func printEntries(out *bytes.Buffer, kind string, entries []entry) {
	for i, e := range entries {
		fmt.Fprintf(out, "%s# %d\n", kind, i+1)
		fmt.Fprintf(out, "Id        = %d\n", e.id)
		fmt.Fprintf(out, "Name      = %s\n", e.name)
		fmt.Fprintf(out, "Shortdesc = %s\n", oneLine(e.short))
		fmt.Fprintf(out, "Longdesc  = %s\n", oneLine(e.long))
		if kind == event {
			fmt.Fprintf(out, "Category  = %v\n", e.category)
		}
		fmt.Fprintln(out)
	}
}

var oneLine = strings.NewReplacer("\n", " ", "\r", "").Replace
