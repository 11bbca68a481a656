// Package wire describes the memory that Go shares with the collector's C: the plan, and the spool's
// records. Its constants and structs are generated from collector.h, which explains them.
package wire

import "unsafe"

//go:generate go run ../../../../gen/mirror ../../collector/collector.h

// Bytes returns the plan's own memory.
func (p *Plan) Bytes() []byte { return unsafe.Slice((*byte)(unsafe.Pointer(p)), PlanSize) }

// Split returns the struct with which a payload begins, and the rest. Neither is a copy.
// It panics if the payload is too short.
func Split[T any](payload []byte) (head *T, rest []byte) {
	size := unsafe.Sizeof(*head)
	_ = payload[size-1]
	return (*T)(unsafe.Pointer(unsafe.SliceData(payload))), payload[size:]
}
