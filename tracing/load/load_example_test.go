package load_test

import (
	"fmt"
	"io"
	"log"
	"strings"

	"github.com/gpuprof/gpuprof/tracing/load"
)

func ExampleNewReader() {
	file := strings.NewReader(`{"schemaVersion": 1, "traceEvents": [
		{"ph": "X", "cat": "kernel", "name": "saxpy", "ts": 30.5, "dur": 52.001, "args": {"correlation": 1}},
		{"ph": "X", "cat": "cuda_runtime", "name": "cudaLaunchKernel", "ts": 10, "dur": 4,
			"args": {"correlation": 1}}]}`)
	r, err := load.NewReader(file)
	if err != nil {
		log.Fatal(err)
	}
	batch, err := r.Next()
	for ; err == nil; batch, err = r.Next() {
		for _, e := range batch.Events {
			fmt.Println(e.Domain, e.Operation, e.End-e.Start, "ns")
		}
	}
	if err != io.EOF {
		log.Fatal(err)
	}
	// Output:
	// runtime cudaLaunchKernel 4000 ns
	// kernel execute 52001 ns
}

func ExampleOpen() {
	files, err := load.Open("rank0.sqlite", "rank1.sqlite")
	if err != nil {
		log.Fatal(err)
	}
	batch, err := files.Next()
	for ; err == nil; batch, err = files.Next() {
		fmt.Println(len(batch.Events), "events")
	}
	if err != io.EOF {
		log.Print(err)
	}
	if err := files.Close(); err != nil {
		log.Print(err)
	}
}
