//go:build !(cupti && linux && cgo)

package main

import "errors"

func workload() error {
	return errors.New("the workload needs CUDA: build for Linux with cgo and -tags cupti")
}
