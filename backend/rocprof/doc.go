// Package rocprof holds the enums of AMD's rocprofiler-sdk as Go types. Each enum's String gives
// the C spelling. It needs no build tag, no cgo and no ROCm.
//
// The backend that records AMD's GPUs is in the package collector below it.
package rocprof

//go:generate go run ../../gen emit rocprof
