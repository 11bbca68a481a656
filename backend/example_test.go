package backend_test

import (
	"fmt"
	"log"

	"github.com/gpuprof/gpuprof/backend"
	cuda "github.com/gpuprof/gpuprof/backend/cupti/collector"
	rocm "github.com/gpuprof/gpuprof/backend/rocprof/collector"
	"github.com/gpuprof/gpuprof/tracing"
)

// This checks a filter against both vendors, with no GPU, library or build tag.
func ExampleBackend() {
	filter, err := tracing.ParseFilter("kernel,memset,cuda.memory_pool")
	if err != nil {
		log.Fatal(err)
	}
	for _, b := range []backend.Backend{cuda.Backend(), rocm.Backend()} {
		vendor := b.Info().Vendor
		selection, err := filter.Resolve(vendor, b.Domains())
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(vendor, "records", selection.Domains(), "and ignores", selection.Ignored())
	}
	// Output:
	// cuda records [cuda.memory_pool kernel memset] and ignores []
	// rocm records [kernel] and ignores [cuda.memory_pool memset]
}
