// Package metrics interprets AMD's counter definitions, whether they come
// from the SDK or from its file: which add up, their units, and the portable names.
package metrics

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/gpuprof/gpuprof/tracing"
)

// Definition is one counter of one chip. A derived counter has an Expression, and
// a hardware counter a Block.
type Definition struct {
	Name, Description, Block, Expression string
	// ID is the SDK's, and zero in a definition from its file.
	ID uint64
}

// ReadFile returns the definitions in a counter_defs.yaml or a config.yaml, by chip. It is nil
// unless the program imports package definitions, which profiler must not: that
// would give every user a YAML library.
var ReadFile func(path string) (map[string][]Definition, error)

// Catalogue is what one chip can count. It is for one goroutine at a time.
type Catalogue struct {
	chip        string
	definitions map[string]Definition
	shapes      map[string]shape
	depth       int // of the expression that is being read
}

// New keeps the last of several definitions with one name.
func New(chip string, definitions []Definition) *Catalogue {
	c := &Catalogue{chip: chip, definitions: map[string]Definition{}, shapes: map[string]shape{}}
	for _, d := range definitions {
		c.definitions[d.Name] = d
	}
	return c
}

// ID is zero for a name that the chip lacks.
func (c *Catalogue) ID(name string) uint64 { return c.definitions[name].ID }

// Rate reports whether a counter's values over two spans of time do not add up to
// its value over both.
func (c *Catalogue) Rate(name string) bool { return c.shapeOf(name).degree != linear }

func (c *Catalogue) names() []string { return slices.Sorted(maps.Keys(c.definitions)) }

// List gives the portable counters, the parts of flops, and then AMD's by name.
func (c *Catalogue) List() []tracing.Counter {
	list := c.listPortable()
	for _, name := range c.names() {
		d := c.definitions[name]
		counter := tracing.Counter{
			Name: name, Unit: c.unit(d), Block: c.shapeOf(name).block,
			Description: strings.Join(strings.Fields(d.Description), " "),
		}
		if counter.Block == "" {
			counter.Block = severalBlocks
		}
		list = append(list, counter)
	}
	return list
}

var (
	// 400 is for a numerator that counts every fourth cycle.
	percentage   = regexp.MustCompile(`^[14]00\*|\*100$`)
	cycles       = regexp.MustCompile(`_CYCLES(_(sum|max|min|avr))?$|^GRBM_(COUNT|GUI_ACTIVE)$`)
	instructions = regexp.MustCompile(`^SQ_INSTS_`)
)

// unit goes by the name and the expression, as the SDK has no units.
func (c *Catalogue) unit(d Definition) string {
	switch {
	case slices.Contains([]string{"FETCH_SIZE", "FetchSize", "WRITE_SIZE", "WriteSize"}, d.Name):
		return "KiB"
	case c.Rate(d.Name) && percentage.MatchString(d.Expression):
		return "percent"
	case cycles.MatchString(d.Name) && !strings.HasPrefix(d.Name, "SQ_"): // that block counts some in fours
		return "cycle"
	case instructions.MatchString(d.Name) && !strings.Contains(d.Name, "OPS"):
		return "instruction"
	}
	return ""
}
