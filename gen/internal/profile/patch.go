package profile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpuprof/gpuprof/gen/internal/model"
)

// A Patch corrects what the rules conclude about one enumerator. Exactly one
// of Sentinel, Ordinary, Record and Attribute is set.
type Patch struct {
	// Why names the patch, and says what is wrong without it.
	Why        string
	Enumerator string

	// Sentinel hides an enumerator that the rules keep. Ordinary keeps one that
	// they take for a sentinel.
	Sentinel, Ordinary bool
	// Record replaces the kind's record, in the releases that have this struct.
	// If Instead is set, it replaces only that record.
	Record, Instead string
	// Attribute replaces the attribute's type. It is read by model.ParseType.
	Attribute string
}

// Refine returns a release as it is to be emitted: patched, and without
// sentinels and padding. What it drops or cannot explain goes into Skipped.
func (p *Profile) Refine(raw *model.Release) (*model.Release, error) {
	r := raw.Clone()
	p.nameRecords(r)
	for name, e := range r.Enums {
		if err := p.patch(r, e); err != nil {
			return nil, err
		}
		p.dropSentinels(r, e)
		p.noteGaps(r, name, e)
	}
	for _, s := range r.Structs {
		s.Fields = slices.DeleteFunc(s.Fields, func(f model.Field) bool {
			return p.Padding.MatchString(f.Path[strings.LastIndex(f.Path, ".")+1:])
		})
	}
	p.refineFunctions(r)
	return r, nil
}

// nameRecords applies the profile's Record and Payload.
func (p *Profile) nameRecords(r *model.Release) {
	name := func(enum string, rule func(enumerator string) string) {
		values := r.Values(enum)
		for i, v := range values {
			if record := rule(v.Name); v.Record == "" && r.Structs[record] != nil {
				values[i].Record = record
			}
		}
	}
	if p.Record != nil {
		name(p.Kinds.Enum, func(enumerator string) string {
			kind, _ := p.Kinds.Member(enumerator)
			return p.Record(kind)
		})
	}
	if p.Payload != nil {
		name(p.Domains.Enum, func(enumerator string) string {
			domain, _ := p.Domains.Member(enumerator)
			operations := p.Operations[domain]
			name(operations.Enum, func(op string) string { return p.Payload(domain, operations.Operation(op)) })
			return p.Payload(domain, "")
		})
	}
}

func (p *Profile) patch(r *model.Release, e *model.Enum) error {
	for _, patch := range p.Patches {
		v := e.Value(patch.Enumerator)
		if v == nil {
			continue
		}
		if r.Structs[patch.Record] != nil && (patch.Instead == "" || patch.Instead == v.Record) {
			v.Record = patch.Record
		}
		if patch.Attribute != "" {
			t, err := model.ParseType(patch.Attribute)
			if err != nil {
				return fmt.Errorf("patch for %s: %w", patch.Enumerator, err)
			}
			v.Attribute = &t
		}
	}
	return nil
}

func (p *Profile) dropSentinels(r *model.Release, e *model.Enum) {
	var kept []model.Value
	for _, v := range e.Values {
		if reason := p.sentinel(e, v); reason != "" {
			r.Skipped[v.Name] = reason
		} else {
			kept = append(kept, v)
		}
	}
	e.Values = kept
}

// sentinel says why v is not a value of e, or returns "" if it is one.
func (p *Profile) sentinel(e *model.Enum, v model.Value) string {
	for _, patch := range p.Patches {
		switch {
		case patch.Enumerator != v.Name:
		case patch.Sentinel:
			return "sentinel: " + patch.Why
		case patch.Ordinary:
			return ""
		}
	}
	if Matches(p.Widener, v.Name) {
		return "sentinel: only fixes the width of its enum"
	}
	// The ending alone proves nothing, since real values end in SIZE too. A
	// counter also comes last, and is named after what its siblings share.
	ending := p.Counter.FindStringIndex(v.Name)
	if ending == nil {
		return ""
	}
	shared := false
	for _, other := range e.Values {
		if other.Name == v.Name || Matches(p.Widener, other.Name) {
			continue
		}
		if other.Number > v.Number {
			return ""
		}
		shared = shared || strings.HasPrefix(other.Name, v.Name[:ending[0]])
	}
	if !shared {
		return ""
	}
	return "sentinel: marks the end of its enum"
}

// noteGaps records the enumerators that a table will be missing.
func (p *Profile) noteGaps(r *model.Release, name string, e *model.Enum) {
	for _, v := range e.Values {
		switch {
		case name == p.Kinds.Enum:
			switch kind, ok := p.Kinds.Member(v.Name); {
			case !ok:
			case v.Record == "" && p.Record != nil:
				r.Skipped[v.Name] = "no record: the profile names no struct of this release"
			case v.Record == "":
				r.Skipped[v.Name] = "no record: its comment names no struct"
			case p.KindsHaveOperations && r.Enums[p.Operations[kind].Enum] == nil:
				r.Skipped[v.Name] = "no operations: the profile names no enum for this kind"
			}
		case name == p.Domains.Enum:
			domain, ok := p.Domains.Member(v.Name)
			switch operations := r.Enums[p.Operations[domain].Enum]; {
			case !ok:
			case operations == nil:
				r.Skipped[v.Name] = "no operations: the profile names no enum for this domain"
			case p.Payload != nil && v.Record == "" &&
				!slices.ContainsFunc(operations.Values, func(op model.Value) bool { return op.Record != "" }):
				r.Skipped[v.Name] = "no record: the profile names no struct of this release"
			}
		case Matches(p.Headers.Attributes, name):
			if v.Attribute == nil {
				r.Skipped[v.Name] = "no attribute type: its comment names none"
			}
		}
	}
}
