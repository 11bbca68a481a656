package profiler_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/tracing"
)

// A program that also runs where there is no GPU can tell that from a failure.
func ExampleOpen() {
	p, err := profiler.Open(profiler.Options{})
	if errors.Is(err, profiler.ErrNoBackend) || errors.Is(err, profiler.ErrUnavailable) {
		fmt.Println("running without a profiler:", err)
		return
	} else if err != nil {
		log.Fatal(err)
	}
	devices, err := p.Devices()
	if err != nil {
		log.Fatal(err)
	}
	for _, d := range devices {
		fmt.Println(d.Ordinal, d.Name, d.Architecture)
	}
}

// Counters come with the events of the kernels that were chosen.
func ExampleConfig_counters() {
	rec, err := profiler.Start(profiler.Config{
		Counters: tracing.KernelCounters{Names: []string{tracing.DRAMReadBytes}, Kernel: "gemm", Launches: 10},
		OnBatch: func(b *tracing.Batch) {
			for _, e := range b.Events {
				for _, c := range e.Counters {
					fmt.Println(e.Name, c.Name, c.Value)
				}
			}
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	runModel()
	if _, err := rec.Stop(); err != nil {
		log.Fatal(err)
	}
}

// PC sampling says why the GPU's code waits.
func ExampleConfig_pcSampling() {
	samples := map[string]float64{} // by stall reason
	rec, err := profiler.Start(profiler.Config{
		PCSampling: &tracing.PCSampling{},
		OnBatch: func(b *tracing.Batch) {
			for _, e := range b.Events {
				if e.Domain == tracing.PCSample && e.Operation == tracing.Sampled {
					for _, c := range e.Counters {
						samples[c.Name] += c.Value
					}
				}
			}
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	runModel()
	if _, err := rec.Stop(); err != nil {
		log.Fatal(err)
	}
	fmt.Println(samples)
}
