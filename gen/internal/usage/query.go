package usage

import (
	"strconv"

	"github.com/gpuprof/gpuprof/gen/internal/description"
	"github.com/gpuprof/gpuprof/gen/internal/emit"
	"github.com/gpuprof/gpuprof/gen/internal/model"
	"github.com/gpuprof/gpuprof/gen/internal/profile"
)

// A Query maps each way in which code can mention something to that thing's name.
type Query struct {
	// Go holds identifiers that the backend's generated files declare.
	Go map[string]string
	// Text holds words of the backend's C, and the quoted strings by which its Go looks things up.
	Text map[string]string
}

// Affected returns a query for the code that changes from the release old can
// break. What is only added breaks nothing, but a struct that grows does count.
func Affected(p *profile.Profile, old *model.Release, changes []description.Change) Query {
	q := Query{Go: map[string]string{}, Text: map[string]string{}}
	for _, c := range changes {
		if c.Old == "" {
			continue
		}
		switch c.Kind {
		case description.Enum:
			q.add(c.Name, p.Naming.Exported(c.Name))
			for _, v := range old.Enums[c.Name].Values {
				q.enumerator(p, c.Name, v.Name)
			}
		case description.Value, description.Attribute:
			q.enumerator(p, c.Name, c.Member)
		case description.Record:
			q.enumerator(p, c.Name, c.Member)
			q.add(c.Old, "")
		case description.Struct, description.StructSize, description.Field:
			q.layout(p, old, c)
		case description.Function:
			q.add(c.Name, p.Naming.Unexported(c.Name))
		case description.Constant, description.Prototype:
			q.add(c.Name, "")
		}
	}
	return q
}

// add looks for a C name, and for its name in Go if it has one.
func (q Query) add(name, goName string) {
	q.Text[name], q.Text[strconv.Quote(name)] = name, name
	if goName != "" {
		q.Go[goName] = name
	}
}

func (q Query) enumerator(p *profile.Profile, enum, name string) {
	q.add(name, p.Naming.Exported(name))
	for _, family := range []profile.Family{p.Kinds, p.Domains} {
		if listed, ok := family.Member(name); ok && enum == family.Enum {
			q.Text[strconv.Quote(listed)] = name
		}
	}
	for _, family := range p.Operations {
		if enum == family.Enum {
			q.Text[strconv.Quote(family.Operation(name))] = name
		}
	}
}

func (q Query) layout(p *profile.Profile, old *model.Release, c description.Change) {
	q.add(c.Name, "")
	switch c.Kind {
	case description.Field:
		q.Text[emit.OffsetMacro(c.Name, c.Member)] = c.Name + "." + c.Member
	case description.Struct:
		q.Text[emit.SizeMacro(c.Name)] = c.Name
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
