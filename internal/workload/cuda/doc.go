// Package cuda is as much of the CUDA driver as the demo, the examples and the
// tests need to give a GPU real work, with no toolkit: the driver compiles the
// kernels from PTX text. Without the build tag cupti it is empty.
package cuda
