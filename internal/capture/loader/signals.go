//go:build (cupti || rocm) && linux && cgo

package loader

// #include <stdint.h>
// extern uint64_t gpuprof_ignored_at_start;
import "C"

import "syscall"

// IgnoredAtStart reports whether the process inherited a signal as ignored. Package
// signal can tell that only for SIGHUP and SIGINT.
func IgnoredAtStart(s syscall.Signal) bool { return C.gpuprof_ignored_at_start>>s&1 != 0 }
