package main

import (
	"maps"
	"slices"

	"github.com/gpuprof/gpuprof/backend/cupti"
	"github.com/gpuprof/gpuprof/backend/cupti/metrics"
)

// modernCatalogue presents hardware units as domains, counters as events, and ratios
// and throughputs as metrics. CUPTI numbers none of them, so an id is a place in the
// order of names, from 1.
type modernCatalogue struct {
	units    []string
	counters map[string][]entry // by unit
	derived  []entry
}

func newModernCatalogue(device int) (catalogue, error) {
	all, err := metrics.Base(device)
	if err != nil {
		return nil, err
	}
	c := modernCatalogue{counters: map[string][]entry{}}
	for i, m := range all {
		e := entry{uint32(i + 1), m.Name, m.Description, m.Description, categoryOf(m.Block)}
		if m.Type == "counter" {
			c.counters[m.Block] = append(c.counters[m.Block], e)
		} else {
			c.derived = append(c.derived, e)
		}
	}
	c.units = slices.Sorted(maps.Keys(c.counters))
	return c, nil
}

// categoryOf gives the nearest of the old categories to a unit's counters.
func categoryOf(unit string) cupti.EventCategory {
	switch unit {
	case "sm", "smsp", "tpc":
		return cupti.EventCategoryInstruction
	case "dram", "dramc", "fbpa", "fbp":
		return cupti.EventCategoryMemory
	case "l1tex", "lts", "ltc", "lrc", "gcc", "icc", "idc":
		return cupti.EventCategoryCache
	}
	return cupti.EventCategorySystem
}

// A unit counts as one instance, because CUPTI combines its real ones into one value.
func (c modernCatalogue) domains() ([]domain, error) {
	domains := make([]domain, len(c.units))
	for i, unit := range c.units {
		domains[i] = domain{
			uint32(i + 1), cupti.EventDomainInfo{
				Name: unit, Instances: 1, TotalInstances: 1, CollectionMethod: cupti.EventCollectionMethodPM,
			},
		}
	}
	return domains, nil
}

func (c modernCatalogue) events(domain uint32) ([]entry, error) {
	return c.counters[c.units[domain-1]], nil
}

func (c modernCatalogue) metrics() ([]entry, error) { return c.derived, nil }
