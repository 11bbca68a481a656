//go:build cupti && linux && cgo

package main

import "github.com/gpuprof/gpuprof/internal/capture/loader"

// driverStarts tells a machine with no GPU from one that only lacks CUPTI.
func driverStarts() bool {
	driver, err := loader.Open("libcuda.so.1")
	if err != nil {
		return false
	}
	initialise := driver.Proc("cuInit")
	return initialise != 0 && uint32(initialise.Call(0)) == 0
}
