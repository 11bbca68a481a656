package main

import (
	"fmt"
	"go/constant"
	"go/token"
	"go/types"
	"strings"
)

// A lister writes a line for each declaration, field and method. Each line names
// what it belongs to, so that it can be read alone in a diff.
type lister struct {
	files     *token.FileSet
	pkg       *types.Package
	written   strings.Builder
	generated strings.Builder
}

// listPackage returns the API that is written by hand, and that which is generated
// from a vendor's headers.
func listPackage(files *token.FileSet, pkg *types.Package) (written, generated string) {
	l := &lister{files: files, pkg: pkg}
	for _, name := range pkg.Scope().Names() {
		if token.IsExported(name) {
			l.declaration(pkg.Scope().Lookup(name))
		}
	}
	return l.written.String(), l.generated.String()
}

func (l *lister) declaration(object types.Object) {
	switch object := object.(type) {
	case *types.Const:
		value := object.Val().ExactString()
		if object.Val().Kind() == constant.Float {
			value = object.Val().String() // the exact form is a fraction
		}
		l.printf(object, "const %s %s = %s", object.Name(), l.spell(object.Type()), value)
	case *types.TypeName:
		l.typeName(object)
	default:
		l.printf(object, "%s", types.ObjectString(object, l.qualify))
	}
}

func (l *lister) typeName(object *types.TypeName) {
	name, t := object.Name(), types.Unalias(object.Type())
	if object.IsAlias() {
		l.printf(object, "type %s = %s", name, l.spell(t))
		// The members of a type that has no listing of its own are listed under its alias.
		if !isHidden(t) {
			return
		}
	} else {
		name = l.spell(t) // with its type parameters
	}

	switch underlying := t.Underlying().(type) {
	case *types.Struct:
		l.printf(object, "type %s struct", name)
		l.fields(name, underlying)
	case *types.Interface:
		l.printf(object, "type %s interface", name)
		if !underlying.IsMethodSet() {
			l.printf(object, "type %s interface, %s", name, l.spell(underlying))
		}
		for method := range underlying.Methods() {
			if !method.Exported() {
				l.printf(object, "type %s interface, unexported methods", name)
				break
			}
		}
	default:
		l.printf(object, "type %s %s", name, l.spell(underlying))
	}
	l.methods(name, t)
}

func (l *lister) fields(owner string, s *types.Struct) {
	for i := range s.NumFields() {
		field := s.Field(i)
		if field.Exported() {
			line := fmt.Sprintf("field %s.%s %s", owner, field.Name(), l.spell(field.Type()))
			if field.Embedded() {
				line += ", embedded"
			}
			if s.Tag(i) != "" {
				line += " `" + s.Tag(i) + "`"
			}
			l.printf(field, "%s", line)
		}
		inner, isStruct := field.Type().Underlying().(*types.Struct)
		if isStruct && field.Embedded() && isHidden(field.Type()) {
			l.fields(owner, inner)
		}
	}
}

// methods lists the methods of t, and then those that only a pointer to it has.
func (l *lister) methods(owner string, t types.Type) {
	ofValue := types.NewMethodSet(t)
	for selection := range ofValue.Methods() {
		l.method(owner, selection.Obj())
	}
	for selection := range types.NewMethodSet(types.NewPointer(t)).Methods() {
		if method := selection.Obj(); ofValue.Lookup(method.Pkg(), method.Name()) == nil {
			l.method("*"+owner, method)
		}
	}
}

func (l *lister) method(receiver string, method types.Object) {
	if method.Exported() {
		signature := strings.TrimPrefix(l.spell(method.Type()), "func")
		l.printf(method, "method (%s) %s%s", receiver, method.Name(), signature)
	}
}

// printf adds a line to the part of the listing that the object's file belongs to.
func (l *lister) printf(object types.Object, format string, args ...any) {
	part := &l.written
	if strings.HasSuffix(l.files.Position(object.Pos()).Filename, "_gen.go") {
		part = &l.generated
	}
	fmt.Fprintf(part, format+"\n", args...)
}

func (l *lister) spell(t types.Type) string { return types.TypeString(t, l.qualify) }

func (l *lister) qualify(other *types.Package) string {
	if other == l.pkg {
		return ""
	}
	return other.Name()
}

// isHidden reports whether t is a named type that other modules cannot name.
func isHidden(t types.Type) bool {
	named, ok := types.Unalias(t).(*types.Named)
	if !ok || named.Obj().Pkg() == nil {
		return false
	}
	return !named.Obj().Exported() || isInternal(named.Obj().Pkg().Path())
}

func isInternal(path string) bool { return strings.Contains(path+"/", "/internal/") }
