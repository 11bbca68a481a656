package usage

import (
	"github.com/gpuprof/gpuprof/gen/internal/description"
	"github.com/gpuprof/gpuprof/gen/internal/emit"
	"github.com/gpuprof/gpuprof/gen/internal/model"
	"github.com/gpuprof/gpuprof/gen/internal/profile"
)

// Affected returns a query for the code that changes from the release old can
// break. What is only added breaks nothing, but a struct that grows does count.
func Affected(p *profile.Profile, old *model.Release, changes []description.Change) Query {
	q := Query{Go: map[string]string{}, Strings: map[string]string{}, C: map[string]string{}}
	for _, c := range changes {
		if c.Old == "" {
			continue
		}
		switch c.Kind {
		case description.Enum:
			q.Go[p.Naming.Exported(c.Name)] = c.Name
			q.Strings[c.Name] = c.Name
			for _, v := range old.Enums[c.Name].Values {
				q.enumerator(p, c.Name, v.Name)
			}
		case description.Value, description.Attribute:
			q.enumerator(p, c.Name, c.Member)
		case description.Record:
			q.enumerator(p, c.Name, c.Member)
			q.Strings[c.Old] = c.Old
		case description.Struct, description.StructSize, description.Field:
			q.layout(p, old, c)
		case description.Function:
			q.Go[p.Naming.Unexported(c.Name)] = c.Name
			q.Go[c.Name], q.Strings[c.Name], q.C[c.Name] = c.Name, c.Name, c.Name
		case description.Constant, description.Prototype:
			q.Strings[c.Name] = c.Name
		}
	}
	return q
}

// Empty reports whether nothing can match.
func (q Query) Empty() bool { return len(q.Go)+len(q.Strings)+len(q.C) == 0 }

func (q Query) enumerator(p *profile.Profile, enum, name string) {
	q.Go[p.Naming.Exported(name)], q.Strings[name], q.C[name] = name, name, name
	for _, family := range []profile.Family{p.Kinds, p.Domains} {
		if listed, ok := family.Member(name); ok && enum == family.Enum {
			q.Strings[listed] = name
		}
	}
	for _, family := range p.Operations {
		if enum == family.Enum {
			q.Strings[family.Operation(name)] = name
		}
	}
}

func (q Query) layout(p *profile.Profile, old *model.Release, c description.Change) {
	q.Strings[c.Name] = c.Name
	switch c.Kind {
	case description.Field:
		q.C[emit.OffsetMacro(c.Name, c.Member)] = c.Name + "." + c.Member
	case description.Struct:
		q.C[emit.SizeMacro(c.Name)] = c.Name
	}
	// A decoder reaches a record's layout through its kind, domain or operation.
	for name, e := range old.Enums {
		for _, v := range e.Values {
			if v.Record == c.Name {
				q.enumerator(p, name, v.Name)
			}
		}
	}
}
