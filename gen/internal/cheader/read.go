package cheader

import (
	"fmt"
	"maps"
	"path/filepath"
	"strings"

	"modernc.org/cc/v4"

	"github.com/gpuprof/gpuprof/gen/internal/model"
	"github.com/gpuprof/gpuprof/gen/internal/profile"
	"github.com/gpuprof/gpuprof/internal/abi"
)

// Identify tells which release the headers are. It reads only the version
// header and the profile's probes.
func (s *Source) Identify() (abi.Release, error) {
	headers := []string{s.profile.Headers.Version}
	for _, probe := range s.profile.Headers.Probes {
		if s.own[probe] != "" {
			headers = append(headers, probe)
		}
	}
	ast, err := s.parse("", headers)
	if err != nil {
		return abi.Release{}, err
	}
	macros := map[string]int64{}
	for name, m := range ast.Macros {
		if n, ok := integer(m.Value()); ok {
			macros[name] = n
		}
	}
	for name, nodes := range ast.Scope.Nodes {
		for _, node := range nodes {
			if d, ok := node.(*cc.Declarator); ok && d.IsTypename() && isRecord(d.Type()) && !d.Type().IsIncomplete() {
				macros["sizeof "+name] = d.Type().Size()
			}
		}
	}
	id, err := s.profile.Headers.Identify(macros)
	if err != nil {
		return abi.Release{}, fmt.Errorf("%s: %w", s.own[s.profile.Headers.Version], err)
	}
	return id, nil
}

// Read parses the headers and returns what they declare, unpatched.
func (s *Source) Read() (*model.Release, error) {
	id, err := s.Identify()
	if err != nil {
		return nil, err
	}
	ast, err := s.parse(s.profile.Headers.Prelude, model.Names(s.own))
	if err != nil {
		return nil, err
	}
	r := &reader{
		profile: s.profile,
		ast:     ast,
		own:     map[string]bool{},
		enums:   map[string]string{},
		out:     model.NewRelease(id),
	}
	for _, path := range s.own {
		r.own[path] = true
	}
	maps.Copy(r.out.Skipped, s.skipped)
	r.nameEnums()
	if err := r.declarations(); err != nil {
		return nil, err
	}
	r.macros()
	r.out.Sort()
	return r.out, nil
}

type reader struct {
	profile *profile.Profile
	ast     *cc.AST
	own     map[string]bool // by path
	// enums maps the first enumerator of each enum to the enum's name.
	enums map[string]string
	out   *model.Release
}

func (r *reader) owns(n cc.Node) bool { return r.own[filepath.Clean(n.Position().Filename)] }

// nameEnums names each enum after its first typedef, or else its tag.
func (r *reader) nameEnums() {
	for list := r.ast.TranslationUnit; list != nil; list = list.TranslationUnit {
		decl := list.ExternalDeclaration.Declaration
		if decl == nil {
			continue
		}
		for l := decl.InitDeclaratorList; l != nil; l = l.InitDeclaratorList {
			d := l.InitDeclarator.Declarator
			if e, ok := d.Type().(*cc.EnumType); ok && d.IsTypename() && r.enums[enumKey(e)] == "" {
				r.enums[enumKey(e)] = d.Name()
			}
		}
	}
}

// enumKey identifies an enum across the copies that typedefs make of its type.
func enumKey(e *cc.EnumType) string {
	if list := e.Enumerators(); len(list) > 0 {
		return list[0].Token.SrcStr()
	}
	return ""
}

func (r *reader) enumName(e *cc.EnumType) string {
	if name := r.enums[enumKey(e)]; name != "" {
		return name
	}
	tag := e.Tag()
	return tag.SrcStr()
}

