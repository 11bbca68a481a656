// Package cupti holds the typed bindings of NVIDIA's CUPTI. Its enums are Go types,
// whose String gives the C spelling, and they work everywhere.
//
// The package also has CUPTI's Event and Metric API, for GPUs below compute
// capability 7.5: start from [EventDomains], [Metrics], [Device] or [Context].
// That needs Linux, cgo and the build tag cupti, but no CUDA toolkit. It loads
// CUPTI at first use, and is safe for concurrent use.
package cupti

//go:generate go run ../../gen emit cupti
