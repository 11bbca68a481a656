// Consumer imitates a user's module. It records launch.c, and writes the trace
// to its standard output.
package main

// #cgo LDFLAGS: -l:libcuda.so.1
// int launch(void);
import "C"

import (
	"context"
	"log"
	"os"

	"github.com/gpuprof/gpuprof/profiler"
)

func main() {
	rec, err := profiler.Start(profiler.Config{Output: os.Stdout, Stacks: true})
	if err != nil {
		log.Fatal(err)
	}
	profiler.Do(context.Background(), "consumer", func(context.Context) {
		if result := C.launch(); result != 0 {
			log.Fatalf("launch: %d", result)
		}
	})
	if _, err := rec.Stop(); err != nil {
		log.Fatal(err)
	}
}
