package timeline

import (
	"fmt"
	"slices"

	"github.com/gpuprof/gpuprof/tracing"
)

// maxRegions is how many ranges can be open as regions on one thread or stream.
const maxRegions = 256

// A path is the number of a list of regions. Zero is the empty list.
type path uint32

type step struct {
	outer path
	name  Text
}

// A lane is a thread, or a stream of a device.
type lane struct {
	process    uint32
	onDevice   bool
	device, id uint64
}

type openRange struct {
	name Text
	end  uint64
	path path // zero until something needs it
}

// A stack is the open ranges of a lane, outermost first.
type stack struct {
	open []openRange
	// shared is the number of the last range for all threads that it has had.
	shared int
}

// regions follows the ranges that are open as records go by in time order.
type regions struct {
	trace   *Trace
	open    map[lane]*stack
	steps   []step // by path, from 1
	paths   map[step]path
	origins map[path]*tracing.Origin // a cache
	// everywhere is the last range for all threads, and shared how many there were.
	everywhere openRange
	shared     int
}

func newRegions(t *Trace) *regions {
	return &regions{trace: t, open: map[lane]*stack{}, paths: map[step]path{}, origins: map[path]*tracing.Origin{}}
}

// place notes a range, and gives a call or work the regions around it.
func (g *regions) place(r *Record) {
	at := lane{process: r.Process, id: uint64(r.Thread)}
	if r.Kind == DeviceRange || r.Kind.isWork() {
		at = lane{r.Process, true, r.Device, r.Stream}
	} else if r.Kind > Driver {
		return
	}
	s, isRange := g.open[at], r.Kind == Range || r.Kind == DeviceRange
	if s == nil {
		if !isRange && (at.onDevice || g.shared == 0) || !g.trace.Reserve(0) {
			return
		}
		s = new(stack)
		g.open[at] = s
	}
	if r.Flags&Everywhere != 0 {
		g.everywhere, g.shared = openRange{name: r.Name, end: r.End}, g.shared+1
	} else if !at.onDevice && s.shared != g.shared && len(s.open) < maxRegions {
		s.open = slices.Insert(s.open, 0, g.everywhere)
		for i := range s.open {
			s.open[i].path = 0
		}
	}
	open := &s.open
	s.shared = g.shared
	closeBefore(open, r)
	if isRange && len(*open) == maxRegions {
		g.trace.Notice(fmt.Sprintf("Ranges nested more than %d deep are not regions.", maxRegions))
	} else if isRange && (len(*open) < cap(*open) || g.trace.Reserve(48*len(*open))) {
		*open = append(*open, openRange{name: r.Name, end: r.End})
	}
	if r.Correlation != 0 || r.Kind.isWork() {
		r.regions = g.pathOf(*open)
	}
}

// closeBefore drops the ranges that r is not in. Ranges can overlap without nesting,
// and then those that stay have new paths.
func closeBefore(open *[]openRange, r *Record) {
	kept := (*open)[:0]
	for i, o := range *open {
		if r.Start < o.end || r.End <= o.end {
			if len(kept) < i {
				o.path = 0
			}
			kept = append(kept, o)
		}
	}
	*open = kept
}

func (g *regions) pathOf(open []openRange) (p path) {
	for i := range open {
		o := &open[i]
		if o.path == 0 {
			s := step{p, o.name}
			if o.path = g.paths[s]; o.path == 0 && g.trace.Reserve(0) {
				g.steps = append(g.steps, s)
				o.path = path(len(g.steps))
				g.paths[s] = o.path
			}
		}
		p = o.path
	}
	return p
}

func (g *regions) origin(p path) *tracing.Origin {
	o := g.origins[p]
	if o != nil || p == 0 {
		return o
	}
	o = &tracing.Origin{}
	for at := p; at != 0; at = g.steps[at-1].outer {
		o.Regions = append(o.Regions, g.trace.String(g.steps[at-1].name))
	}
	slices.Reverse(o.Regions)
	if len(g.origins) == 1<<12 {
		clear(g.origins)
	}
	g.origins[p] = o
	return o
}
