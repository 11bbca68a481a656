// Package loader finds the vendors' shared libraries at run time and calls
// into them, so that building gpuprof needs no SDK. Without a backend's build
// tag it loads nothing.
package loader
