package abi

import (
	"cmp"
	"fmt"
	"slices"
)

// Integer is the underlying type of a generated enum.
type Integer interface {
	~uint8 | ~uint16 | ~uint32 | ~uint64 | ~int8 | ~int16 | ~int32 | ~int64
}

// A Name is the C spelling of a generated constant.
type Name[E Integer] struct {
	Value E
	C     string
}

// Names backs the String, Parse and Values functions of a generated enum.
type Names[E Integer] struct {
	// Enum is the C name of the type.
	Enum string
	// List is sorted by value. Of names that share one, the preferred is first.
	List []Name[E]
}

// Format returns the C name of v, or the type and the number if it has none.
func (n *Names[E]) Format(v E) string {
	i, ok := slices.BinarySearchFunc(n.List, v, func(e Name[E], v E) int { return cmp.Compare(e.Value, v) })
	if !ok {
		return fmt.Sprintf("%s(%d)", n.Enum, v)
	}
	return n.List[i].C
}

// Parse returns the value with the given C name.
func (n *Names[E]) Parse(name string) (E, error) {
	for _, e := range n.List {
		if e.C == name {
			return e.Value, nil
		}
	}
	return 0, fmt.Errorf("%q is not an enumerator of %s", name, n.Enum)
}

// Values returns each distinct value, in ascending order.
func (n *Names[E]) Values() []E {
	values := make([]E, len(n.List))
	for i, e := range n.List {
		values[i] = e.Value
	}
	return slices.Compact(values)
}
