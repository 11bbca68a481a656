// Package packaging has only tests: of the release archive, of "go install" and
// of a module that imports gpuprof, each outside the checkout and with no network.
package packaging
