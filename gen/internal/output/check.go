package output

import (
	"fmt"
	"go/ast"
	"go/build"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"strings"

	"github.com/gpuprof/gpuprof/gen/internal/emit"
	"github.com/gpuprof/gpuprof/gen/internal/model"
)

// check type-checks the generated Go without the hand-written files beside it,
// which may be waiting for it, and compares what it exports with the old files.
func check(root string, old, files emit.Files) error {
	c := &checker{root: root, fset: token.NewFileSet(), imported: map[string]*types.Package{}}
	oldPackages, packages := packagesOf(old), packagesOf(files)
	for _, dir := range model.Names(packages) {
		now, err := c.generated(files, packages[dir])
		if err != nil {
			return fmt.Errorf("the generated code does not compile: %w", err)
		}
		before, _ := c.generated(old, oldPackages[dir])
		if before == nil {
			continue // the old files are damaged, perhaps by a merge conflict, and regenerating repairs them
		}
		if err := keepsExports(before, now); err != nil {
			return fmt.Errorf("%s: %w", dir, err)
		}
	}
	return nil
}

type checker struct {
	root     string
	fset     *token.FileSet
	imported map[string]*types.Package
}

// generated checks the named files as one package. If they parse, it returns
// the package even with an error.
func (c *checker) generated(files emit.Files, names []string) (*types.Package, error) {
	var syntax []*ast.File
	for _, name := range names {
		f, err := parser.ParseFile(c.fset, name, files[name], parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		syntax = append(syntax, f)
	}
	config := types.Config{Importer: c, Error: func(error) {}}
	return config.Check("", c.fset, syntax, nil)
}

// Import reads the declarations of one of the module's packages from source,
// with no build tags. Unlike the go command, that works on any
// machine and with no C compiler.
func (c *checker) Import(path string) (*types.Package, error) {
	if path == "unsafe" {
		return types.Unsafe, nil
	}
	if pkg := c.imported[path]; pkg != nil {
		return pkg, nil
	}
	rel, ok := strings.CutPrefix(path, emit.Module+"/")
	if !ok {
		return nil, fmt.Errorf("%s is outside the module", path)
	}
	dir := filepath.Join(c.root, rel)
	found, err := build.ImportDir(dir, 0)
	if err != nil {
		return nil, err
	}
	var syntax []*ast.File
	for _, name := range found.GoFiles {
		f, err := parser.ParseFile(c.fset, filepath.Join(dir, name), nil, parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		syntax = append(syntax, f)
	}
	// Its own imports stay unresolved. The signatures that generated code uses need none.
	config := types.Config{IgnoreFuncBodies: true, Error: func(error) {}}
	pkg, _ := config.Check(path, c.fset, syntax, nil)
	c.imported[path] = pkg
	return pkg, nil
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
