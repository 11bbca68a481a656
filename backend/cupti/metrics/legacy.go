package metrics

import (
	"slices"
	"strings"

	"github.com/gpuprof/gpuprof/backend/cupti"
	"github.com/gpuprof/gpuprof/tracing"
)

var legacyUnits = map[cupti.MetricValueKind]string{
	cupti.MetricValueKindPercent:          "percent",
	cupti.MetricValueKindThroughput:       "byte/second",
	cupti.MetricValueKindUtilizationLevel: "level",
}

// legacyCounters lists a device's events, each with its domain as the block, and
// its metrics, which span domains.
func legacyCounters(device cupti.Device) (list []tracing.Counter, err error) {
	domains, err := device.EventDomains()
	if err != nil {
		return nil, err
	}
	for _, domain := range domains {
		block, err := domain.Name()
		if err != nil {
			return nil, err
		}
		events, err := domain.Events()
		if err != nil {
			return nil, err
		}
		for _, event := range events {
			info, err := event.Info()
			if err != nil {
				return nil, err
			}
			list = append(list, tracing.Counter{Name: info.Name, Block: block, Description: info.LongDescription})
		}
	}
	metrics, err := device.Metrics()
	if err != nil {
		return nil, err
	}
	for _, metric := range metrics {
		info, err := metric.Info()
		if err != nil {
			return nil, err
		}
		list = append(list, tracing.Counter{
			Name: info.Name, Unit: legacyUnits[info.ValueKind], Block: "metric", Description: info.LongDescription,
		})
	}
	slices.SortStableFunc(list, func(a, b tracing.Counter) int { return strings.Compare(a.Name, b.Name) })
	return list, nil
}
