package emit

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/gpuprof/gpuprof/gen/internal/catalog"
	"github.com/gpuprof/gpuprof/gen/internal/model"
)

// skipList lists what the generated files leave out, under each reason.
func skipList(c *catalog.Catalog) []byte {
	type skip struct{ reason, name string }
	skips := catalog.Variants(c, func(r *model.Release) (list []skip) {
		for name, reason := range r.Skipped {
			list = append(list, skip{reason, name})
		}
		for name := range r.Enums {
			if !c.Profile.Exports(name) {
				list = append(list, skip{"not exported: the enum is in the tables, but has no Go type", name})
			}
		}
		return list
	})
	sortRows(skips, func(a, b skip) int { return cmp.Or(cmp.Compare(a.reason, b.reason), cmp.Compare(a.name, b.name)) })

	var b bytes.Buffer
	fmt.Fprintf(&b, "# %s\n\nWhat the generator leaves out of %s, by reason.\n", marker, c.Profile.Title)
	fmt.Fprintf(&b, "\npadding: holds nothing\n\tmembers that match %s\n", c.Profile.Padding)
	reason := ""
	for _, s := range skips {
		if s.Item.reason != reason {
			reason = s.Item.reason
			fmt.Fprintf(&b, "\n%s\n", reason)
		}
		if s.In == c.All() {
			fmt.Fprintf(&b, "\t%s\n", s.Item.name)
		} else {
			fmt.Fprintf(&b, "\t%s (%s)\n", s.Item.name, c.When(s.In))
		}
	}
	return b.Bytes()
}
