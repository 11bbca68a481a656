package main

import (
	"github.com/gpuprof/gpuprof/gen/internal/description"
	"github.com/gpuprof/gpuprof/gen/internal/model"
	"github.com/gpuprof/gpuprof/gen/internal/usage"
)

// baseline returns the described release to compare r with: the one that it
// replaces or follows, or else the oldest. It returns nil if there is none.
func (g *generator) baseline(r *model.Release) *model.Release {
	if i := g.desc.Index(r.Name); i >= 0 {
		return g.desc.Releases[i]
	}
	var base *model.Release
	for _, described := range g.desc.Releases {
		if base == nil || described.MinVersion <= r.MinVersion {
			base = described
		}
	}
	return base
}

// report prints what a release adds, removes and moves, after the patches, and
// the hand-written code that this can break.
func (g *generator) report(raw *model.Release) error {
	r, err := g.profile.Refine(raw)
	if err != nil {
		return err
	}
	g.printf("%s %s (version %d) has %d enums, %d structs and %d functions.\n",
		g.profile.Title, r.Name, r.Version, len(r.Enums), len(r.Structs), len(r.Functions))
	base := g.baseline(raw)
	if base == nil {
		return nil
	}
	if base, err = g.profile.Refine(base); err != nil {
		return err
	}
	changes := description.Diff(base, r)
	if len(changes) == 0 {
		g.printf("Nothing differs from %s as described.\n", base.Name)
		return nil
	}

	var added, removed, changed, skipped []string
	for _, c := range changes {
		switch {
		case c.Kind == description.Skip:
			if c.New != "" {
				skipped = append(skipped, c.Name+": "+c.New)
			}
		case c.Old == "":
			added = append(added, c.String()+" "+c.New)
		case c.New == "":
			removed = append(removed, c.String()+" "+c.Old)
		default:
			changed = append(changed, c.String()+" "+c.Old+" -> "+c.New)
		}
	}
	g.section("Added, against "+base.Name, added)
	g.section("Removed", removed)
	g.section("Moved or changed", changed)
	g.section("Newly skipped", skipped)
	g.reportUses(usage.Affected(g.profile, base, changes))
	return nil
}

func (g *generator) reportUses(q usage.Query) {
	if len(q.Text) == 0 {
		return
	}
	switch uses, err := usage.Find(g.root, g.profile.Dir, q); {
	case err != nil:
		g.printf("\nThe hand-written code could not be searched: %v\n", err)
	case len(uses) == 0:
		g.printf("\nNo hand-written code uses what was removed or changed.\n")
	default:
		g.section("Hand-written code that uses what was removed or changed", uses)
	}
}

func (g *generator) section(title string, lines []string) {
	if len(lines) > 0 {
		g.printf("\n%s:\n", title)
	}
	for _, line := range lines {
		g.printf("  %s\n", line)
	}
}
