package emit

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/gpuprof/gpuprof/gen/internal/catalog"
	"github.com/gpuprof/gpuprof/gen/internal/model"
)

// parameterLists returns each way in which the releases have C spell a
// function's parameters, oldest first. A type that is only renamed makes none.
func (h *header) parameterLists(name string) ([]catalog.Variant[string], error) {
	list := catalog.Variants(h.Catalog, func(r *model.Release, add func(string)) {
		if f := r.Functions[name]; f != nil {
			var params []string
			for _, p := range f.Params {
				params = append(params, cType(r, p.Type))
			}
			add(cmp.Or(strings.Join(params, ", "), "void"))
		}
	})
	if len(list) == 0 {
		return nil, fmt.Errorf("no release has a callable function %s", name)
	}
	for _, v := range prototypes(h.Catalog, name) {
		if v.Item.Result.Name != h.Profile.Status {
			return nil, fmt.Errorf("%s does not return %s", name, h.Profile.Status)
		}
	}
	return list, nil
}

// function writes one line of the X-macro.
func (h *header) function(name string) error {
	list, err := h.parameterLists(name)
	if err != nil {
		return err
	}
	if len(list) > 1 {
		from, to := h.Oldest(list[0].In).Functions[name], h.Oldest(list[1].In).Functions[name]
		return fmt.Errorf("%s changes from %s to %s %s", name, from.Signature(), to.Signature(), h.When(list[1].In))
	}
	h.printf(" \\\n\tX(%s, (%s))%s", name, list[0].Item, h.note(list[0].In))
	return nil
}

// changing writes a pointer type for each of a function's prototypes.
func (h *header) changing(name string) error {
	list, err := h.parameterLists(name)
	if err != nil {
		return err
	}
	h.printf("\n// %s\n", name)
	for _, v := range list {
		h.printf("typedef uint32_t (*%s_%s)(%s);%s\n", name, identifier(h.Oldest(v.In).Name), v.Item, h.note(v.In))
	}
	return nil
}

// cType spells a parameter's type without any of the vendor's names.
func cType(r *model.Release, t model.Type) string {
	switch t.Kind {
	case model.Char:
		return "char"
	case model.Uint, model.Int:
		return fmt.Sprintf("%s%d_t", t.Kind, t.Bits)
	case model.Float:
		if t.Bits == 32 {
			return "float"
		}
		return "double"
	case model.Handle, model.Callback:
		if r.Structs[t.Name] != nil {
			return "uint64_t" // a struct that is one integer
		}
		return "void *"
	case model.Pointer:
		elem := cType(r, *t.Elem)
		if t.Elem.Kind == model.Char {
			elem = "const char" // takes a string of either kind
		}
		if strings.HasSuffix(elem, "*") {
			return elem + "*"
		}
		return elem + " *"
	default:
		return "void"
	}
}
