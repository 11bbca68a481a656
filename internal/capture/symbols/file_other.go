//go:build !linux

package symbols

import (
	"errors"
	"os"
)

// Only on Linux are there agents, whose files could be read.

func openRegular(string) (*os.File, error)         { return nil, errors.ErrUnsupported }
func inode(os.FileInfo) uint64                     { return 0 }
func mapFile(*os.File, *debugInfo) ([]byte, error) { return nil, errors.ErrUnsupported }
