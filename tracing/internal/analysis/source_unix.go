//go:build unix

package analysis

import "syscall"

// withoutWaiting keeps open from blocking on a file that has just been replaced by a pipe.
const withoutWaiting = syscall.O_NONBLOCK
