package emit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dave/jennifer/jen"

	"github.com/gpuprof/gpuprof/gen/internal/catalog"
	"github.com/gpuprof/gpuprof/gen/internal/model"
	"github.com/gpuprof/gpuprof/gen/internal/profile"
)

// enumFiles returns the files of exported enums, by topic.
func enumFiles(c *catalog.Catalog) (map[string]*jen.File, error) {
	if err := checkNames(c); err != nil {
		return nil, err
	}
	files := map[string]*jen.File{}
	for _, e := range c.Exported() {
		i := slices.IndexFunc(c.Profile.Topics, func(t profile.Topic) bool { return t.Enums.MatchString(e.Name) })
		if i < 0 {
			return nil, fmt.Errorf("%s matches none of the profile's topics", e.Name)
		}
		topic := c.Profile.Topics[i].File
		if files[topic] == nil {
			files[topic] = newFile(c.Profile.Dir)
		}
		enumType(files[topic], c, e)
		enumConstants(files[topic], c, e)
		enumFunctions(files[topic], c, e)
	}
	return files, nil
}

// checkNames finds clashes here, where the error can give the C names.
func checkNames(c *catalog.Catalog) error {
	taken := map[string]string{}
	for _, e := range c.Exported() {
		names := []string{e.Name}
		for _, k := range e.Constants {
			names = append(names, k.Name)
		}
		for _, name := range names {
			goName := c.Profile.Naming.Exported(name)
			if other, ok := taken[goName]; ok {
				return fmt.Errorf("%s and %s would both be called %s: name the newer one in the profile",
					other, name, goName)
			}
			taken[goName] = name
		}
	}
	return nil
}

func numberType(t model.Type) *jen.Statement { return jen.Id(fmt.Sprintf("%s%d", t.Kind, t.Bits)) }

func enumType(f *jen.File, c *catalog.Catalog, e catalog.Enum) {
	name := c.Profile.Naming.Exported(e.Name)
	origin := "Its C name is " + e.Name + "."
	if e.In != c.All() {
		origin += fmt.Sprintf(" %s has it %s.", c.Profile.Title, c.When(e.In))
	}
	document(f, name+" "+cmp.Or(c.Profile.Docs(e.Name), "is an enum of "+c.Profile.Title+"."), origin)
	f.Type().Id(name).Add(numberType(e.Type))
}

func enumConstants(f *jen.File, c *catalog.Catalog, e catalog.Enum) {
	naming := c.Profile.Naming
	typ := naming.Exported(e.Name)
	document(f, "The values of "+typ+".")
	f.Const().DefsFunc(func(g *jen.Group) {
		for _, k := range e.Constants {
			def := g.Id(naming.Exported(k.Name)).Id(typ).Op("=").Add(enumValue(e, k.Value))
			if note := constantNote(c, e, k); note != "" {
				def.Comment(note)
			}
		}
	})
}

func enumValue(e catalog.Enum, n int64) *jen.Statement {
	if e.Type.Kind == model.Uint {
		return number(uint64(n))
	}
	return number(n)
}

// constantNote says which releases have an enumerator, and how they number it,
// where that is not the obvious.
func constantNote(c *catalog.Catalog, e catalog.Enum, k catalog.Constant) string {
	if !k.Stable() {
		var numbers []string
		for _, n := range k.Numbers {
			numbers = append(numbers, fmt.Sprintf("%d %s", n.Item, c.When(n.In)))
		}
		return "the library's number is " + strings.Join(numbers, ", ")
	}
	if k.In != e.In {
		return c.When(k.In)
	}
	return ""
}

func enumFunctions(f *jen.File, c *catalog.Catalog, e catalog.Enum) {
	naming := c.Profile.Naming
	typ, table := naming.Exported(e.Name), "namesOf"+naming.Exported(e.Name)

	var names []jen.Code
	shared := ""
	for i, k := range e.Constants {
		names = append(names, jen.Values(jen.Id("Value").Op(":").Id(naming.Exported(k.Name)),
			jen.Id("C").Op(":").Lit(k.Name)))
		if i > 0 && e.Constants[i-1].Value == k.Value {
			shared = " Of names that share a value, it gives the newest, then the first in alphabetical order."
		}
	}

	document(f, "String returns the C name of v."+shared)
	f.Func().Params(jen.Id("v").Id(typ)).Id("String").Params().String().Block(
		jen.Return(jen.Id(table).Dot("Format").Call(jen.Id("v"))),
	)
	document(f, "Parse"+typ+" returns the "+typ+" with the given C name.")
	f.Func().Id("Parse"+typ).Params(jen.Id("name").String()).Params(jen.Id(typ), jen.Error()).Block(
		jen.Return(jen.Id(table).Dot("Parse").Call(jen.Id("name"))),
	)
	document(f, typ+"Values returns each "+typ+" of any release, in ascending order.")
	f.Func().Id(typ + "Values").Params().Index().Id(typ).Block(
		jen.Return(jen.Id(table).Dot("Values").Call()),
	)
	f.Line()
	f.Var().Id(table).Op("=").Qual(abiPkg, "Names").Types(jen.Id(typ)).Add(lines(
		jen.Id("Enum").Op(":").Lit(e.Name),
		jen.Id("List").Op(":").Index().Qual(abiPkg, "Name").Types(jen.Id(typ)).Add(lines(names...)),
	))
}
