// Package demo is a small workload for a GPU, and a recording of it for
// machines that have none.
package demo

import (
	_ "embed"
	"io"

	"github.com/gpuprof/gpuprof/internal/capture"
	"github.com/gpuprof/gpuprof/internal/capture/replay"
	"github.com/gpuprof/gpuprof/tracing"
)

// saved is the spool of Workload on a real GPU. docs/internals/testing.md says how to
// record it again.
//
//go:embed demo.spool
var saved []byte

// Replay writes the trace of the saved recording. It takes NVIDIA's decoder as an argument,
// since nothing in internal imports a backend.
func Replay(w io.Writer, newDecoder func() capture.Decoder) (tracing.Stats, error) {
	return replay.Trace(w, newDecoder, saved)
}
