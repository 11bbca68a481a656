package emit

import (
	"cmp"
	"fmt"
	"path"
	"reflect"
	"slices"

	"github.com/dave/jennifer/jen"

	"github.com/gpuprof/gpuprof/gen/internal/catalog"
	"github.com/gpuprof/gpuprof/gen/internal/model"
	"github.com/gpuprof/gpuprof/internal/abi"
)

func newTablesFile(c *catalog.Catalog) *jen.File {
	return newFile(path.Join(c.Profile.Dir, "internal/tables"))
}

func tablesFile(c *catalog.Catalog) *jen.File {
	f := newTablesFile(c)
	f.PackageComment(fmt.Sprintf("Package tables holds what is known of each release of %s.", c.Profile.Title))

	var releases []jen.Code
	for _, r := range c.Releases {
		releases = append(releases, jen.Values(fieldsOf(r.Release)...))
	}
	tables := []jen.Code{
		jen.Id("Releases").Op(":").Index().Qual(abiPkg, "Release").Add(lines(releases...)),
		jen.Id("Enums").Op(":").Id("enums"),
		jen.Id("Structs").Op(":").Id("structs"),
		jen.Id("Constants").Op(":").Add(rows(c, constantRows(c))),
		jen.Id("Kinds").Op(":").Add(rows(c, kindRows(c))),
		jen.Id("Domains").Op(":").Add(rows(c, domainRows(c))),
		jen.Id("Attributes").Op(":").Add(rows(c, attributeRows(c))),
	}
	if list := payloadRows(c); len(list) > 0 {
		tables = append(tables, jen.Id("Payloads").Op(":").Add(rows(c, list)))
	}
	document(f, "ABI describes every supported release. It must not be modified.")
	f.Var().Id("ABI").Op("=").Op("&").Qual(abiPkg, "Tables").Add(lines(tables...))

	document(f, "Each of these holds a release and all later ones.")
	f.Const().DefsFunc(func(g *jen.Group) {
		for i := range c.Releases {
			g.Id(sinceName(c, i)).Op("=").Op("^").Qual(abiPkg, "Set").Call(number(uint64(1)<<i - 1))
		}
	})
	return f
}

func enumRowsFile(c *catalog.Catalog) *jen.File {
	var enums []jen.Code
	for _, e := range c.Enums {
		var values []catalog.Variant[abi.ValueRow]
		for _, v := range c.Values(e.Name) {
			values = append(values, catalog.Variant[abi.ValueRow]{
				Item: abi.ValueRow{Name: v.Item.Name, Value: v.Item.Value}, In: v.In,
			})
		}
		sortRows(values, func(a, b abi.ValueRow) int {
			return cmp.Or(cmp.Compare(a.Value, b.Value), cmp.Compare(a.Name, b.Name))
		})
		enums = append(enums, jen.Values(jen.Id("Name").Op(":").Lit(e.Name),
			jen.Id("Values").Op(":").Add(rows(c, values))))
	}
	f := newTablesFile(c)
	f.Var().Id("enums").Op("=").Index().Qual(abiPkg, "EnumRow").Add(lines(enums...))
	return f
}

func structRowsFile(c *catalog.Catalog) *jen.File {
	var structs []jen.Code
	for _, name := range catalog.Union(c, func(r *model.Release) map[string]*model.Struct { return r.Structs }) {
		structs = append(structs, jen.Values(
			jen.Id("Name").Op(":").Lit(name),
			jen.Id("Sizes").Op(":").Add(rows(c, sizeRows(c, name))),
			jen.Id("Fields").Op(":").Add(rows(c, fieldRows(c, name))),
		))
	}
	f := newTablesFile(c)
	f.Var().Id("structs").Op("=").Index().Qual(abiPkg, "StructRow").Add(lines(structs...))
	return f
}

func sizeRows(c *catalog.Catalog, name string) []catalog.Variant[abi.SizeRow] {
	return catalog.Variants(c, func(r *model.Release) []abi.SizeRow {
		if s := r.Structs[name]; s != nil {
			return []abi.SizeRow{{Size: uint32(s.Size), StructSize: uint32(s.StructSize)}}
		}
		return nil
	})
}

func fieldRows(c *catalog.Catalog, name string) []catalog.Variant[abi.FieldRow] {
	list := catalog.Variants(c, func(r *model.Release) (list []abi.FieldRow) {
		if r.Structs[name] == nil {
			return nil
		}
		for _, f := range r.Structs[name].Fields {
			list = append(list, abi.FieldRow{
				Name: f.Path, Enum: enumOf(f.Type), Offset: uint32(f.Offset), Size: uint32(f.Size),
				Kind: fieldKind(f.Type), InUnion: f.InUnion, BitOffset: uint8(f.BitOffset), Bits: uint8(f.Bits),
			})
		}
		return list
	})
	return sortRows(list, func(a, b abi.FieldRow) int {
		return cmp.Or(cmp.Compare(a.Offset, b.Offset), cmp.Compare(a.Name, b.Name))
	})
}

func enumOf(t model.Type) string {
	if t.IsInteger() {
		return t.Name
	}
	return ""
}

