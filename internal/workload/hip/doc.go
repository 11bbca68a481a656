// Package hip is as much of HIP as doctor and the tests need to give an AMD GPU
// real work, with no toolchain: hiprtc compiles the kernels from their source.
// Without the build tag rocm it is empty.
package hip
