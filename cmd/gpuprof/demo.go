package main

import (
	"bytes"
	"errors"
	"io"
	"os"

	"github.com/spf13/cobra"

	cuda "github.com/gpuprof/gpuprof/backend/cupti/collector"
	"github.com/gpuprof/gpuprof/cmd/gpuprof/internal/outfile"
	"github.com/gpuprof/gpuprof/internal/workload/demo"
	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/report"
	"github.com/gpuprof/gpuprof/tracing/tracefile"
)

func newDemoCommand() *cobra.Command {
	var output outfile.Destination
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Record a small workload and report on it; without an NVIDIA GPU, replay a recording of it",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if output.Path == "" || output.Path == "-" {
				return usageErrorf("--output: name a file: standard output is the report's")
			}
			return runDemo(cmd.OutOrStdout(), cmd.ErrOrStderr(), output)
		},
	}
	outputFlags(cmd, &output, "demo.gpuprof", "the trace `file` to write")
	return cmd
}

func runDemo(stdout, stderr io.Writer, output outfile.Destination) error {
	if err := outfile.RefuseIfRecording(output.Path); err != nil {
		return err
	}
	var trace bytes.Buffer
	if err := recordDemo(&trace, stderr); err != nil {
		return err
	}
	// Each replay gives the same trace, so writing that again loses nothing.
	output.Force = output.Force || hasContent(output.Path, trace.Bytes())
	err := outfile.Write(output, func(w io.Writer) error {
		_, err := w.Write(trace.Bytes())
		return err
	})
	if err != nil {
		return err
	}
	notify(stderr, "wrote %s", output.Path)
	if sameFile(output.Path, os.Stdout.Name()) && !sameFile(output.Path, os.DevNull) {
		stdout = stderr // The report would spoil the trace.
	}
	reader, err := tracefile.NewReader(&trace)
	if err != nil {
		return err
	}
	width, _ := terminalWidth(stdout)
	_, err = report.Write(stdout, reader, report.Options{Width: width})
	return err
}

func hasContent(path string, content []byte) bool {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() != int64(len(content)) {
		return false
	}
	old, err := os.ReadFile(path)
	return err == nil && bytes.Equal(old, content)
}

func recordDemo(w, stderr io.Writer) error {
	p, err := profiler.Open(profiler.Options{Vendor: tracing.CUDA})
	if errors.Is(err, profiler.ErrNoBackend) || errors.Is(err, profiler.ErrUnavailable) {
		notify(stderr, "the demo needs an NVIDIA GPU, and cannot record here (%v)", err)
		notify(stderr, "replaying a recording that was made on a real NVIDIA GPU instead")
		_, err = demo.Replay(w, cuda.Backend().NewDecoder)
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
