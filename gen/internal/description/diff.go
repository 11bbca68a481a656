package description

import (
	"maps"
	"slices"

	"github.com/gpuprof/gpuprof/gen/internal/model"
)

// A Change is one difference between two releases. Old is empty for something
// added, and New for something removed.
type Change struct {
	Subject
	Old, New string
}

// Diff returns what differs between two releases, in the description's order.
// The members of a declaration that comes or goes as a whole are left out, and
// so is a parameter that is only renamed.
func Diff(from, to *model.Release) []Change {
	before, after := bySubject(from), bySubject(to)
	all := maps.Clone(before)
	maps.Copy(all, after)

	var changes []Change
	for _, f := range slices.SortedFunc(maps.Values(all), fact.compare) {
		if section, rank := place(f.Kind); rank > 0 {
			whole := Subject{Kind: sections[section][0], Name: f.Name}
			if before[whole].detail == "" || after[whole].detail == "" {
				continue
			}
		}
		if c := (Change{f.Subject, before[f.Subject].detail, after[f.Subject].detail}); c.Old != c.New {
			changes = append(changes, c)
		}
	}
	return changes
}

func bySubject(r *model.Release) map[Subject]fact {
	m := map[Subject]fact{}
	for _, f := range facts(r) {
		switch f.Kind {
		case Function:
			f.detail = r.Functions[f.Name].Signature()
		case Prototype:
			f.detail = r.Callbacks[f.Name].Signature()
		}
		m[f.Subject] = f
	}
	return m
}
