package html

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/google/pprof/profile"

	"github.com/gpuprof/gpuprof/internal/stacks"
	"github.com/gpuprof/gpuprof/tracing"
	"github.com/gpuprof/gpuprof/tracing/internal/callers"
	"github.com/gpuprof/gpuprof/tracing/internal/display"
)

const (
	// maxBoxes bounds a flame graph's part of the page. The narrowest are left out.
	maxBoxes = 20_000
	// A box has at least the whole time over narrowestBox.
	narrowestBox = 100_000
)

// flameData is a flame graph as the page's script reads it.
type flameData struct {
	Frames []flameFrame `json:"frames"`
	// Boxes have a depth, an index of Frames and nanoseconds. Each comes before those within it.
	Boxes [][3]int64 `json:"boxes"`
	Total int64      `json:"total"`
	// Narrowest is the time below which boxes were left out, or zero if none was.
	Narrowest int64    `json:"narrowest"`
	Notices   []string `json:"notices"`
}

type flameFrame struct {
	Name  string `json:"name"`
	Place string `json:"place"`
	// Kind chooses its colour: work, region, user or library.
	Kind string `json:"kind"`
}

// A branch is the rest of a sample's frames, innermost first, and its time.
type branch struct {
	path []*profile.Location
	time int64
}

// flame builds a flameData.
type flame struct {
	short display.Names
	flameData
	indexes map[*profile.Location]int64
	least   int64
}

// flameOf returns nil if no work has a stack or a region.
func flameOf(sum *stacks.Sum) *flameData {
	var all []branch
	var total int64
	for path, time := range sum.Times() {
		all = append(all, branch{path, time})
		total += time
	}
	isPlaced := func(b branch) bool {
		return len(b.path) > 1 && !strings.HasPrefix(frameOf(b.path[1]).Function, stacks.NoOrigin)
	}
	if total <= 0 || !slices.ContainsFunc(all, isPlaced) {
		return nil
	}
	for least := total/narrowestBox + 1; ; least *= 2 {
		f := flame{display.Names{}, flameData{Total: total}, map[*profile.Location]int64{}, least}
		if f.add(all, 0) {
			for _, notice := range sum.Notices() {
				f.Notices = append(f.Notices, notice.Text)
			}
			return &f.flameData
		}
	}
}

// add adds a box for each outermost frame of the branches, the widest first. It reports whether all fit.
func (f *flame) add(branches []branch, depth int64) bool {
	within, times := map[*profile.Location][]branch{}, map[*profile.Location]int64{}
	for _, b := range branches {
		if last := len(b.path) - 1; last >= 0 {
			within[b.path[last]] = append(within[b.path[last]], branch{b.path[:last], b.time})
			times[b.path[last]] += b.time
		}
	}
	widestFirst := func(a, b *profile.Location) int {
		return cmp.Or(cmp.Compare(times[b], times[a]), cmp.Compare(a.ID, b.ID))
	}
	for _, l := range slices.SortedFunc(maps.Keys(within), widestFirst) {
		if times[l] < f.least {
			f.Narrowest = f.least
			break
		}
		f.Boxes = append(f.Boxes, [3]int64{depth, f.index(l, len(within[l][0].path) == 0), times[l]})
		if len(f.Boxes) > maxBoxes || !f.add(within[l], depth+1) {
			return false
		}
	}
	return true
}

func frameOf(l *profile.Location) tracing.Frame {
	at := l.Line[0]
	return tracing.Frame{Function: at.Function.Name, File: at.Function.Filename, Line: int(at.Line)}
}

func (f *flame) index(l *profile.Location, isWork bool) int64 {
	i, known := f.indexes[l]
	if known {
		return i
	}
	frame := frameOf(l)
	shown := flameFrame{
		label(frame.Function), display.CutStart(callers.Place(frame.File, frame.Line), labelBytes), "library",
	}
	switch {
	case isWork:
		shown.Name, shown.Kind = f.short.Of(frame.Function, shortWidth), "work"
	case strings.HasPrefix(frame.Function, stacks.RegionPrefix):
		shown.Kind = "region"
	case callers.OwnerOf(frame) == callers.User:
		shown.Kind = "user"
	}
	f.indexes[l] = int64(len(f.Frames))
	f.Frames = append(f.Frames, shown)
	return f.indexes[l]
}
