package emit

import (
	"regexp"

	"github.com/dave/jennifer/jen"

	"github.com/gpuprof/gpuprof/gen/internal/catalog"
	"github.com/gpuprof/gpuprof/gen/internal/description"
	"github.com/gpuprof/gpuprof/internal/abi"
)

var notIdentifier = regexp.MustCompile(`\W`)

// identifier makes a release's name or a field's path fit into an identifier.
func identifier(s string) string { return notIdentifier.ReplaceAllString(s, "_") }

// sinceName names the constant that holds release i and all later ones.
func sinceName(c *catalog.Catalog, i int) string { return "since" + identifier(c.Releases[i].Name) }

// releaseSet spells a set with the "since" constants. That can be read, and a
// new release changes only the rows that it affects.
func releaseSet(c *catalog.Catalog, s abi.Set) *jen.Statement {
	set := &jen.Statement{}
	for i, span := range description.Spans(s) {
		if i > 0 {
			set.Op("|")
		}
		set.Id(sinceName(c, span.First))
		if next := span.Last + 1; next < len(c.Releases) {
			set.Op("&^").Id(sinceName(c, next))
		}
	}
	return set
}
