package catalog

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/gpuprof/gpuprof/gen/internal/description"
	"github.com/gpuprof/gpuprof/gen/internal/model"
	"github.com/gpuprof/gpuprof/gen/internal/profile"
	"github.com/gpuprof/gpuprof/internal/abi"
)

// An Enum is a C enum over all releases.
type Enum struct {
	Name string
	Type model.Type
	In   abi.Set
	// Constants is sorted by value. Of those that share one, the name that the
	// newest release uses is first.
	Constants []Constant
}

// A Constant is an enumerator over all releases.
type Constant struct {
	Name string
	// Value is that of the exported constant, which never changes.
	Value int64
	In    abi.Set
	// Numbers holds the numbers that the releases give it, oldest first.
	Numbers []Variant[int64]
}

// differs reports whether some release has both enumerators, with different
// numbers. Otherwise one may be an alias or a new name of the other.
func (k Constant) differs(other Constant) bool {
	for _, a := range k.Numbers {
		for _, b := range other.Numbers {
			if a.In&b.In != 0 && a.Item != b.Item {
				return true
			}
		}
	}
	return false
}

func (c *Catalog) enum(name string, pins map[string]int64) Enum {
	e := Enum{Name: name, Type: c.Union.Enums[name].Type}
	for i, r := range c.Releases {
		if r.Enums[name] != nil {
			e.In |= 1 << i
		}
	}
	index := map[string]int{}
	for _, v := range c.Values(name) {
		at, ok := index[v.Item.Name]
		if !ok {
			at = len(e.Constants)
			index[v.Item.Name] = at
			e.Constants = append(e.Constants, Constant{Name: v.Item.Name})
		}
		k := &e.Constants[at]
		k.In |= v.In
		k.Numbers = append(k.Numbers, Variant[int64]{v.Item.Value, v.In})
	}
	assignValues(e, pins)
	slices.SortFunc(e.Constants, func(a, b Constant) int {
		return cmp.Or(
			cmp.Compare(a.Value, b.Value),
			cmp.Compare(bits.Len64(uint64(b.In)), bits.Len64(uint64(a.In))),
			cmp.Compare(a.Name, b.Name),
		)
	})
	return e
}

// Values returns each name and number that any release has in an enum.
func (c *Catalog) Values(enum string) []Variant[abi.ValueRow] {
	return Variants(c, func(r *model.Release, add func(abi.ValueRow)) {
		for _, v := range r.Values(enum) {
			add(abi.ValueRow{Name: v.Name, Value: v.Number})
		}
	})
}

// assignValues gives each constant its pin, or else its number in the oldest
// release that has it. After a renumbering that number can belong to a constant
// that means something else. The newcomer then takes a spare value, far from
// the vendor's, so that the two stay distinct in Go.
func assignValues(e Enum, pins map[string]int64) {
	holders := map[int64][]Constant{}
	for i := range e.Constants {
		k := &e.Constants[i]
		if pin, pinned := pins[k.Name]; pinned {
			k.Value = pin
			holders[k.Value] = append(holders[k.Value], *k)
		}
	}
	for i := range e.Constants {
		k := &e.Constants[i]
		if _, pinned := pins[k.Name]; pinned {
			continue
		}
		k.Value = k.Numbers[0].Item
		if slices.ContainsFunc(holders[k.Value], k.differs) {
			k.Value = 1 << (e.Type.Bits - 2)
			for len(holders[k.Value]) > 0 {
				k.Value++
			}
		}
		holders[k.Value] = append(holders[k.Value], *k)
	}
}

// Add puts a release into a description, and pins each constant whose value
// that would otherwise change.
func Add(p *profile.Profile, d *description.Description, r *model.Release) error {
	before, err := exportedValues(p, d)
	if err != nil {
		return err
	}
	if err := d.Put(r); err != nil {
		return err
	}
	// A pin can displace another constant, so repeat until nothing moves.
	for moved := true; moved; {
		after, err := exportedValues(p, d)
		if err != nil {
			return err
		}
		moved = false
		for name, value := range before {
			if now, ok := after[name]; ok && now != value {
				d.Pins[name], moved = value, true
			}
		}
	}
	return nil
}

func exportedValues(p *profile.Profile, d *description.Description) (map[string]int64, error) {
	c, err := New(p, d)
	if err != nil {
		return nil, err
	}
	values := map[string]int64{}
	for _, e := range c.Exported() {
		for _, k := range e.Constants {
			values[k.Name] = k.Value
		}
	}
	return values, nil
}
