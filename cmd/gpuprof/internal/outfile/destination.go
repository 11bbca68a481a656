package outfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/gpuprof/gpuprof/tracing/load"
)

// A Destination is where a command writes its result.
type Destination struct {
	Path string
	// Force allows it to overwrite a trace.
	Force bool
}

// Check fails if writing would lose a trace, or disturb one that is being recorded.
func (d Destination) Check() error {
	if err := RefuseIfRecording(d.Path); err != nil {
		return err // --force would not help
	}
	if d.Force {
		return nil
	}
	const remedy = "choose another name with -o, or overwrite it with --force"
	isTrace, err := holdsTrace(d.Path)
	if _, isOpen := descriptorOf(d.Path); isOpen && errors.Is(err, fs.ErrPermission) {
		return nil // A log may be open for writing only.
	}
	if err != nil {
		return fmt.Errorf("%s exists and may be a trace (%w): %s", d.Path, err, remedy)
	}
	if isTrace {
		return fmt.Errorf("%s exists and is a trace: %s", d.Path, remedy)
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
