//go:build unix

package analysis

import "syscall"

// withoutWaiting keeps a file that has just become a pipe from blocking its opening.
const withoutWaiting = syscall.O_NONBLOCK
