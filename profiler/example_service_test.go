package profiler_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"runtime/pprof"

	"github.com/gpuprof/gpuprof/profiler"
)

// Compare two such profiles with go tool pprof -base to find a leak.
func ExampleProfiler_WriteHeapProfile() {
	p, err := profiler.Open(profiler.Options{Heap: true})
	if err != nil {
		log.Fatal(err)
	}
	runModel()
	if err := p.WriteHeapProfile(os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func ExampleProfiler_StartBlockProfile() {
	p, err := profiler.Open(profiler.Options{Block: true})
	if err != nil {
		log.Fatal(err)
	}
	block, err := p.StartBlockProfile()
	if err != nil {
		log.Fatal(err)
	}
	runModel()
	if _, err := block.Stop(); err != nil {
		log.Fatal(err)
	}
	if _, err := block.WriteTo(os.Stdout); err != nil {
		log.Fatal(err)
	}
}

// The first tenant gets a tenth of the batch's work, although its request is the one that runs it.
func ExampleDoBatch() {
	first := pprof.WithLabels(context.Background(), pprof.Labels("tenant", "small"))
	second := pprof.WithLabels(context.Background(), pprof.Labels("tenant", "large"))
	requests := []profiler.Request{{Context: first, Weight: 10}, {Context: second, Weight: 90}}
	profiler.DoBatch(first, requests, func(ctx context.Context) {
		runModel()
		_, inherited := pprof.Label(ctx, "tenant")
		fmt.Println("has the first request's tenant:", inherited)
	})
	// Output: has the first request's tenant: false
}
