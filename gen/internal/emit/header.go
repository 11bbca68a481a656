package emit

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strings"

	"github.com/gpuprof/gpuprof/gen/internal/catalog"
	"github.com/gpuprof/gpuprof/gen/internal/model"
	"github.com/gpuprof/gpuprof/internal/abi"
)

// OffsetMacro names the macro that holds a field's offset in the collector's header.
func OffsetMacro(structName, path string) string {
	return "OFFSET_" + structName + "_" + identifier(path)
}

// SizeMacro names the macro that holds a struct's size in the collector's header.
func SizeMacro(structName string) string { return "SIZEOF_" + structName }

// A header is the C header that stands in for the vendor's in the collector.
type header struct{ file }

func collectorHeader(c *catalog.Catalog) ([]byte, error) {
	h := &header{file{Catalog: c}}
	list, prefix := c.Profile.Collector, strings.ToUpper(c.Profile.Name)
	h.printf("// %s\n\n", marker)
	h.printf("// What the collector needs of %s. A number is here only if it is the same in\n", c.Profile.Title)
	h.printf("// every release that has it.\n\n")
	h.printf("#ifndef GPUPROF_%[1]s_ABI_GEN_H\n#define GPUPROF_%[1]s_ABI_GEN_H\n\n#include <stdint.h>\n", prefix)
	var err error // the first
	each := func(entries []string, write func(string) error) {
		for _, entry := range entries {
			err = cmp.Or(err, write(entry))
		}
	}
	each(list.Enums, h.enum)
	each(list.Structs, h.offsets)
	each(list.Changing, h.changing)
	h.printf("\n// X(name, parameters) for each function. All return a status, as uint32_t.\n")
	h.printf("#define %s_FUNCTIONS(X)", prefix)
	each(list.Functions, h.function)
	h.printf("\n\n#endif\n")
	return h.Bytes(), err
}

// note names the releases that have something, unless all do.
func (h *header) note(in abi.Set) string {
	if in == h.All() {
		return ""
	}
	return " /* " + h.When(in) + " */"
}

func (h *header) enum(name string) error {
	i := slices.IndexFunc(h.Enums, func(e catalog.Enum) bool { return e.Name == name })
	if i < 0 {
		return fmt.Errorf("no release has the enum %s", name)
	}
	h.printf("\n// %s\n", name)
	for _, k := range h.Enums[i].Constants {
		if len(k.Numbers) > 1 {
			h.printf("// %s is renumbered between releases.\n", k.Name)
			continue
		}
		n, format := k.Numbers[0].Item, "%d"
		if n > math.MaxInt32 {
			format = "%du"
		} else if n < 0 {
			format = "(%d)"
		}
		h.printf("#define %s %s%s\n", k.Name, fmt.Sprintf(format, n), h.note(k.In))
	}
	return nil
}

// A slot is where a field lies.
type slot struct {
	path         string
	offset, size int
}

func (h *header) offsets(entry string) error {
	name, needs, _ := strings.Cut(entry, ":")
	sizes := catalog.Variants(h.Catalog, func(r *model.Release, add func(int)) {
		if found := r.Structs[name]; found != nil {
			add(found.Size)
		}
	})
	if len(sizes) == 0 {
		return fmt.Errorf("no release has the struct %s", name)
	}
	slots := catalog.Variants(h.Catalog, func(r *model.Release, add func(slot)) {
		if found := r.Structs[name]; found != nil {
			for _, f := range found.Fields {
				if f.Bits == 0 {
					add(slot{f.Path, f.Offset, f.Size})
				}
			}
		}
	})
	byPath := map[string][]catalog.Variant[slot]{}
	for _, v := range slots {
		byPath[v.Item.path] = append(byPath[v.Item.path], v)
	}
	var present abi.Set
	for _, v := range sizes {
		present |= v.In
	}
	for path := range strings.FieldsSeq(needs) {
		if err := h.checkNeeded(byPath[path], present); err != nil {
			return fmt.Errorf("%s.%s %w", name, path, err)
		}
	}

	h.printf("\n// %s\n", name)
	if len(sizes) == 1 {
		h.printf("#define %s %d%s\n", SizeMacro(name), sizes[0].Item, h.note(present))
	}
	slots = slices.DeleteFunc(slots, func(v catalog.Variant[slot]) bool { return len(byPath[v.Item.path]) > 1 })
	for _, v := range sortRows(slots, func(a, b slot) int { return cmp.Compare(a.offset, b.offset) }) {
		h.printf("#define %s %d%s\n", OffsetMacro(name, v.Item.path), v.Item.offset, h.note(v.In))
	}
	return nil
}

// checkNeeded says what makes one offset unfit for a field. A field may come
// later than its struct, but must then stay for as long.
func (h *header) checkNeeded(slots []catalog.Variant[slot], structIn abi.Set) error {
	if len(slots) == 0 {
		return errors.New("is in no release, or is padding or a bit-field")
	}
	if len(slots) > 1 {
		var places []string
		for _, v := range slots {
			places = append(places, fmt.Sprintf("%d bytes at %d %s", v.Item.size, v.Item.offset, h.When(v.In)))
		}
		return fmt.Errorf("moves: %s; pass its offset in the plan instead", strings.Join(places, ", "))
	}
	first := bits.TrailingZeros64(uint64(slots[0].In))
	if gone := (structIn &^ slots[0].In) >> first << first; gone != 0 {
		return fmt.Errorf("is gone %s", h.When(gone))
	}
	return nil
}
