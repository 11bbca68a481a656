// Package catalog is the union of an SDK's releases, patched and ready to emit.
package catalog

import (
	"fmt"
	"maps"
	"math/bits"
	"slices"
	"strings"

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
}

// New applies a profile to a description.
func New(p *profile.Profile, d *description.Description) (*Catalog, error) {
	c := &Catalog{Profile: p}
	for _, raw := range d.Releases {
		r, err := p.Refine(raw)
		if err != nil {
			return nil, err
		}
		c.Releases = append(c.Releases, r)
	}
	for _, name := range Union(c, func(r *model.Release) map[string]*model.Enum { return r.Enums }) {
		c.Enums = append(c.Enums, c.enum(name, d.Pins))
	}
	return c, nil
}

// Union returns, sorted, the names that any release has in one of its maps.
func Union[V any](c *Catalog, of func(*model.Release) map[string]V) []string {
	names := map[string]V{}
	for _, r := range c.Releases {
		maps.Copy(names, of(r))
	}
	return model.Names(names)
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
	var parts []string
	for _, span := range description.Spans(s) {
		first, last := c.Releases[span.First].Name, c.Releases[span.Last].Name
		switch span.Last {
		case len(c.Releases) - 1:
			parts = append(parts, "since "+first)
		case span.First:
			parts = append(parts, "in "+first)
		default:
			parts = append(parts, fmt.Sprintf("in %s to %s", first, last))
		}
	}
	return strings.Join(parts, " and ")
}

// Enum returns the enum with the given C name.
func (c *Catalog) Enum(name string) (Enum, bool) {
	i := slices.IndexFunc(c.Enums, func(e Enum) bool { return e.Name == name })
	if i < 0 {
		return Enum{}, false
	}
	return c.Enums[i], true
}

// Exported returns the enums that get a Go type.
func (c *Catalog) Exported() []Enum {
	return slices.DeleteFunc(slices.Clone(c.Enums), func(e Enum) bool { return !c.Profile.Exports(e.Name) })
}
