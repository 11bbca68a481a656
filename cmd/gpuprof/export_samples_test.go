package main

import (
	"bytes"
	"testing"

	"github.com/gpuprof/gpuprof/internal/testkit/tracetest"
	"github.com/gpuprof/gpuprof/tracing"
)

// threadTraceSamples returns more files for sampleTraces. Their data is text, so
// that scripts can compare it.
func threadTraceSamples(t *testing.T) map[string][]byte {
	const process = 4242
	encode := func(b tracing.Batch) []byte {
		b.Processes = []tracing.Process{{ID: process, Name: "server"}}
		return tracetest.Encode(t, tracing.Header{Start: 1000}, tracing.Stats{}, b)
	}
	dispatch := tracing.Dispatch{Kernel: "_Z5saxpyifPfS_", Device: 1, ID: 17}
	whole := encode(tracing.Batch{
		Devices: []tracing.Device{{Process: process, Ordinal: 1, Architecture: "gfx942:xnack-"}},
		CodeObjects: []tracing.CodeObject{
			{
				Process: process, Device: 1, ID: 3, URI: "file:///app#offset=4096", Base: 8192, Size: 512,
				Delta: 4096, Data: []byte("code\n"),
			},
		},
		ThreadTraces: []tracing.ThreadTraceData{
			{Process: process, Dispatch: dispatch, Correlation: 9, Data: []byte("first engine\n")},
			{Process: process, Dispatch: dispatch, Correlation: 9, Engine: 5, Data: []byte("second engine\n")},
		},
	})
	const escape = "../escaped"
	return map[string][]byte{
		"waves.gpuprof":     whole,
		"waves-cut.gpuprof": whole[:bytes.Index(whole, []byte("second engine"))],
		"waves-odd.gpuprof": encode(tracing.Batch{
			Devices: []tracing.Device{{Process: process, Architecture: "gfx9/../../" + escape}},
			CodeObjects: []tracing.CodeObject{
				{Process: process, ID: 1, URI: escape, Data: []byte("code\n")}, {Process: process, Device: 2, ID: 2},
			},
			ThreadTraces: []tracing.ThreadTraceData{
				{
					Process: process, Dispatch: tracing.Dispatch{Kernel: escape}, MaybeTruncated: true,
					Data: []byte("first engine\n"),
				},
				{Process: process, Data: []byte("second engine\n")},
				{Process: process, Dispatch: tracing.Dispatch{Device: 2}},
			},
		}),
	}
}
