package emit

import (
	"fmt"
	"math/bits"
	"path"
	"regexp"
	"strings"

	"github.com/gpuprof/gpuprof/gen/internal/catalog"
	"github.com/gpuprof/gpuprof/gen/internal/model"
	"github.com/gpuprof/gpuprof/internal/abi"
)

// A caller writes the typed methods that call a library's functions.
type caller struct {
	file
	// opaque holds, by C name, the handles and callback types that are used.
	opaque map[string]model.Kind
}

// callsFile has the methods whose names are among the used ones. It returns nil if there are none.
func callsFile(c *catalog.Catalog, used map[string]bool) *file {
	w := &caller{file: file{Catalog: c}, opaque: map[string]model.Kind{}}
	var fields, lookups string
	for _, name := range model.Names(c.Union.Functions) {
		if w.methods(name, used) {
			fields += name + " loader.Proc\n"
			lookups += fmt.Sprintf("%s: lib.Proc(%[1]q),\n", name)
		}
	}
	if fields == "" {
		return nil
	}
	imports := []string{loaderPkg}
	if strings.Contains(w.String(), "unsafe.Pointer") {
		imports = append(imports, "unsafe")
	}

	f, missing := newGoFile(c, "", path.Base(c.Profile.Dir), imports...), missingName(c)
	f.document("%s is what a call returns if the library lacks the function. No release gives that number a meaning.",
		missing)
	f.printf("const %s = ^%s(0)\n", missing, c.Profile.Naming.Exported(c.Profile.Status))
	f.document("calls holds the functions of one loaded %s library that this package uses. "+
		"Any can be absent, even if its release declares it: the method then returns %s.", c.Profile.Title, missing)
	f.printf("type calls struct {\n%s}\n", fields)
	f.document("loadCalls looks the functions up in lib.")
	f.printf("func loadCalls(lib *loader.Library) *calls {\n return &calls{\n%s}\n}\n", lookups)
	f.Write(w.Bytes())

	for _, name := range model.Names(w.opaque) {
		goName, what := c.Profile.Naming.Unexported(name), "an opaque handle"
		if w.opaque[name] == model.Callback {
			what = "the address of a C function"
		}
		f.document("%s is %s, %s.", goName, name, what)
		f.printf("type %s uintptr\n", goName)
	}
	return f
}

// opaqueName matches, in a signature, a name that has no bearing on the call.
var opaqueName = regexp.MustCompile(`(handle|func|struct):\w+`)

// prototypes returns the distinct prototypes that the releases give a function,
// oldest first, each with its newest names for parameters and opaque types.
func prototypes(c *catalog.Catalog, name string) []catalog.Variant[*model.Function] {
	var list []catalog.Variant[*model.Function]
	for _, v := range catalog.Variants(c, func(r *model.Release, add func(string)) {
		if f := r.Functions[name]; f != nil {
			add(opaqueName.ReplaceAllString(f.Signature(), "$1"))
		}
	}) {
		newest := c.Releases[bits.Len64(uint64(v.In))-1]
		list = append(list, catalog.Variant[*model.Function]{Item: newest.Functions[name], In: v.In})
	}
	return list
}

// methods writes a method for each prototype of a function, if it is used, and reports whether any is.
// All but the oldest are named after the release that brought them. Only one that returns a status can have a method.
func (w *caller) methods(cName string, used map[string]bool) (written bool) {
	for i, v := range prototypes(w.Catalog, cName) {
		name := w.Profile.Naming.Unexported(cName)
		if i > 0 {
			name += "Since" + identifier(w.Oldest(v.In).Name)
		}
		if used[name] && v.Item.Result.Name == w.Profile.Status {
			w.method(name, cName, v.Item, v.In)
			written = true
		}
	}
	return written
}

func (w *caller) method(name, cName string, fn *model.Function, in abi.Set) {
	var params, args []string
	taken := map[string]bool{"": true, "c": true, "unsafe": true}
	for i, p := range fn.Params {
		id := w.Profile.Naming.Local(p.Name)
		if taken[id] || id[0] <= '9' {
			id = fmt.Sprint("arg", i)
		}
		taken[id] = true
		params = append(params, id+" "+w.goType(p.Type))
		// A pointer is converted inside the call, which keeps its target alive and in place.
		if p.Type.Kind == model.Pointer && hasGoType(*p.Type.Elem) {
			id = "unsafe.Pointer(" + id + ")"
		}
		args = append(args, "uintptr("+id+")")
	}

	declared, status := "", w.goType(fn.Result)
	if in != w.All() {
		declared = ", as declared " + w.When(in)
	}
	w.document("%s calls %s%s.", name, cName, declared)
	w.printf("func (c *calls) %s(%s) %s {\n", name, strings.Join(params, ", "), status)
	w.printf("if c.%s == 0 {\n return %s \n}\n", cName, missingName(w.Catalog))
	w.printf("return %s(c.%s.Call(%s))\n}\n", status, cName, strings.Join(args, ", "))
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

func (w *caller) goType(t model.Type) string {
	switch t.Kind {
	case model.Char:
		return "byte"
	case model.Handle, model.Callback:
		if t.Name == "" {
			return "uintptr"
		}
		w.opaque[t.Name] = t.Kind
		return w.Profile.Naming.Unexported(t.Name)
	case model.Pointer:
		if !hasGoType(*t.Elem) {
			return "unsafe.Pointer"
		}
		return "*" + w.goType(*t.Elem)
	}
	if w.Union.Enums[t.Name] != nil && w.Profile.Exports(t.Name) {
		return w.Profile.Naming.Exported(t.Name)
	}
	return numberType(t)
}

// missingName is the name of the status for a function that the library lacks.
func missingName(c *catalog.Catalog) string {
	return c.Profile.Naming.Unexported(c.Profile.Status) + "Missing"
}
