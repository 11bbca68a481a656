//go:build (cupti || rocm) && linux && cgo

package spool

// #cgo CFLAGS: -Wall -Wextra -Wno-unused-parameter
// #cgo LDFLAGS: -lpthread
// #include "spool.h"
import "C"

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gpuprof/gpuprof/internal/capture/origin"
)

// New maps a ring whose capacity is a power of two. It lasts as long as the
// process, because a vendor may call a collector at any later time.
func New(capacity int) (*Ring, error) {
	memory, err := unix.Mmap(-1, 0, Size(capacity), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return nil, fmt.Errorf("spool: map %d bytes: %w", capacity, err)
	}
	return Over(memory), nil
}

// Attach fills in a collector's struct gpuprof_spool, through which it writes
// to the ring.
func (r *Ring) Attach(table unsafe.Pointer) {
	t := (*C.struct_gpuprof_spool)(table)
	C.gpuprof_spool_attach(t, unsafe.Pointer(&r.memory[0]))
	t.origin = origin.Function()
}

var _ [C.GPUPROF_ORIGIN_MAX]byte = [origin.MaxSize]byte{}

// Now is the recording's clock.
func Now() int64 { return int64(C.gpuprof_now()) }
