// Package description keeps the checked-in ABI description: the facts of every
// release of one SDK, one to a line, each with the releases it holds for.
package description

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gpuprof/gpuprof/gen/internal/model"
	"github.com/gpuprof/gpuprof/internal/abi"
)

// maxReleases is the width of abi.Set.
const maxReleases = 64

// A Description holds every described release of one SDK.
type Description struct {
	// Releases is sorted, oldest first. They are as the headers have them, unpatched.
	Releases []*model.Release
	// Pins gives, by enumerator, the value of an exported constant that no
	// longer follows from the releases. See catalog.Add.
	Pins map[string]int64
}

// New returns a description of no releases.
func New() *Description { return &Description{Pins: map[string]int64{}} }

// Index returns the position of the named release, or -1.
func (d *Description) Index(name string) int {
	return slices.IndexFunc(d.Releases, func(r *model.Release) bool { return r.Name == name })
}

// Put adds a release, or replaces the one of the same name.
func (d *Description) Put(r *model.Release) error {
	if i := d.Index(r.Name); i >= 0 {
		d.Releases = slices.Delete(d.Releases, i, i+1)
	}
	if len(d.Releases) == maxReleases {
		return fmt.Errorf("release %s: a description holds at most %d releases", r.Name, maxReleases)
	}
	d.Releases = append(d.Releases, r)
	slices.SortFunc(d.Releases, func(a, b *model.Release) int {
		return cmp.Or(cmp.Compare(a.MinVersion, b.MinVersion), cmp.Compare(a.Name, b.Name))
	})
	return nil
}

const preamble = `# Written by "go run ./gen add". Do not edit: docs/internals/sdk-releases.md explains it.
# A fact ends with the releases it holds for. "12.4.." runs to the newest one.
`

// Marshal returns the description's text. It depends only on the releases and
// the pins, not on the order in which they were added.
func (d *Description) Marshal() []byte {
	var b bytes.Buffer
	b.WriteString(preamble + "\n")
	holds := map[fact]abi.Set{}
	for i, r := range d.Releases {
		fmt.Fprintf(&b, "release %s version=%d min=%d max=%d\n", r.Name, r.Version, r.MinVersion, r.MaxVersion)
		for _, f := range facts(r) {
			holds[f] |= 1 << i
		}
	}
	for _, name := range model.Names(d.Pins) {
		fmt.Fprintf(&b, "pin %s %d\n", name, d.Pins[name])
	}
	var last Subject
	for _, f := range slices.SortedFunc(maps.Keys(holds), fact.compare) {
		if f.paragraph() != last.paragraph() {
			b.WriteByte('\n')
		}
		fmt.Fprintf(&b, "%s %s @%s\n", f.Subject, f.detail, d.formatSet(holds[f]))
		last = f.Subject
	}
	return b.Bytes()
}

// JoinRuns splits a set of releases into runs of consecutive ones, and joins what spell makes of each.
// Spell gets the indexes of a run's first and last release.
func JoinRuns(s abi.Set, separator string, spell func(first, last int) string) string {
	var parts []string
	for i := 0; i < maxReleases; i++ {
		first := i
		for s&(1<<i) != 0 {
			i++
		}
		if i > first {
			parts = append(parts, spell(first, i-1))
		}
	}
	return strings.Join(parts, separator)
}

// formatSet leaves open a run that reaches the newest release, so that adding
// a release touches only the lines of what it changes.
func (d *Description) formatSet(s abi.Set) string {
	return JoinRuns(s, ",", func(first, last int) string {
		from := d.Releases[first].Name
		switch last {
		case len(d.Releases) - 1:
			return from + ".."
		case first:
			return from
		}
		return from + ".." + d.Releases[last].Name
	})
}

// parseSet is the inverse of formatSet.
func (d *Description) parseSet(s string) ([]*model.Release, error) {
	var releases []*model.Release
	for part := range strings.SplitSeq(s, ",") {
		from, to, isRun := strings.Cut(part, "..")
		first, last := d.Index(from), d.Index(to)
		if !isRun {
			last = first
		} else if to == "" {
			last = len(d.Releases) - 1
		}
		if first < 0 || last < first {
			return nil, fmt.Errorf("%q is not a run of described releases", part)
		}
		releases = append(releases, d.Releases[first:last+1]...)
	}
	return releases, nil
}
