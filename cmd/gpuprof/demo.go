package main

import (
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/gpuprof/gpuprof/internal/demo"
	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/tracing"
)

func newDemoCommand() *cobra.Command {
	var output string
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Record a small workload and report on it; without an NVIDIA GPU, replay a recording of it",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if output == "" || output == "-" {
				return usageErrorf("--output: name a file: standard output is the report's")
			}
			stderr := cmd.ErrOrStderr()
			if err := writeFile(output, func(w io.Writer) error { return recordDemo(w, stderr) }); err != nil {
				return err
			}
			notify(stderr, "wrote %s", output)
			return printReport(cmd.OutOrStdout(), stderr, output)
		},
	}
	cmd.Flags().StringVarP(&output, "output", "o", "demo.gpuprof", "the trace `file` to write")
	return cmd
}

func recordDemo(w, stderr io.Writer) error {
	p, err := profiler.Open(profiler.Options{Vendor: tracing.CUDA})
	if errors.Is(err, profiler.ErrNoBackend) || errors.Is(err, profiler.ErrUnavailable) {
		notify(stderr, "the demo needs an NVIDIA GPU, and cannot record here (%v)", err)
		notify(stderr, "replaying a recording that was made on a real NVIDIA GPU instead")
		_, err = demo.Replay(w)
		return err
	} else if err != nil {
		return err
	}
	notify(stderr, "recording on this machine's GPU, with CUPTI %s", p.Info().Version)
	rec, err := p.Start(profiler.Config{Output: w})
	if err != nil {
		return err
	}
	workErr := demo.Workload()
	_, err = rec.Stop()
	return errors.Join(workErr, err)
}
