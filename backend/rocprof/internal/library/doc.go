// Package library finds and loads rocprofiler-sdk, and reads its lists of GPUs, functions, counters
// and ways to sample. Without the build tag rocm it is empty.
package library
