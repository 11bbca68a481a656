// Package wire describes the memory that Go shares with the collector's C: plans, queries and the
// spool's records. All of it is generated from the collector's wire.h, which has the comments.
package wire

//go:generate go run ../../../../gen/mirror -prefix roc_ ../../collector/wire.h

import "unsafe"

// Read returns the struct with which data begins. It panics if data is shorter than that.
func Read[T any](data []byte) (value T) {
	_ = data[unsafe.Sizeof(value)-1]
	return *(*T)(unsafe.Pointer(&data[0]))
}

// Bytes returns the memory of some structs.
func Bytes[T any](values ...T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(values[0])))
}
