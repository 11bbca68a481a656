package profiler_test

import (
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/tracing"
)

func runModel() {}

func Example() {
	file, err := os.Create("run.gpuprof")
	if err != nil {
		log.Fatal(err)
	}
	rec, err := profiler.Start(profiler.Config{Output: file})
	if err != nil {
		log.Fatal(err)
	}

	runModel()

	stats, err := rec.Stop()
	if err := errors.Join(err, file.Close()); err != nil {
		log.Fatal(err)
	}
	fmt.Println(stats.Events, "events; nothing lost:", stats.Lost.Complete())
}

// Events can go to a function in place of a file.
func ExampleConfig_onBatch() {
	busy := map[string]time.Duration{}
	rec, err := profiler.Start(profiler.Config{
		Trace: tracing.Filter{}.With(tracing.Kernel),
		OnBatch: func(b *tracing.Batch) {
			for _, e := range b.Events {
				if e.Domain == tracing.Kernel {
					busy[e.Name] += time.Duration(e.End - e.Start)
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
	fmt.Println(busy)
}

// A synchronous callback sees each selected call on the thread that makes it.
func ExampleConfig_onCall() {
	allocations, err := tracing.ParseFilter("runtime:*Malloc*")
	if err != nil {
		log.Fatal(err)
	}
	rec, err := profiler.Start(profiler.Config{Calls: allocations, OnCall: func(c tracing.Call) {
		if c.Phase == tracing.Exit && c.Result != 0 {
			log.Printf("%s failed with %d on thread %d", c.Operation, c.Result, c.Thread)
		}
	}})
	if err != nil {
		log.Fatal(err)
	}
	runModel()
	if _, err := rec.Stop(); err != nil {
		log.Fatal(err)
	}
}