func fieldKind(t model.Type) abi.FieldKind {
	switch t.Kind {
	case model.Uint, model.Char:
		return abi.Uint
	case model.Int:
		return abi.Int
	case model.Float:
		return abi.Float
	case model.Handle, model.Callback:
		return abi.Pointer
	case model.Pointer:
		if t.Elem.Kind == model.Char {
			return abi.String
		}
		return abi.Pointer
	case model.Array:
		if t.Elem.Kind == model.Char {
			return abi.Chars
		}
	}
	return abi.Bytes
}

func constantRows(c *catalog.Catalog) []catalog.Variant[abi.ValueRow] {
	list := catalog.Variants(c, func(r *model.Release) (list []abi.ValueRow) {
		for name, n := range r.Constants {
			list = append(list, abi.ValueRow{Name: name, Value: n})
		}
		return list
	})
	return sortRows(list, func(a, b abi.ValueRow) int { return cmp.Compare(a.Name, b.Name) })
}

func valuesOf(r *model.Release, enum string) []model.Value {
	if e := r.Enums[enum]; e != nil {
		return e.Values
	}
	return nil
}

func kindRows(c *catalog.Catalog) []catalog.Variant[abi.KindRow] {
	kinds := c.Profile.Kinds
	list := catalog.Variants(c, func(r *model.Release) (list []abi.KindRow) {
		for _, v := range valuesOf(r, kinds.Enum) {
			if name, ok := kinds.Member(v.Name); ok {
				row := abi.KindRow{Name: name, ID: uint32(v.Number), Record: v.Record}
				if ops := c.Profile.Operations[name]; c.Profile.KindsHaveOperations {
					row.Enum, row.Prefix, row.Stem, row.None = ops.Enum, ops.Prefix, ops.Stem, ops.None
				}
				list = append(list, row)
			}
		}
		return list
	})
	return sortRows(list, func(a, b abi.KindRow) int { return cmp.Compare(a.ID, b.ID) })
}

func domainRows(c *catalog.Catalog) []catalog.Variant[abi.DomainRow] {
	domains := c.Profile.Domains
	list := catalog.Variants(c, func(r *model.Release) (list []abi.DomainRow) {
		for _, v := range valuesOf(r, domains.Enum) {
			if name, ok := domains.Member(v.Name); ok {
				ops := c.Profile.Operations[name]
				list = append(list, abi.DomainRow{
					Name: name, ID: uint32(v.Number), Record: v.Record,
					Enum: ops.Enum, Prefix: ops.Prefix, Stem: ops.Stem, None: ops.None,
				})
			}
		}
		return list
	})
	return sortRows(list, func(a, b abi.DomainRow) int { return cmp.Compare(a.ID, b.ID) })
}

func payloadRows(c *catalog.Catalog) []catalog.Variant[abi.PayloadRow] {
	return catalog.Variants(c, func(r *model.Release) (list []abi.PayloadRow) {
		for _, domain := range model.Names(c.Profile.Operations) {
			ops := c.Profile.Operations[domain]
			for _, v := range valuesOf(r, ops.Enum) {
				if v.Record != "" {
					list = append(list, abi.PayloadRow{
						Domain: domain, Operation: ops.Operation(v.Name), Record: v.Record,
					})
				}
			}
		}
		return list
	})
}

func attributeRows(c *catalog.Catalog) []catalog.Variant[abi.AttributeRow] {
	list := catalog.Variants(c, func(r *model.Release) (list []abi.AttributeRow) {
		for enum, e := range r.Enums {
			for _, v := range e.Values {
				if v.Attribute == nil {
					continue
				}
				t := *v.Attribute
				array := t.Kind == model.Array && t.Elem.Kind != model.Char
				if array {
					t = *t.Elem
				}
				list = append(list, abi.AttributeRow{
					Of: enum, Name: v.Name, ID: uint32(v.Number),
					Kind: fieldKind(t), Size: uint32(t.Size()), Enum: enumOf(t), Array: array,
				})
			}
		}
		return list
	})
	return sortRows(list, func(a, b abi.AttributeRow) int {
		return cmp.Or(cmp.Compare(a.Of, b.Of), cmp.Compare(a.ID, b.ID), cmp.Compare(a.Name, b.Name))
	})
}

// sortRows sorts in place. Rows that compare equal stay oldest first.
func sortRows[T any](list []catalog.Variant[T], compare func(a, b T) int) []catalog.Variant[T] {
	slices.SortStableFunc(list, func(a, b catalog.Variant[T]) int { return compare(a.Item, b.Item) })
	return list
}

// rows renders a slice of one of package abi's row types.
func rows[T any](c *catalog.Catalog, list []catalog.Variant[T]) *jen.Statement {
	var items []jen.Code
	for _, v := range list {
		items = append(items, jen.Values(append(fieldsOf(v.Item), jen.Id("In").Op(":").Add(releaseSet(c, v.In)))...))
	}
	return jen.Index().Qual(abiPkg, reflect.TypeFor[T]().Name()).Add(lines(items...))
}

// fieldsOf renders the fields of a flat struct that are not zero.
func fieldsOf(row any) []jen.Code {
	var fields []jen.Code
	for field, value := range reflect.ValueOf(row).Fields() {
		if value.IsZero() {
			continue
		}
		key := jen.Id(field.Name).Op(":")
		switch v := value.Interface().(type) {
		case abi.FieldKind:
			key.Qual(abiPkg, v.String())
		case string:
			key.Lit(v)
		default:
			key.Op(fmt.Sprint(v))
		}
		fields = append(fields, key)
	}
	return fields
}
