//go:build !unix

package outfile

import (
	"errors"
	"os"
)

// duplicate is never called, as only Unix has paths for descriptors.
func duplicate(int, string) (*os.File, error) { return nil, errors.ErrUnsupported }
