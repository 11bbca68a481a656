package capture

import (
	"errors"
	"fmt"
	"strings"
)

// ErrBusy is backend.ErrBusy.
var ErrBusy = errors.New("the profiler is busy")

// Cause returns the first line of an error's text. That leaves out the stack of a panic.
func Cause(err error) string {
	cause, _, _ := strings.Cut(err.Error(), "\n")
	return cause
}

// Errorf returns an error that matches class under errors.Is, but whose text is
// only the formatted one.
func Errorf(class error, format string, args ...any) error {
	return classed{fmt.Errorf(format, args...), class}
}

type classed struct{ cause, class error }

func (e classed) Error() string   { return e.cause.Error() }
func (e classed) Unwrap() []error { return []error{e.cause, e.class} }
