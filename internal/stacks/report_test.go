package stacks_test

import (
	"io"

	"github.com/gpuprof/gpuprof/internal/stacks"
	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/report"
)

func init() {
	stacks.WriteReport = func(w io.Writer, r tracing.Reader) error {
		_, err := report.Write(w, r, report.Options{Format: report.JSON})
		return err
	}
}
