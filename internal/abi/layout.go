package abi

//go:generate go run golang.org/x/tools/cmd/stringer -type FieldKind -output layout_gen.go

// A FieldKind says how to read the bytes of a field or an attribute.
type FieldKind uint8

// The kinds of field.
const (
	Uint    FieldKind = iota + 1 // an unsigned integer, a bool or an enum
	Int                          // a signed integer, or an enum with negative values
	Float                        // a float or a double
	String                       // a pointer to a NUL-terminated string
	Chars                        // an array of char
	Pointer                      // any other pointer, or a handle
	Bytes                        // any other array, or an opaque struct
)

// A Layout is a C struct or union as one release defines it.
type Layout struct {
	Name string
	// Size is the struct's sizeof.
	Size int
	// StructSize is what the library expects in the struct's own size member.
	// It leaves out trailing padding, and is zero if the headers define none.
	StructSize int
	// Fields is in order of offset, without padding and reserved members.
	Fields []Field
}

// A Field is a member that is not itself a struct or union of the same SDK:
// those are flattened into their members.
type Field struct {
	// Name is the path that C code would write, such as "objectId.pt.threadId".
	Name string
	// Offset and Size are in bytes. Offset is from the outermost struct, and
	// need not be aligned.
	Offset, Size int
	Kind         FieldKind
	// Enum is the C name of the field's enum type, or empty.
	Enum string
	// InUnion says that the field shares its bytes with others.
	InUnion bool
	// Bits is the width of a bit-field, and zero for any other field. BitOffset
	// counts from the least significant bit of the integer at Offset.
	BitOffset, Bits int
}

// Field returns the field with the given path.
func (l Layout) Field(path string) (Field, bool) {
	for _, f := range l.Fields {
		if f.Name == path {
			return f, true
		}
	}
	return Field{}, false
}
