//go:build !linux

package outfile

import (
	"errors"
	"os"
)

// Only Linux records, so no other system has a recording to protect.

func lockExclusive(*os.File) error      { return errors.ErrUnsupported }
func lockShared(*os.File) error         { return errors.ErrUnsupported }
func beingRecorded(*os.File) bool       { return false }
func renameToNew(from, to string) error { return os.Rename(from, to) }
