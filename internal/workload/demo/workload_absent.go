//go:build !(cupti && linux && cgo)

package demo

import "errors"

// Workload needs the CUDA driver, which this build cannot load.
func Workload() error { return errors.New("demo: build for Linux with cgo and -tags cupti") }
