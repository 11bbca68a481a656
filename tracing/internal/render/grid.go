package render

import (
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/gpuprof/gpuprof/internal/names"
	"github.com/gpuprof/gpuprof/tracing/internal/display"
)

const minNameWidth = 16

// grid is a table whose columns are flush right, but for the last. That holds names,
// and gets the room that the others leave.
type grid struct {
	cells [][]string
	names []func(width int) string
}

func newGrid(heading ...string) *grid {
	last := len(heading) - 1
	return &grid{cells: [][]string{heading[:last]}, names: []func(int) string{plain(heading[last])}}
}

// add adds a line. A cell that is a float64 is a share. With no cells, the name stands alone, and
// moves left if its column is narrow.
func (g *grid) add(name func(width int) string, cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		switch v := cell.(type) {
		case time.Duration:
			texts[i] = display.Time(v)
		case float64:
			texts[i] = formatShare(v)
		default:
			texts[i] = fmt.Sprint(v)
		}
	}
	g.cells = append(g.cells, texts)
	g.names = append(g.names, name)
}

// text fits the grid to a terminal's width, unless that is zero.
func (g *grid) text(terminal int) string {
	widths := make([]int, len(g.cells[0]))
	for _, line := range g.cells {
		for i, cell := range line {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	taken := 0
	for _, width := range widths {
		taken += width + 2
	}
	var b strings.Builder
	for n, line := range g.cells {
		indent, nameWidth := taken, display.DefaultWidth
		if terminal > 0 {
			if len(line) == 0 {
				indent = min(taken, max(terminal-display.DefaultWidth, 0))
			}
			nameWidth = max(terminal-indent, minNameWidth)
		}
		if len(line) == 0 {
			b.WriteString(strings.Repeat(" ", indent))
		}
		for i, cell := range line {
			fmt.Fprintf(&b, "%*s  ", widths[i], cell)
		}
		b.WriteString(g.names[n](nameWidth) + "\n")
	}
	return b.String()
}

// plain is for text that is safe already, and is never shortened.
func plain(text string) func(int) string { return func(int) string { return text } }

// kernelNames returns a function like pathName for the kernels of one grid, which keeps their names apart.
func kernelNames() func(string) func(int) string {
	var short display.Names
	return func(name string) func(int) string {
		return func(width int) string { return short.Of(name, width) }
	}
}

// pathName and prose each escape a text, and shorten it in the way that suits its kind.
func pathName(path string) func(int) string {
	return func(width int) string { return display.Path(path, width) }
}

func prose(text string) func(int) string {
	return func(width int) string { return display.CutEnd(names.Escape(text), width) }
}

func formatName(name string) string { return display.Name(name, display.DefaultWidth) }

func formatShare(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }

func markedTime(d time.Duration, distorted bool) string {
	if distorted {
		return distortedMark + display.Time(d)
	}
	return display.Time(d)
}

func plural(n uint64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
