// Package model is the generator's picture of one release of a C API: names,
// numbers and layouts, and nothing of any one vendor.
package model

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/gpuprof/gpuprof/internal/abi"
)

// A Release holds what one release's headers declare. The maps are keyed by C name.
type Release struct {
	abi.Release

	Enums     map[string]*Enum
	Structs   map[string]*Struct
	Functions map[string]*Function
	// Callbacks holds the types of function that the library calls.
	Callbacks map[string]*Function
	Constants map[string]int64
	// Skipped gives the reason for each thing that was left out.
	Skipped map[string]string
}

// NewRelease returns a release that declares nothing yet.
func NewRelease(id abi.Release) *Release {
	return &Release{
		Release:   id,
		Enums:     map[string]*Enum{},
		Structs:   map[string]*Struct{},
		Functions: map[string]*Function{},
		Callbacks: map[string]*Function{},
		Constants: map[string]int64{},
		Skipped:   map[string]string{},
	}
}

// Values returns the enumerators of an enum, or none if r lacks it.
func (r *Release) Values(enum string) []Value {
	if e := r.Enums[enum]; e != nil {
		return e.Values
	}
	return nil
}

// An Enum is a C enum.
type Enum struct {
	// Type is the integer type that holds it.
	Type   Type
	Values []Value
}

// A Value is an enumerator.
type Value struct {
	Name   string
	Number int64
	// Record is the struct that a kind, a domain or an operation delivers, or empty.
	Record string
	// Attribute is the type of the value that an attribute selects, or nil.
	Attribute *Type
}

// Value returns the named enumerator, or nil.
func (e *Enum) Value(name string) *Value {
	for i := range e.Values {
		if e.Values[i].Name == name {
			return &e.Values[i]
		}
	}
	return nil
}

// A Struct is a C struct or union, flattened. See abi.Layout.
type Struct struct {
	Size, StructSize int
	Fields           []Field
}

// A Field is a member of a Struct. See abi.Field.
type Field struct {
	Path            string
	Offset, Size    int
	Type            Type
	InUnion         bool
	BitOffset, Bits int
}

// A Function is a C prototype.
type Function struct {
	Result   Type
	Params   []Param
	Variadic bool
}

// A Param is a parameter of a Function. Its name can be empty.
type Param struct {
	Name string
	Type Type
}

// Signature spells the prototype without its names.
func (f *Function) Signature() string {
	var params []string
	for _, p := range f.Params {
		params = append(params, p.Type.String())
	}
	if f.Variadic {
		params = append(params, "...")
	}
	return "(" + strings.Join(params, ", ") + ") " + f.Result.String()
}

// Sort orders enumerators by number and fields by offset, then both by name.
func (r *Release) Sort() {
	for _, e := range r.Enums {
		slices.SortFunc(e.Values, func(a, b Value) int {
			return cmp.Or(cmp.Compare(a.Number, b.Number), cmp.Compare(a.Name, b.Name))
		})
	}
	for _, s := range r.Structs {
		slices.SortFunc(s.Fields, func(a, b Field) int {
			return cmp.Or(cmp.Compare(a.Offset, b.Offset), cmp.Compare(a.Path, b.Path))
		})
	}
}

// Clone returns a copy whose maps, enumerators and fields can be changed
// without changing r.
func (r *Release) Clone() *Release {
	c := NewRelease(r.Release)
	for name, e := range r.Enums {
		c.Enums[name] = &Enum{Type: e.Type, Values: slices.Clone(e.Values)}
	}
	for name, s := range r.Structs {
		c.Structs[name] = &Struct{Size: s.Size, StructSize: s.StructSize, Fields: slices.Clone(s.Fields)}
	}
	maps.Copy(c.Functions, r.Functions)
	maps.Copy(c.Callbacks, r.Callbacks)
	maps.Copy(c.Constants, r.Constants)
	maps.Copy(c.Skipped, r.Skipped)
	return c
}

// Names returns the keys of one of a release's maps, sorted.
func Names[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
