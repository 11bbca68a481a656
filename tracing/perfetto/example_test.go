package perfetto_test

import (
	"bytes"
	"fmt"
	"log"

	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/perfetto"
)

func Example() {
	var timeline bytes.Buffer // or a file, to open in ui.perfetto.dev
	w, err := perfetto.NewWriter(&timeline, tracing.Header{Start: 1000})
	if err != nil {
		log.Fatal(err)
	}
	// Batches come from a recording, or from a tracefile.Reader.
	err = w.Write(&tracing.Batch{Events: []tracing.Event{
		{Domain: tracing.Kernel, Name: "_Z5saxpyifPfS_", Process: 42, Stream: 7, Start: 2000, End: 54000},
	}})
	if err != nil {
		log.Fatal(err)
	}
	if err := w.Close(tracing.Stats{}); err != nil {
		log.Fatal(err)
	}
	fmt.Println(bytes.Contains(timeline.Bytes(), []byte("saxpy(int, float, float*, float*)")))
	// Output: true
}
