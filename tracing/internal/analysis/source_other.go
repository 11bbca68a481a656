//go:build !unix

package analysis

const withoutWaiting = 0
