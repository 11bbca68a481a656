package emit

import (
	"cmp"

	"github.com/gpuprof/gpuprof/gen/internal/catalog"
	"github.com/gpuprof/gpuprof/gen/internal/model"
)

// skipList lists what the generated files leave out, under each reason.
func skipList(c *catalog.Catalog) []byte {
	type skip struct{ reason, name string }
	skips := catalog.Variants(c, func(r *model.Release, add func(skip)) {
		for name, reason := range r.Skipped {
			add(skip{reason, name})
		}
		for name := range r.Enums {
			if !c.Profile.Exports(name) {
				add(skip{"not exported: the enum is in the tables, but has no Go type", name})
			}
		}
	})
	sortRows(skips, func(a, b skip) int { return cmp.Or(cmp.Compare(a.reason, b.reason), cmp.Compare(a.name, b.name)) })

	f := file{Catalog: c}
	f.printf("# %s\n\nWhat the generator leaves out of %s, by reason.\n", marker, c.Profile.Title)
	f.printf("\npadding: holds nothing\n\tmembers that match %s\n", c.Profile.Padding)
	reason := ""
	for _, s := range skips {
		if s.Item.reason != reason {
			reason = s.Item.reason
			f.printf("\n%s\n", reason)
		}
		if s.In == c.All() {
			f.printf("\t%s\n", s.Item.name)
		} else {
			f.printf("\t%s (%s)\n", s.Item.name, c.When(s.In))
		}
	}
	return f.Bytes()
}
