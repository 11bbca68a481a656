package metrics

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gpuprof/gpuprof/backend/cupti"
	"github.com/gpuprof/gpuprof/internal/counters"
	"github.com/gpuprof/gpuprof/tracing"
)

// metricFamily is a type of base metric. A base metric is collected only with a
// suffix, and suffix is the one that it gets by default.
type metricFamily struct {
	id           cupti.MetricType
	name, suffix string
}

var metricFamilies = []metricFamily{
	{cupti.MetricTypeCounter, "counter", ".sum"},
	{cupti.MetricTypeRatio, "ratio", ".ratio"},
	{cupti.MetricTypeThroughput, "throughput", ".avg.pct_of_peak_sustained_elapsed"},
}

// describeBase describes a base metric under its default name. A ratio of like
// things is a percentage.
func (c hostChip) describeBase(base string, f metricFamily) (counter tracing.Counter, err error) {
	counter.Name = base + f.suffix
	counter.Unit, counter.Block, counter.Description, err = c.properties(counter.Name)
	if f.id == cupti.MetricTypeRatio && (counter.Unit == "" || counter.Unit == "percent") {
		counter.Name, counter.Unit = base+".pct", "percent"
	}
	return counter, err
}

// metrics describes every base metric, in order of name: by its default name, or
// by its own if bare.
func (c hostChip) metrics(bare bool) (list []Metric, err error) {
	for _, f := range metricFamilies {
		bases, err := c.baseMetrics(f.id)
		if err != nil {
			return nil, err
		}
		for _, base := range bases {
			counter, err := c.describeBase(base, f)
			if err != nil {
				return nil, err
			}
			if bare {
				counter.Name = base
			}
			list = append(list, Metric{Counter: counter, Type: f.name})
		}
	}
	slices.SortFunc(list, func(a, b Metric) int { return strings.Compare(a.Name, b.Name) })
	return list, nil
}

func (c hostChip) lookup(name string) (native string, rate, ok bool) {
	if strings.ContainsRune(name, 0) {
		return "", false, false
	}
	for _, f := range metricFamilies {
		if c.isMetric(name, f.id) {
			return name, !strings.HasSuffix(name, ".sum"), true
		}
	}
	for _, f := range metricFamilies {
		if c.isMetric(name+f.suffix, f.id) {
			counter, err := c.describeBase(name, f)
			*c.lookupErr = cmp.Or(*c.lookupErr, err)
			return counter.Name, f.id != cupti.MetricTypeCounter, err == nil
		}
	}
	return "", false, false
}

// vocabulary is the chip in the terms that the backends share.
func (c hostChip) vocabulary() counters.Chip {
	chip := counters.Chip{Name: c.name, Lookup: c.lookup}
	if c.kind == cupti.ProfilerTypePMSampling {
		chip.Name += "'s sampler"
	}
	chip.Portable = portableFormulas(c.kind == cupti.ProfilerTypePMSampling, func(name string) bool {
		_, _, ok := c.lookup(name)
		return ok
	})
	chip.Known = func() (names []string) {
		for _, f := range metricFamilies {
			bases, _ := c.baseMetrics(f.id) // a failure only costs the suggestions
			names = append(names, bases...)
		}
		return names
	}
	return chip
}
