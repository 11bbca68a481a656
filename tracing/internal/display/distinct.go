package display

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"

	"github.com/gpuprof/gpuprof/internal/names"
)

// Names shortens the names of functions so that different ones stay different. The zero Names is ready.
type Names struct {
	shortOf, wholeOf map[string]string
	// numbered counts the names that nothing but a number tells apart.
	numbered int
}

// Of is [Name], unless another name has been given that result. This one then ends with the first words in which
// the two differ, or failing that with a number. All calls must give the same width.
func (n *Names) Of(name string, width int) string {
	if short, known := n.shortOf[name]; known {
		return short
	}
	if n.shortOf == nil {
		n.shortOf, n.wholeOf = map[string]string{}, map[string]string{}
	}
	plain := Name(name, width)
	ending := func(end string) string {
		return CutEnd(plain, max(width-Width(end), 1)) + end
	}
	short := plain
	const tries = 3
	for try := 0; ; try++ {
		other, taken := n.wholeOf[short]
		if !taken {
			break
		}
		if try < tries {
			short = ending(" …" + CutEnd(difference(name, other), width/3))
		} else {
			n.numbered++
			short = ending(fmt.Sprint(" #", n.numbered+1))
		}
	}
	n.shortOf[name], n.wholeOf[short] = short, name
	return short
}

// difference returns a name, escaped and without namespaces, from the first word in which it differs from another.
func difference(name, other string) string {
	same := 0
	for same < min(len(name), len(other)) && name[same] == other[same] {
		same++
	}
	isBreak := func(r rune) bool { return r < unicode.MaxASCII && !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	rest := name[strings.LastIndexFunc(name[:same], isBreak)+1:]
	const enough = 256
	return names.Escape(cmp.Or(qualifier.ReplaceAllString(names.Cut(rest, enough), ""), name))
}
