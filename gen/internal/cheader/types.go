package cheader

import (
	"cmp"

	"modernc.org/cc/v4"

	"github.com/gpuprof/gpuprof/gen/internal/model"
	"github.com/gpuprof/gpuprof/gen/internal/profile"
)

// record is what struct and union types have in common.
type record interface {
	cc.Type
	NumFields() int
	FieldByIndex(int) *cc.Field
	Tag() cc.Token
}

func isRecord(t cc.Type) bool {
	_, ok := t.(record)
	return ok
}

func tagOf(t cc.Type) string {
	if rec, ok := t.(record); ok {
		tag := rec.Tag()
		return tag.SrcStr()
	}
	return ""
}

func typedefName(t cc.Type) string {
	if d := t.Typedef(); d != nil {
		return d.Name()
	}
	return ""
}

func (r *reader) convert(t cc.Type) model.Type {
	bits := int(t.Size()) * 8
	switch t := t.(type) {
	case *cc.EnumType:
		kind := model.Uint
		if t.Min() < 0 {
			kind = model.Int
		}
		return model.Type{Kind: kind, Bits: bits, Name: r.enumName(t)}
	case *cc.ArrayType:
		elem := r.convert(t.Elem())
		return model.Type{Kind: model.Array, Len: max(0, int(t.Len())), Elem: &elem}
	case *cc.FunctionType:
		return model.Type{Kind: model.Callback, Name: typedefName(t)}
	case *cc.PointerType:
		return r.pointer(t)
	case record:
		return model.Type{Kind: model.Record, Name: cmp.Or(typedefName(t), tagOf(t))}
	}
	switch {
	case t.Kind() == cc.Void:
		return model.Type{Kind: model.Void}
	case t.Kind() == cc.Char:
		return model.Type{Kind: model.Char}
	case !cc.IsIntegerType(t):
		return model.Type{Kind: model.Float, Bits: bits}
	case cc.IsSignedInteger(t):
		return model.Type{Kind: model.Int, Bits: bits}
	default:
		return model.Type{Kind: model.Uint, Bits: bits}
	}
}

func (r *reader) pointer(t *cc.PointerType) model.Type {
	name, to := typedefName(t), t.Elem()
	switch {
	case to.Kind() == cc.Function:
		return model.Type{Kind: model.Callback, Name: cmp.Or(name, typedefName(to))}
	case name != "" && (to.Kind() == cc.Void || isRecord(to) && to.IsIncomplete()):
		return model.Type{Kind: model.Handle, Name: name}
	}
	elem := r.convert(to)
	return model.Type{Kind: model.Pointer, Elem: &elem}
}

func (r *reader) function(t *cc.FunctionType) *model.Function {
	f := &model.Function{Result: r.argument(t.Result()), Variadic: t.IsVariadic()}
	for _, p := range t.Parameters() {
		if p.Type().Kind() != cc.Void {
			f.Params = append(f.Params, model.Param{Name: p.Name(), Type: r.argument(p.Type().Decay())})
		}
	}
	return f
}

// argument converts a type that is passed by value. A struct of one 64-bit
// integer travels in a register like that integer, so it is a handle. So is a
// union of such integers and pointers.
func (r *reader) argument(t cc.Type) model.Type {
	converted := r.convert(t)
	rec, ok := t.(record)
	if !ok || t.Size() != 8 {
		return converted
	}
	for i := range rec.NumFields() {
		member := rec.FieldByIndex(i).Type()
		if member.Size() != 8 || !cc.IsIntegerType(member) && (t.Kind() != cc.Union || member.Kind() != cc.Ptr) {
			return converted
		}
	}
	converted.Kind = model.Handle
	return converted
}

func (r *reader) layout(t cc.Type) *model.Struct {
	s := &model.Struct{Size: int(t.Size())}
	r.flatten(s, t.(record), "", 0, false)
	return s
}

// flatten appends the members of t, which lies at offset base of s.
func (r *reader) flatten(s *model.Struct, t record, prefix string, base int, inUnion bool) {
	inUnion = inUnion || t.Kind() == cc.Union
	for i := range t.NumFields() {
		member := t.FieldByIndex(i)
		name, offset := member.Name(), base+int(member.Offset())
		if nested, ok := member.Type().(record); ok && !r.opaque(nested) {
			if name != "" {
				name += "."
			}
			r.flatten(s, nested, prefix+name, offset, inUnion)
			continue
		}
		if name == "" { // a bit-field that only pads
			continue
		}
		f := model.Field{
			Path: prefix + name, Offset: offset, Size: max(0, int(member.Type().Size())),
			Type: r.convert(member.Type()), InUnion: inUnion,
		}
		if member.IsBitfield() {
			f.Size, f.BitOffset, f.Bits = int(member.AccessBytes()), member.OffsetBits(), int(member.ValueBits())
		}
		s.Fields = append(s.Fields, f)
	}
}

// opaque reports whether the profile leaves out a struct's members, or they are
// declared outside the SDK's own headers.
func (r *reader) opaque(t record) bool {
	if profile.Matches(r.profile.Headers.Opaque, cmp.Or(typedefName(t), tagOf(t))) {
		return true
	}
	for i := range t.NumFields() {
		if d := t.FieldByIndex(i).Declarator(); d != nil {
			return !r.owns(d)
		}
	}
	return false
}