func (r *reader) declarations() error {
	enums := map[string]*cc.EnumType{}
	var typedefTags []string
	tagged := map[string]cc.Type{}
	for _, name := range model.Names(r.ast.Scope.Nodes) {
		for _, node := range r.ast.Scope.Nodes[name] {
			if !r.owns(node) {
				continue
			}
			switch n := node.(type) {
			case *cc.Enumerator:
				r.out.Skipped[name] = "its enum has no name at file scope" // until that enum is read
			case *cc.EnumSpecifier:
				if e, ok := n.Type().(*cc.EnumType); ok {
					enums[r.enumName(e)] = e
				}
			case *cc.StructOrUnionSpecifier:
				if n.Case == cc.StructOrUnionSpecifierDef {
					tagged[name] = n.Type()
				}
			case *cc.Declarator:
				if e, ok := n.Type().(*cc.EnumType); ok && n.IsTypename() && r.enumName(e) == name {
					enums[name] = e
				} else {
					r.declarator(n)
				}
				if n.IsTypename() {
					typedefTags = append(typedefTags, tagOf(n.Type()))
				}
			}
		}
	}
	// A struct goes by its tag only if it has no typedef.
	for _, tag := range typedefTags {
		delete(tagged, tag)
	}
	for tag, t := range tagged {
		r.structure(tag, t)
	}

	// Enums come last, because their comments refer to structs.
	for name, e := range enums {
		if err := r.enum(name, e); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) declarator(d *cc.Declarator) {
	t := d.Type()
	switch {
	case d.IsTypename():
		if isRecord(t) && !t.IsIncomplete() {
			r.structure(d.Name(), t)
		}
		if p, ok := t.(*cc.PointerType); ok && profile.Matches(r.profile.Headers.Callbacks, d.Name()) {
			if f, ok := p.Elem().(*cc.FunctionType); ok {
				r.out.Callbacks[d.Name()] = r.function(f)
			}
		}
	case t.Kind() != cc.Function:
		r.out.Skipped[d.Name()] = "it is a variable"
	case d.IsFuncDef():
		r.out.Skipped[d.Name()] = "it is defined in its header, so the library has no symbol"
	default:
		r.out.Functions[d.Name()] = r.function(t.(*cc.FunctionType))
	}
}

func (r *reader) structure(name string, t cc.Type) {
	if profile.Matches(r.profile.Headers.Opaque, name) {
		r.out.Skipped[name] = "opaque: the profile leaves out its members"
	} else {
		r.out.Structs[name] = r.layout(t)
	}
}

func (r *reader) enum(name string, t *cc.EnumType) error {
	e := &model.Enum{Type: r.convert(t)}
	e.Type.Name = ""
	headers := r.profile.Headers
	for _, c := range t.Enumerators() {
		n, ok := integer(c.Value())
		if !ok {
			return fmt.Errorf("%v: the value of %s is not an integer constant", c.Position(), c.Token.SrcStr())
		}
		v := model.Value{Name: c.Token.SrcStr(), Number: n}
		if name == r.profile.Kinds.Enum && headers.Record != nil {
			for _, record := range headers.Record.FindAllString(comment(c), -1) {
				if r.out.Structs[record] != nil {
					v.Record = record
					break
				}
			}
		}
		if profile.Matches(headers.Attributes, name) {
			v.Attribute = r.lookupType(headers.AttributeType(comment(c)))
		}
		e.Values = append(e.Values, v)
		delete(r.out.Skipped, v.Name)
	}
	r.out.Enums[name] = e
	return nil
}

// comment returns the words of the comments before an enumerator, on one line.
func comment(e *cc.Enumerator) string {
	var words []string
	for word := range strings.FieldsSeq(string(e.Token.Sep())) {
		if strings.Trim(word, "/*") != "" {
			words = append(words, word)
		}
	}
	return strings.Join(words, " ")
}

// lookupType resolves a typedef's name or a type in the description's spelling.
func (r *reader) lookupType(name string) *model.Type {
	for _, node := range r.ast.Scope.Nodes[name] {
		if d, ok := node.(*cc.Declarator); ok && d.IsTypename() {
			t := r.convert(d.Type())
			return &t
		}
	}
	if t, err := model.ParseType(name); err == nil {
		return &t
	}
	return nil
}

func (r *reader) macros() {
	headers := r.profile.Headers
	for name, m := range r.ast.Macros {
		if m.IsFnLike || len(m.ReplacementList()) == 0 || !r.owns(m) {
			continue
		}
		n, isInteger := integer(m.Value())
		var size []string
		if headers.SizeMacro != nil {
			size = headers.SizeMacro.FindStringSubmatch(name)
		}
		switch {
		case size == nil && !profile.Matches(headers.Constant, name):
		case !isInteger:
			r.out.Skipped[name] = "the macro is not an integer constant"
		case size == nil:
			r.out.Constants[name] = n
		case r.out.Structs[size[1]] == nil:
			r.out.Skipped[name] = "the size macro is named after no struct"
		default:
			r.out.Structs[size[1]].StructSize = int(n)
		}
	}
}

func integer(v cc.Value) (int64, bool) {
	switch v := v.(type) {
	case cc.Int64Value:
		return int64(v), true
	case cc.UInt64Value:
		return int64(v), true
	default:
		return 0, false
	}
}
