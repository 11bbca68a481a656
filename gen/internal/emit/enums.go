package emit

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/gpuprof/gpuprof/gen/internal/catalog"
	"github.com/gpuprof/gpuprof/gen/internal/model"
	"github.com/gpuprof/gpuprof/gen/internal/profile"
)

// enumFiles returns the files of exported enums, by topic.
func enumFiles(c *catalog.Catalog) (map[string]*file, error) {
	if err := checkNames(c); err != nil {
		return nil, err
	}
	files := map[string]*file{}
	for _, e := range c.Exported() {
		i := slices.IndexFunc(c.Profile.Topics, func(t profile.Topic) bool { return t.Enums.MatchString(e.Name) })
		if i < 0 {
			return nil, fmt.Errorf("%s matches none of the profile's topics", e.Name)
		}
		topic := c.Profile.Topics[i].File
		if files[topic] == nil {
			files[topic] = newGoFile(c, "", path.Base(c.Profile.Dir), abiPkg)
		}
		files[topic].enumType(e)
		files[topic].enumFunctions(e)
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

func numberType(t model.Type) string { return fmt.Sprintf("%s%d", t.Kind, t.Bits) }

// enumType writes a type and its constants.
func (f *file) enumType(e catalog.Enum) {
	name, title := f.Profile.Naming.Exported(e.Name), f.Profile.Title
	since := ""
	if e.In != f.All() {
		since = fmt.Sprintf("%s has it %s.", title, f.When(e.In))
	}
	f.document("%s %s", name, cmp.Or(f.Profile.Docs(e.Name), "is an enum of "+title+"."))
	f.printf("//\n")
	f.document("Its C name is %s. %s", e.Name, since)
	f.printf("type %s %s\n", name, numberType(e.Type))

	f.document("The values of %s.", name)
	f.printf("const (\n")
	for _, k := range e.Constants {
		var value any = k.Value
		if e.Type.Kind == model.Uint {
			value = uint64(k.Value)
		}
		f.printf("%s %s = %d %s\n", f.Profile.Naming.Exported(k.Name), name, value, f.constantNote(e, k))
	}
	f.printf(")\n")
}

// constantNote says which releases have an enumerator, and how they number it,
// where that is not the obvious.
func (f *file) constantNote(e catalog.Enum, k catalog.Constant) string {
	if renumbered := len(k.Numbers) > 1 || k.Numbers[0].Item != k.Value; renumbered {
		var numbers []string
		for _, n := range k.Numbers {
			numbers = append(numbers, fmt.Sprintf("%d %s", n.Item, f.When(n.In)))
		}
		return "// the library's number is " + strings.Join(numbers, ", ")
	}
	if k.In != e.In {
		return "// " + f.When(k.In)
	}
	return ""
}

func (f *file) enumFunctions(e catalog.Enum) {
	name := f.Profile.Naming.Exported(e.Name)
	list, shared := "", ""
	for i, k := range e.Constants {
		list += fmt.Sprintf("{Value: %s, C: %q},\n", f.Profile.Naming.Exported(k.Name), k.Name)
		if i > 0 && e.Constants[i-1].Value == k.Value {
			shared = "Of names that share a value, it gives the newest, then the first in alphabetical order."
		}
	}

	f.document("String returns the C name of v. %s", shared)
	f.printf("func (v %s) String() string {\n return namesOf%[1]s.Format(v) \n}\n", name)
	f.document("Parse%s returns the %[1]s with the given C name.", name)
	f.printf("func Parse%s(name string) (%[1]s, error) {\n return namesOf%[1]s.Parse(name) \n}\n", name)
	f.document("%sValues returns each %[1]s of any release, in ascending order.", name)
	f.printf("func %sValues() []%[1]s {\n return namesOf%[1]s.Values() \n}\n", name)
	f.printf("var namesOf%s = abi.Names[%[1]s]{\n Enum: %q,\n", name, e.Name)
	f.printf("List: []abi.Name[%s]{\n%s},\n}\n", name, list)
}
