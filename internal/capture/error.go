package capture

import "fmt"

// Errorf returns an error that matches class under errors.Is, but whose text is
// only the formatted one.
func Errorf(class error, format string, args ...any) error {
	return classed{fmt.Errorf(format, args...), class}
}

type classed struct{ cause, class error }

func (e classed) Error() string   { return e.cause.Error() }
func (e classed) Unwrap() []error { return []error{e.cause, e.class} }
