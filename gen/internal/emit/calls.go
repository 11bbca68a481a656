package emit

import (
	"fmt"
	"math/bits"
	"regexp"
	"slices"

	"github.com/dave/jennifer/jen"

	"github.com/gpuprof/gpuprof/gen/internal/catalog"
	"github.com/gpuprof/gpuprof/gen/internal/model"
)

// A caller writes the table of symbols and a typed method for each.
type caller struct {
	*catalog.Catalog
	file *jen.File
	// opaque holds, by C name, the handles and callback types that are used.
	opaque map[string]model.Kind
}

// callsFile has the methods whose names are among the used ones. It returns nil if there are none.
func callsFile(c *catalog.Catalog, used map[string]bool) *jen.File {
	var methods []method
	var names []string
	for _, name := range catalog.Union(c, func(r *model.Release) map[string]*model.Function { return r.Functions }) {
		wanted := slices.DeleteFunc(methodsOf(c, name), func(m method) bool { return !used[m.name] })
		if len(wanted) > 0 {
			methods, names = append(methods, wanted...), append(names, name)
		}
	}
	if len(methods) == 0 {
		return nil
	}
	w := caller{Catalog: c, file: newFile(c.Profile.Dir), opaque: map[string]model.Kind{}}
	f := w.file
	document(f, missingName(c)+
		" is what a call returns if the library lacks the function. No release gives that number a meaning.")
	f.Const().Id(missingName(c)).Op("=").Op("^").Id(c.Profile.Naming.Exported(c.Profile.Status)).Call(jen.Lit(0))

	var fields, lookups []jen.Code
	for _, name := range names {
		fields = append(fields, jen.Id(name).Qual(loaderPkg, "Proc"))
		lookups = append(lookups, jen.Id(name).Op(":").Id("lib").Dot("Proc").Call(jen.Lit(name)))
	}
	document(f, fmt.Sprintf("calls holds the functions of one loaded %s library that this package uses. "+
		"Any can be absent, even if its release declares it: the method then returns %s.",
		c.Profile.Title, missingName(c)))
	f.Type().Id("calls").Struct(fields...)
	document(f, "loadCalls looks the functions up in lib.")
	f.Func().Id("loadCalls").Params(jen.Id("lib").Op("*").Qual(loaderPkg, "Library")).Op("*").Id("calls").Block(
		jen.Return(jen.Op("&").Id("calls").Add(lines(lookups...))),
	)

	for _, m := range methods {
		w.method(m)
	}
	for _, name := range model.Names(w.opaque) {
		goName, what := c.Profile.Naming.Unexported(name), "an opaque handle"
		if w.opaque[name] == model.Callback {
			what = "the address of a C function"
		}
		document(f, fmt.Sprintf("%s is %s, %s.", goName, name, what))
		f.Type().Id(goName).Uintptr()
	}
	return f
}

// opaqueName matches, in a signature, a name that has no bearing on the call.
var opaqueName = regexp.MustCompile(`(handle|func|struct):\w+`)

// prototypes returns the distinct prototypes that the releases give a function,
// oldest first, each with its newest names for parameters and opaque types.
func prototypes(c *catalog.Catalog, name string) []catalog.Variant[*model.Function] {
	var list []catalog.Variant[*model.Function]
	for _, v := range catalog.Variants(c, func(r *model.Release) []string {
		if f := r.Functions[name]; f != nil {
			return []string{opaqueName.ReplaceAllString(f.Signature(), "$1")}
		}
		return nil
	}) {
		newest := c.Releases[bits.Len64(uint64(v.In))-1]
		list = append(list, catalog.Variant[*model.Function]{Item: newest.Functions[name], In: v.In})
	}
	return list
}

// A method calls a function by one of its prototypes.
type method struct {
	name, cName string
	catalog.Variant[*model.Function]
}

