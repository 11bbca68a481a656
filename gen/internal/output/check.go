package output

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"sync"

	"golang.org/x/tools/go/packages"

	"github.com/gpuprof/gpuprof/gen/internal/emit"
	"github.com/gpuprof/gpuprof/gen/internal/model"
)

// check type-checks the generated Go without the hand-written files beside it,
// which may be waiting for it, and compares what it exports with the old files.
func check(old, files emit.Files) error {
	oldPackages, newPackages := packagesOf(old), packagesOf(files)
	for _, dir := range model.Names(newPackages) {
		now, err := typeCheck(files, newPackages[dir])
		if err != nil {
			return fmt.Errorf("the generated code does not compile: %w", err)
		}
		before, _ := typeCheck(old, oldPackages[dir])
		if before == nil {
			continue // the old files are damaged, perhaps by a merge conflict, and regenerating repairs them
		}
		if err := keepsExports(before, now); err != nil {
			return fmt.Errorf("%s: %w", dir, err)
		}
	}
	return nil
}

// An importer holds, by path, the packages that generated code may import.
type importer map[string]*types.Package

// Import is part of types.Importer.
func (i importer) Import(path string) (*types.Package, error) { return i[path], nil }

var loadImports = sync.OnceValues(func() (importer, error) {
	loaded, err := packages.Load(&packages.Config{Mode: packages.NeedName | packages.NeedTypes}, emit.Imports...)
	imports := importer{}
	for _, pkg := range loaded {
		imports[pkg.PkgPath] = pkg.Types
	}
	return imports, err
})

// typeCheck checks the named files as one package. If they parse, it returns
// the package even with an error.
func typeCheck(files emit.Files, names []string) (*types.Package, error) {
	imports, err := loadImports()
	if err != nil {
		return nil, err
	}
	positions := token.NewFileSet()
	var syntax []*ast.File
	for _, name := range names {
		f, err := parser.ParseFile(positions, name, files[name], parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		syntax = append(syntax, f)
	}
	config := types.Config{Importer: imports, Error: func(error) {}}
	return config.Check("", positions, syntax, nil)
}

// keepsExports fails if an exported name is gone, or has another value or type.
func keepsExports(before, now *types.Package) error {
	for _, name := range before.Scope().Names() {
		if !token.IsExported(name) {
			continue
		}
		was, is := describe(before.Scope().Lookup(name)), describe(now.Scope().Lookup(name))
		if was != is {
			return fmt.Errorf("the exported %s would change from %q to %q; "+
				"if it was never published, delete the package's _gen.go files first", name, was, is)
		}
	}
	return nil
}

func describe(obj types.Object) string {
	switch obj := obj.(type) {
	case nil:
		return "absent"
	case *types.Const:
		return fmt.Sprintf("%s(%s)", obj.Type(), obj.Val())
	case *types.TypeName:
		return obj.Type().Underlying().String()
	default:
		return "present"
	}
}
