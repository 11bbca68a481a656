package description

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/gpuprof/gpuprof/gen/internal/model"
	"github.com/gpuprof/gpuprof/internal/abi"
)

// Parse is the inverse of Marshal. The file's name is for errors.
func Parse(file string, text []byte) (*Description, error) {
	p := parser{d: New(), seen: map[statement]bool{}}
	for i, line := range strings.Split(string(text), "\n") {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		if err := p.line(line); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", file, i+1, err)
		}
	}
	for _, r := range p.d.Releases {
		r.Sort()
	}
	return p.d, nil
}

type parser struct {
	d    *Description
	seen map[statement]bool
}

// A statement is a subject in one release.
type statement struct {
	Subject
	release string
}

func (p *parser) line(line string) error {
	kind, _, _ := strings.Cut(line, " ")
	switch kind {
	case "release":
		var id abi.Release
		_, err := fmt.Sscanf(line, "release %s version=%d min=%d max=%d",
			&id.Name, &id.Version, &id.MinVersion, &id.MaxVersion)
		if err != nil {
			return fmt.Errorf("malformed release: %w", err)
		}
		if p.d.Index(id.Name) >= 0 || len(p.seen) > 0 {
			return fmt.Errorf("release %s must be listed once, before every fact", id.Name)
		}
		return p.d.Put(model.NewRelease(id))
	case "pin":
		var name string
		var value int64
		if _, err := fmt.Sscanf(line, "pin %s %d", &name, &value); err != nil {
			return fmt.Errorf("malformed pin: %w", err)
		}
		p.d.Pins[name] = value
		return nil
	}
	if section, _ := place(kind); section < 0 {
		return fmt.Errorf("unknown kind of fact %q", kind)
	}
	return p.fact(kind, strings.Fields(line)[1:])
}

func (p *parser) fact(kind string, words []string) error {
	names := 1
	if kind == Value || kind == Record || kind == Attribute || kind == Field {
		names = 2
	}
	if len(words) < names+2 || !strings.HasPrefix(words[len(words)-1], "@") {
		return fmt.Errorf("malformed %s: want its name, its details, then @ and its releases", kind)
	}
	subject := Subject{Kind: kind, Name: words[0], Member: strings.Join(words[1:names], "")}
	detail := strings.Join(words[names:len(words)-1], " ")
	releases, err := p.d.parseSet(words[len(words)-1][1:])
	if err != nil {
		return err
	}
	for _, r := range releases {
		if p.seen[statement{subject, r.Name}] {
			return fmt.Errorf("%s is stated twice for %s", subject, r.Name)
		}
		p.seen[statement{subject, r.Name}] = true
		if err := apply(r, subject, detail); err != nil {
			return fmt.Errorf("%s in %s: %w", subject, r.Name, err)
		}
	}
	return nil
}

var errUndeclared = errors.New("what it belongs to is not declared above")

// apply adds one fact to a release.
func apply(r *model.Release, s Subject, detail string) (err error) {
	switch s.Kind {
	case Enum:
		r.Enums[s.Name] = &model.Enum{}
		r.Enums[s.Name].Type, err = model.ParseType(detail)
	case Value, Record, Attribute:
		err = applyToEnum(r.Enums[s.Name], s, detail)
	case Struct:
		r.Structs[s.Name] = &model.Struct{}
		_, err = fmt.Sscanf(detail, "size=%d", &r.Structs[s.Name].Size)
	case StructSize, Field:
		err = applyToStruct(r.Structs[s.Name], s, detail)
	case Function:
		r.Functions[s.Name], err = parseFunction(detail)
	case Prototype:
		r.Callbacks[s.Name], err = parseFunction(detail)
	case Constant:
		r.Constants[s.Name], err = strconv.ParseInt(detail, 10, 64)
	case Skip:
		r.Skipped[s.Name] = detail
	}
	return err
}

func applyToEnum(e *model.Enum, s Subject, detail string) error {
	if e == nil {
		return errUndeclared
	}
	if s.Kind == Value {
		n, err := strconv.ParseInt(detail, 10, 64)
		e.Values = append(e.Values, model.Value{Name: s.Member, Number: n})
		return err
	}
	v := e.Value(s.Member)
	if v == nil {
		return errUndeclared
	}
	if s.Kind == Record {
		v.Record = detail
		return nil
	}
	t, err := model.ParseType(detail)
	v.Attribute = &t
	return err
}

func applyToStruct(st *model.Struct, s Subject, detail string) (err error) {
	if st == nil {
		return errUndeclared
	}
	if s.Kind == StructSize {
		st.StructSize, err = strconv.Atoi(detail)
		return err
	}
	f := model.Field{Path: s.Member}
	var typ string
	if _, err := fmt.Sscanf(detail, "offset=%d size=%d %s", &f.Offset, &f.Size, &typ); err != nil {
		return fmt.Errorf("want an offset, a size and a type: %w", err)
	}
	if f.Type, err = model.ParseType(typ); err != nil {
		return err
	}
	for _, word := range strings.Fields(detail)[3:] {
		if word == "union" {
			f.InUnion = true
		} else if _, err := fmt.Sscanf(word, "bits=%d+%d", &f.BitOffset, &f.Bits); err != nil {
			return fmt.Errorf("unknown detail %q", word)
		}
	}
	st.Fields = append(st.Fields, f)
	return nil
}

func parseFunction(detail string) (*model.Function, error) {
	words := strings.Fields(detail)
	result, err := model.ParseType(words[0])
	if err != nil {
		return nil, err
	}
	f := &model.Function{Result: result}
	for _, word := range words[1:] {
		if word == "..." {
			f.Variadic = true
			continue
		}
		name, typ, ok := strings.Cut(word, "=")
		if !ok {
			return nil, fmt.Errorf("parameter %q is not name=type", word)
		}
		t, err := model.ParseType(typ)
		if err != nil {
			return nil, err
		}
		f.Params = append(f.Params, model.Param{Name: name, Type: t})
	}
	return f, nil
}
