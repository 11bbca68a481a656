package cupti_test

import (
	"fmt"
	"log"

	"github.com/gpuprof/gpuprof/backend/cupti"
)

// This computes a metric from made-up counts. It needs CUPTI 12 and the build tag
// cupti, but no GPU, and prints "achieved_occupancy = 0.75".
func ExampleMetricID_ValueFromProperties() {
	const occupancy cupti.MetricID = 2002 // with a GPU, ask Device.MetricByName
	events, err := occupancy.Events()
	if err != nil {
		log.Fatal(err)
	}
	measured := map[string]uint64{"active_warps": 48_000, "active_cycles": 1_000}
	counts := map[cupti.EventID]uint64{}
	for _, event := range events {
		info, err := event.Info()
		if err != nil {
			log.Fatal(err)
		}
		counts[event] = measured[info.Name]
	}
	value, err := occupancy.ValueFromProperties(counts,
		map[cupti.MetricPropertyID]uint64{cupti.MetricPropertyWarpsPerMultiprocessor: 64})
	if err != nil {
		log.Fatal(err)
	}
	info, err := occupancy.Info()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(info.Name, "=", value)
}
