package profile

import (
	"go/token"
	"go/types"
	"regexp"
	"strings"
)

// Naming turns C names into Go names. A Go name depends on its own C name
// alone, so that a new release never renames anything.
type Naming struct {
	// Prefix matches the vendor's prefix, which is dropped.
	Prefix *regexp.Regexp
	// Words gives the Go spelling of words that are not simply capitalised:
	// "API", "HtoD". It is looked up in upper case.
	Words map[string]string
	// Exact gives whole Go names, by C name.
	Exact map[string]string
	// Stems replaces the beginnings of C names. The first that matches applies.
	Stems []Stem
}

// Words indexes Go spellings by the C word, which follows a colon if it is not
// just the same letters.
func Words(list string) map[string]string {
	m := map[string]string{}
	for entry := range strings.FieldsSeq(list) {
		spelling, c, ok := strings.Cut(entry, ":")
		if !ok {
			c = strings.ToUpper(spelling)
		}
		m[c] = spelling
	}
	return m
}

// A Stem replaces the beginning of a C name. What follows is converted as
// usual, unless it is a function's name, which keeps its own capitals.
type Stem struct{ C, Go string }

// Exported returns the Go name of an enum or an enumerator.
func (n *Naming) Exported(c string) string {
	if name, ok := n.Exact[c]; ok {
		return name
	}
	for _, s := range n.Stems {
		if rest, ok := strings.CutPrefix(c, s.C); ok {
			if rest != strings.ToUpper(rest) {
				return s.Go + functionName(rest)
			}
			return s.Go + strings.Join(n.words(rest), "")
		}
	}
	return strings.Join(n.words(n.Prefix.ReplaceAllString(c, "")), "")
}

// Unexported returns the Go name of a function, a handle or a callback type.
func (n *Naming) Unexported(c string) string {
	if name, ok := n.Exact[c]; ok {
		return name
	}
	return n.Local(n.Prefix.ReplaceAllString(c, ""))
}

// Local returns a C name, prefix and all, as a Go name that starts in lower
// case and is neither a keyword nor predeclared.
func (n *Naming) Local(c string) string {
	words := n.words(c)
	if len(words) == 0 {
		return ""
	}
	words[0] = strings.ToLower(words[0])
	name := strings.Join(words, "")
	if token.IsKeyword(name) || types.Universe.Lookup(name) != nil {
		name += "Arg"
	}
	return name
}

// word matches a capitalised or lower-case word, or else a run of capitals.
// Such a run takes the first letter of a word that follows; acronym undoes that.
var (
	word    = regexp.MustCompile(`[A-Z]?[a-z][a-z0-9]*|[A-Z0-9]+`)
	acronym = regexp.MustCompile(`([A-Z])([A-Z][a-z])`)
)

// words splits a C name, in snake or camel case, and spells each word for Go.
func (n *Naming) words(c string) []string {
	words := word.FindAllString(acronym.ReplaceAllString(c, "${1}_${2}"), -1)
	for i, w := range words {
		if spelling, ok := n.Words[strings.ToUpper(w)]; ok {
			words[i] = spelling
		} else {
			words[i] = capitalise(strings.ToLower(w))
		}
	}
	return words
}

// functionName converts the name of a traced function. Leading underscores
// become a word, since the same name often exists without them.
func functionName(c string) string {
	var b strings.Builder
	if strings.HasPrefix(c, "_") {
		b.WriteString("Internal")
	}
	for part := range strings.SplitSeq(c, "_") {
		b.WriteString(capitalise(part))
	}
	return b.String()
}

func capitalise(s string) string {
	if s == "" {
		return s
	}
	return strings.ToUpper(s[:1]) + s[1:]
}
