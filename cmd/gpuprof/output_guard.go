package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/gpuprof/gpuprof/tracing/load"
)

// A destination is where a command writes its result.
type destination struct {
	path string
	// force allows it to overwrite a trace.
	force bool
}

func (d *destination) addFlags(cmd *cobra.Command, path, usage string) {
	cmd.Flags().StringVarP(&d.path, "output", "o", path, usage)
	cmd.Flags().BoolVar(&d.force, "force", false, "overwrite the output even if it is a trace")
}

// check fails if writing would lose a trace, or disturb one that is being recorded.
func (d destination) check() error {
	if err := refuseIfRecording(d.path); err != nil {
		return err // --force would not help
	}
	if d.force {
		return nil
	}
	const remedy = "choose another name with -o, or overwrite it with --force"
	isTrace, err := holdsTrace(d.path)
	if _, isOpen := descriptorOf(d.path); isOpen && errors.Is(err, fs.ErrPermission) {
		return nil // A log may be open for writing only.
	}
	if err != nil {
		return fmt.Errorf("%s exists and may be a trace (%w): %s", d.path, err, remedy)
	}
	if isTrace {
		return fmt.Errorf("%s exists and is a trace: %s", d.path, remedy)
	}
	return nil
}

// holdsTrace reports whether path is a file of any format that gpuprof reads. It fails
// if that cannot be told, as for a trace that is damaged or of a later version.
func holdsTrace(path string) (bool, error) {
	info, statErr := os.Stat(path)
	if hasData := statErr == nil && info.Mode().IsRegular() && info.Size() > 0; !hasData {
		return false, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return false, err
	}
	defer file.Close() //nolint:errcheck // it was only read
	_, err = load.NewReader(file)
	if errors.Is(err, load.ErrUnknownFormat) {
		return false, nil
	}
	return err == nil, err
}
