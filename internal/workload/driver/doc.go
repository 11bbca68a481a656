// Package driver is what packages cuda and hip share: HIP's functions take the
// arguments of CUDA's, under other names. Without a build tag it is empty.
package driver
