package description

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gpuprof/gpuprof/gen/internal/model"
)

// The kinds of fact, which are the first words of a description's lines.
const (
	Enum       = "enum"
	Value      = "value"
	Record     = "record"
	Attribute  = "attribute"
	Struct     = "struct"
	StructSize = "structsize"
	Field      = "field"
	Function   = "func"
	Prototype  = "callback"
	Constant   = "const"
	Skip       = "skip"
)

// sections groups the kinds of fact in the order in which they are written.
var sections = [][]string{
	{Enum, Value, Record, Attribute}, {Struct, StructSize, Field}, {Function}, {Prototype}, {Constant}, {Skip},
}

// place returns the section of a kind of fact, and its rank within it.
func place(kind string) (section, rank int) {
	for section, kinds := range sections {
		if rank := slices.Index(kinds, kind); rank >= 0 {
			return section, rank
		}
	}
	return -1, -1
}

// A Subject is what a fact is about. A release has at most one fact for each.
type Subject struct {
	Kind string
	// Name is the C name of a declaration. Member is that of an enumerator or
	// a field in it, or empty.
	Name, Member string
}

func (s Subject) String() string { return strings.TrimSpace(s.Kind + " " + s.Name + " " + s.Member) }

// paragraph names the group of lines that a subject is written in. Each enum
// and each struct has its own.
func (s Subject) paragraph() string {
	if section, _ := place(s.Kind); section >= 0 && len(sections[section]) > 1 {
		return sections[section][0] + " " + s.Name
	}
	return s.Kind
}

// A fact is one line of a description, without its releases.
type fact struct {
	Subject
	detail string
	// number orders the members of one declaration.
	number int64
}

func (f fact) compare(g fact) int {
	fSection, fRank := place(f.Kind)
	gSection, gRank := place(g.Kind)
	return cmp.Or(
		cmp.Compare(fSection, gSection), cmp.Compare(f.Name, g.Name), cmp.Compare(fRank, gRank),
		cmp.Compare(f.number, g.number), cmp.Compare(f.Member, g.Member), cmp.Compare(f.detail, g.detail),
	)
}

// facts returns everything that r declares, in no order.
func facts(r *model.Release) []fact {
	var list []fact
	add := func(kind, name, member string, number int64, detail any) {
		list = append(list, fact{Subject{kind, name, member}, fmt.Sprint(detail), number})
	}
	for name, e := range r.Enums {
		add(Enum, name, "", 0, e.Type)
		for _, v := range e.Values {
			add(Value, name, v.Name, v.Number, v.Number)
			if v.Record != "" {
				add(Record, name, v.Name, 0, v.Record)
			}
			if v.Attribute != nil {
				add(Attribute, name, v.Name, 0, v.Attribute)
			}
		}
	}
	for name, s := range r.Structs {
		add(Struct, name, "", int64(s.Size), "size="+strconv.Itoa(s.Size))
		if s.StructSize != 0 {
			add(StructSize, name, "", int64(s.StructSize), s.StructSize)
		}
		for _, f := range s.Fields {
			add(Field, name, f.Path, int64(f.Offset), fieldDetail(f))
		}
	}
	for name, f := range r.Functions {
		add(Function, name, "", 0, functionDetail(f))
	}
	for name, f := range r.Callbacks {
		add(Prototype, name, "", 0, functionDetail(f))
	}
	for name, n := range r.Constants {
		add(Constant, name, "", n, n)
	}
	for name, reason := range r.Skipped {
		add(Skip, name, "", 0, reason)
	}
	return list
}

func fieldDetail(f model.Field) string {
	s := fmt.Sprintf("offset=%d size=%d %s", f.Offset, f.Size, f.Type)
	if f.InUnion {
		s += " union"
	}
	if f.Bits != 0 {
		s += fmt.Sprintf(" bits=%d+%d", f.BitOffset, f.Bits)
	}
	return s
}

func functionDetail(f *model.Function) string {
	words := []string{f.Result.String()}
	for _, p := range f.Params {
		words = append(words, p.Name+"="+p.Type.String())
	}
	if f.Variadic {
		words = append(words, "...")
	}
	return strings.Join(words, " ")
}
