package main

import (
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/gpuprof/gpuprof/cmd/gpuprof/internal/outfile"
	"github.com/gpuprof/gpuprof/cmd/gpuprof/internal/run"
)

// newAgentCommand is for packagers.
func newAgentCommand() *cobra.Command {
	var output outfile.Destination
	cmd := &cobra.Command{
		Use:    "agent -o FILE",
		Short:  "Build the library that record injects, with $CC, $CFLAGS and $LDFLAGS",
		Args:   cobra.NoArgs,
		Hidden: true,
		RunE: func(*cobra.Command, []string) error {
			if err := output.Check(); err != nil {
				return err
			}
			source, err := run.AgentSource()
			if err != nil {
				return err
			}
			if outfile.IsStream(output.Path) {
				return outfile.WriteStream(output.Path, func(w io.Writer) error { return copyBuilt(w, source.Build) })
			}
			return outfile.WhileNotRecording(output.Path, func() error { return source.Build(output.Path) })
		},
	}
	outputFlags(cmd, &output, "", "the `file` to write")
	cobra.CheckErr(cmd.MarkFlagRequired("output"))
	return cmd
}

// copyBuilt writes to w the file that build makes.
func copyBuilt(w io.Writer, build func(path string) error) error {
	dir, err := os.MkdirTemp("", "gpuprof-agent-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // nothing in it is needed
	path := filepath.Join(dir, "built")
	if err := build(path); err != nil {
		return err
	}
	built, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	_, err = w.Write(built)
	return err
}
