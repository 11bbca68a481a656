package profile

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gpuprof/gpuprof/gen/internal/model"
)

// refineFunctions drops the functions that are not to be called. In the rest, a
// pointer to a struct that some function takes as a handle points to that handle.
func (p *Profile) refineFunctions(r *model.Release) {
	handles := map[string]bool{}
	for name, f := range r.Functions {
		for _, param := range f.Params {
			if param.Type.Kind == model.Handle {
				handles[param.Type.Name] = true
			}
		}
		if reason := cmp.Or(p.Omit[name], uncallable(f)); reason != "" {
			r.Skipped[name] = reason
			delete(r.Functions, name)
		}
	}
	for name, f := range r.Functions {
		refined := &model.Function{Result: f.Result, Params: slices.Clone(f.Params)}
		for i, param := range f.Params {
			if t := param.Type; t.Kind == model.Pointer && t.Elem.Kind == model.Record && handles[t.Elem.Name] {
				refined.Params[i].Type.Elem = &model.Type{Kind: model.Handle, Name: t.Elem.Name}
			}
		}
		r.Functions[name] = refined
	}
}

// maxParams is how many arguments loader.Proc.Call passes.
const maxParams = 12

// uncallable says why f cannot be called with integer registers alone, or
// returns "" if it can.
func uncallable(f *model.Function) string {
	if f.Variadic {
		return "not callable: it is variadic"
	}
	if len(f.Params) > maxParams {
		return fmt.Sprintf("not callable: it has more than %d parameters", maxParams)
	}
	types := []model.Type{f.Result}
	for _, p := range f.Params {
		types = append(types, p.Type)
	}
	for _, t := range types {
		switch {
		case t.Kind == model.Float:
			return "not callable: it passes a floating-point number by value"
		case t.Kind == model.Record:
			return "not callable: it passes a struct by value"
		case t.Bits > 64:
			return "not callable: it passes an integer wider than a register"
		}
	}
	return ""
}
