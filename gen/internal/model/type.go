package model

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// A Kind is the class of a C type. Its value is its spelling in a description.
type Kind string

// The kinds of type.
const (
	Void     Kind = "void"
	Char     Kind = "char" // plain char, whose sign depends on the machine
	Uint     Kind = "uint"
	Int      Kind = "int"
	Float    Kind = "float"
	Handle   Kind = "handle" // a named pointer to nothing known, or a struct or union that is one 64-bit integer
	Callback Kind = "func"   // a pointer to a function
	Record   Kind = "struct" // a struct or union
	Pointer  Kind = "*"
	Array    Kind = "[]"
)

// pointerSize holds on every machine that captures: all are LP64.
const pointerSize = 8

// A Type is a C type with its typedefs resolved.
type Type struct {
	Kind Kind
	// Bits is the width of a Uint, Int or Float.
	Bits int
	// Name is the C name of a Handle, Callback or Record, or of the enum that
	// a Uint or Int stands for. It is empty if the type has none.
	Name string
	// Len is the length of an Array, or zero if that is not fixed.
	Len int
	// Elem is what a Pointer or an Array holds.
	Elem *Type
}

// Size returns the size in bytes, or zero if the type alone does not fix it.
func (t Type) Size() int {
	switch t.Kind {
	case Char:
		return 1
	case Handle, Callback, Pointer:
		return pointerSize
	case Array:
		return t.Len * t.Elem.Size()
	default:
		return t.Bits / 8
	}
}

// String spells t as one word: "uint32", "uint32:SomeEnum", "*char", "[4]int8",
// "handle:SomeName".
func (t Type) String() string {
	switch {
	case t.Kind == Pointer, t.Kind == Array && t.Len == 0:
		return string(t.Kind) + t.Elem.String()
	case t.Kind == Array:
		return fmt.Sprintf("[%d]%s", t.Len, t.Elem)
	}
	s := string(t.Kind)
	if t.Bits != 0 {
		s += strconv.Itoa(t.Bits)
	}
	if t.Name != "" {
		s += ":" + t.Name
	}
	return s
}

var (
	derivedType = regexp.MustCompile(`^(?:\*|\[(\d{0,9})\])(.+)$`)
	baseType    = regexp.MustCompile(`^(?:(uint|int|float)(8|16|32|64|128)|(void|char|handle|func|struct))(?::(\w+))?$`)
)

// ParseType is the inverse of Type.String.
func ParseType(s string) (Type, error) {
	if m := derivedType.FindStringSubmatch(s); m != nil {
		elem, err := ParseType(m[2])
		if err != nil {
			return Type{}, err
		}
		if strings.HasPrefix(s, "*") {
			return Type{Kind: Pointer, Elem: &elem}, nil
		}
		n, _ := strconv.Atoi(m[1]) // digits, or empty for zero
		return Type{Kind: Array, Len: n, Elem: &elem}, nil
	}
	m := baseType.FindStringSubmatch(s)
	if m == nil {
		return Type{}, fmt.Errorf("unknown type %q", s)
	}
	bits, _ := strconv.Atoi(m[2]) // digits, or empty for zero
	return Type{Kind: Kind(m[1] + m[3]), Bits: bits, Name: m[4]}, nil
}