// methodsOf has a method for each prototype of a function. All but the oldest are named
// after the release that brought them.
func methodsOf(c *catalog.Catalog, cName string) (methods []method) {
	for i, v := range prototypes(c, cName) {
		name := c.Profile.Naming.Unexported(cName)
		if i > 0 {
			name += "Since" + identifier(c.Releases[bits.TrailingZeros64(uint64(v.In))].Name)
		}
		methods = append(methods, method{name, cName, v})
	}
	return methods
}

func (w caller) isStatus(t model.Type) bool { return t.IsInteger() && t.Name == w.Profile.Status }

func (w caller) method(m method) {
	name, cName, fn := m.name, m.cName, m.Item
	doc := name + " calls " + cName
	if m.In != w.All() {
		doc += ", as declared " + w.When(m.In)
	}
	if !w.isStatus(fn.Result) {
		doc += ". It reports false if the library lacks the function"
	}
	document(w.file, doc+".")

	var params, args []jen.Code
	taken := map[string]bool{"": true, "c": true, "unsafe": true}
	for i, p := range fn.Params {
		id := w.Profile.Naming.Local(p.Name)
		if taken[id] || id[0] <= '9' {
			id = fmt.Sprint("arg", i)
		}
		taken[id] = true
		params = append(params, jen.Id(id).Add(w.goType(p.Type)))
		// A pointer is converted inside the call, which keeps its target alive and in place.
		if p.Type.Kind == model.Pointer && hasGoType(*p.Type.Elem) {
			args = append(args, jen.Uintptr().Call(jen.Qual("unsafe", "Pointer").Call(jen.Id(id))))
		} else {
			args = append(args, jen.Uintptr().Call(jen.Id(id)))
		}
	}
	call := jen.Id("c").Dot(cName).Dot("Call").Call(args...)

	var results, absent *jen.Statement
	var body []jen.Code
	switch t := fn.Result; {
	case w.isStatus(t):
		results, absent = w.goType(t), jen.Id(missingName(w.Catalog))
		body = append(body, jen.Return(w.goType(t).Call(call)))
	case t.Kind == model.Void:
		results, absent = jen.Bool(), jen.False()
		body = append(body, call, jen.Return(jen.True()))
	case t.Kind == model.Pointer:
		results, absent = jen.Params(jen.Uintptr(), jen.Bool()), jen.List(jen.Lit(0), jen.False())
		body = append(body, jen.Return(call, jen.True()))
	default:
		results, absent = jen.Params(w.goType(t), jen.Bool()), jen.List(jen.Lit(0), jen.False())
		body = append(body, jen.Return(w.goType(t).Call(call), jen.True()))
	}
	guard := jen.If(jen.Id("c").Dot(cName).Op("==").Lit(0)).Block(jen.Return(absent))
	w.file.Func().Params(jen.Id("c").Op("*").Id("calls")).Id(name).Params(params...).Add(results).
		Block(append([]jen.Code{guard}, body...)...)
}

// hasGoType reports whether a pointer to t can be a typed Go pointer.
func hasGoType(t model.Type) bool {
	switch t.Kind {
	case model.Pointer:
		return hasGoType(*t.Elem)
	case model.Void, model.Record, model.Array:
		return false
	default:
		return t.Bits <= 64
	}
}

func (w caller) goType(t model.Type) *jen.Statement {
	switch t.Kind {
	case model.Char:
		return jen.Byte()
	case model.Handle, model.Callback:
		if t.Name == "" {
			return jen.Uintptr()
		}
		w.opaque[t.Name] = t.Kind
		return jen.Id(w.Profile.Naming.Unexported(t.Name))
	case model.Pointer:
		if !hasGoType(*t.Elem) {
			return jen.Qual("unsafe", "Pointer")
		}
		return jen.Op("*").Add(w.goType(*t.Elem))
	}
	if _, ok := w.Enum(t.Name); ok && w.Profile.Exports(t.Name) {
		return jen.Id(w.Profile.Naming.Exported(t.Name))
	}
	return numberType(t)
}

// missingName is the name of the status for a function that the library lacks.
func missingName(c *catalog.Catalog) string {
	return c.Profile.Naming.Unexported(c.Profile.Status) + "Missing"
}
