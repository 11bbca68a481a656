package stacks

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/google/pprof/profile"

	"github.com/gpuprof/gpuprof/internal/counters"
	"github.com/gpuprof/gpuprof/internal/names"
	"github.com/gpuprof/gpuprof/tracing"
)

// maxCounters bounds the sample types of counters. Every sample has a value of each.
const maxCounters = 32

// counterSums holds the totals of the kernels' additive counters.
type counterSums struct {
	names []string
	// totals has an entry for each row that has counters, in the order of names.
	totals [][maxCounters]float64
	// These count kernels.
	counted, distorted uint64
	// leftOut says that some counter had no room.
	leftOut bool
}

func (c counterSums) clone() counterSums {
	c.names, c.totals = slices.Clone(c.names), slices.Clone(c.totals)
	return c
}

// add adds a kernel to its row.
func (c *counterSums) add(r *row, e *tracing.Event) {
	if e.Flags&tracing.Distorted != 0 {
		c.distorted++
	}
	if len(e.Counters) > 0 {
		c.counted++
	}
	for _, v := range e.Counters {
		if v.Rate || math.IsNaN(v.Value) || math.IsInf(v.Value, 0) {
			continue
		}
		i := slices.Index(c.names, v.Name)
		if i < 0 {
			if len(c.names) == maxCounters || len(v.Name) > maxTextBytes {
				c.leftOut = true
				continue
			}
			i = len(c.names)
			c.names = append(c.names, v.Name)
		}
		c.of(r)[i] += v.Value
	}
}

// of returns the totals of a row, which it makes if need be.
func (c *counterSums) of(r *row) *[maxCounters]float64 {
	if r.counters == 0 {
		c.totals = append(c.totals, [maxCounters]float64{})
		r.counters = len(c.totals)
	}
	return &c.totals[r.counters-1]
}

func (c *counterSums) appendTypes(types []*profile.ValueType) []*profile.ValueType {
	for _, name := range c.names {
		t := &profile.ValueType{Type: names.Escape(cmp.Or(name, unnamed)), Unit: "count"}
		switch name {
		case tracing.DRAMReadBytes, tracing.DRAMWriteBytes:
			t.Unit = "bytes"
		case counters.Duration:
			t.Unit = "nanoseconds"
		}
		for slices.ContainsFunc(types, func(other *profile.ValueType) bool { return other.Type == t.Type }) {
			t.Type = "counter_" + t.Type
		}
		types = append(types, t)
	}
	return types
}

// appendValues appends the totals of a row, as the whole numbers that pprof takes.
func (c *counterSums) appendValues(values []int64, r *row) []int64 {
	const limit = 1 << 62
	for i := range c.names {
		var total float64
		if r.counters != 0 {
			total = c.totals[r.counters-1][i]
		}
		values = append(values, int64(math.Round(min(max(total, -limit), limit))))
	}
	return values
}

// comments returns the profile's comments about counters. all is the number of kernels.
func (c *counterSums) comments(all uint64) (comments []string) {
	if c.distorted > 0 {
		comments = append(comments,
			fmt.Sprintf("Times are distorted: %d of the %d kernels ran alone or were replayed for counters.",
				c.distorted, all))
	}
	if len(c.names) > 0 && c.counted < all {
		comments = append(comments, fmt.Sprintf("Counters cover %d of the %d kernels.", c.counted, all))
	}
	if c.leftOut {
		comments = append(comments,
			fmt.Sprintf("Some counters were left out: a profile takes the first %d.", maxCounters))
	}
	return comments
}
