// Saxpy launches real kernels through the CUDA driver and profiles itself. The
// driver compiles them from PTX text, so no toolkit is needed, only CUPTI.
//
//	go run -tags cupti ./examples/saxpy saxpy.gpuprof
//	gpuprof report saxpy.gpuprof
//
// The launches are in workload.go. The folder also builds in a module of your own.
package main

import (
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/tracing"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: saxpy FILE")
	}
	if err := run(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func run(path string) error {
	p, err := profiler.Open(profiler.Options{})
	if err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	rec, err := p.Start(profiler.Config{Output: file})
	if err != nil {
		return errors.Join(err, file.Close())
	}

	workErr := workload()

	stats, err := rec.Stop()
	fmt.Printf("%d kernels and %d copies recorded, %d events dropped, %d untimed\n",
		stats.Domains[tracing.Kernel].Events, stats.Domains[tracing.Copy].Events,
		stats.Lost.Dropped, stats.Lost.Untimed)
	return errors.Join(workErr, err, file.Close())
}
