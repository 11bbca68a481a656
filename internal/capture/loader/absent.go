//go:build !((cupti || rocm) && linux && cgo)

package loader

// Proc is the address of a C function. In this build there are none, so that code which
// checks for a function before it calls it compiles everywhere.
type Proc uintptr

// Proc finds no function.
func (*Library) Proc(string) Proc { return 0 }

// Call panics.
func (Proc) Call(...uintptr) uintptr { panic("loader: this build cannot call C") }

// String reads nothing.
func String(uintptr) string { return "" }
