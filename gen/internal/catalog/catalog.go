// Package catalog is the union of an SDK's releases, patched and ready to emit.
package catalog

import (
	"maps"
	"math/bits"
	"slices"

	"github.com/gpuprof/gpuprof/gen/internal/description"
	"github.com/gpuprof/gpuprof/gen/internal/model"
	"github.com/gpuprof/gpuprof/gen/internal/profile"
	"github.com/gpuprof/gpuprof/internal/abi"
)

// A Catalog holds every release of one SDK, as its profile refines them.
type Catalog struct {
	Profile  *profile.Profile
	Releases []*model.Release // oldest first
	Enums    []Enum           // sorted by name
	// Union has each enum, struct and function of any release, as the newest one that has it declares it.
	Union *model.Release
}

// New applies a profile to a description.
func New(p *profile.Profile, d *description.Description) (*Catalog, error) {
	c := &Catalog{Profile: p, Union: model.NewRelease(abi.Release{})}
	for _, raw := range d.Releases {
		r, err := p.Refine(raw)
		if err != nil {
			return nil, err
		}
		c.Releases = append(c.Releases, r)
		maps.Copy(c.Union.Enums, r.Enums)
		maps.Copy(c.Union.Structs, r.Structs)
		maps.Copy(c.Union.Functions, r.Functions)
	}
	for _, name := range model.Names(c.Union.Enums) {
		c.Enums = append(c.Enums, c.enum(name, d.Pins))
	}
	return c, nil
}

// A Variant is something with the releases in which it is so.
type Variant[T any] struct {
	Item T
	In   abi.Set
}

// Variants collects the items that of adds for each release, and merges the equal
// ones. They come in order of first appearance.
func Variants[T comparable](c *Catalog, of func(r *model.Release, add func(T))) []Variant[T] {
	var variants []Variant[T]
	index := map[T]int{}
	for i, r := range c.Releases {
		of(r, func(item T) {
			at, ok := index[item]
			if !ok {
				at = len(variants)
				index[item] = at
				variants = append(variants, Variant[T]{Item: item})
			}
			variants[at].In |= 1 << i
		})
	}
	return variants
}

// Oldest returns the first release of a set.
func (c *Catalog) Oldest(s abi.Set) *model.Release {
	return c.Releases[bits.TrailingZeros64(uint64(s))]
}

// All returns the set of every release.
func (c *Catalog) All() abi.Set { return 1<<len(c.Releases) - 1 }

// When puts a set of releases into words: "since 12.4", "in 12.1 to 12.9".
func (c *Catalog) When(s abi.Set) string {
	return description.JoinRuns(s, " and ", func(first, last int) string {
		from := c.Releases[first].Name
		switch last {
		case len(c.Releases) - 1:
			return "since " + from
		case first:
			return "in " + from
		}
		return "in " + from + " to " + c.Releases[last].Name
	})
}

// Exported returns the enums that get a Go type.
func (c *Catalog) Exported() []Enum {
	return slices.DeleteFunc(slices.Clone(c.Enums), func(e Enum) bool { return !c.Profile.Exports(e.Name) })
}
