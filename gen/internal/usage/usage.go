// Package usage finds the hand-written code that mentions parts of an SDK.
package usage

import (
	"cmp"
	"errors"
	"fmt"
	"go/ast"
	"go/token"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/tools/go/packages"

	"github.com/gpuprof/gpuprof/gen/internal/emit"
	"github.com/gpuprof/gpuprof/gen/internal/profile"
)

// A Query maps each way in which code can mention something to that thing's name.
type Query struct {
	// Go holds identifiers that the backend's generated files declare.
	Go map[string]string
	// Strings holds string literals, by which the backend looks things up.
	Strings map[string]string
	// C holds words of the backend's C.
	C map[string]string
}

// A Use is one mention.
type Use struct {
	// File is relative to the module's root.
	File string
	Line int
	Name string
}

// Find returns the mentions in the module at root, in order of place. It leaves
// out tests and generated files, and reads what it can of code that does not compile.
func Find(root string, p *profile.Profile, q Query) ([]Use, error) {
	root, err := filepath.EvalSymlinks(root)
	if err != nil {
		return nil, err
	}
	pkgs, err := packages.Load(&packages.Config{
		Mode: packages.NeedName | packages.NeedFiles | packages.NeedSyntax |
			packages.NeedTypes | packages.NeedTypesInfo,
		Dir:        root,
		BuildFlags: []string{"-tags=" + p.Tag},
	}, "./...")
	if err != nil {
		return nil, fmt.Errorf("load the module's packages: %w", err)
	}
	f := finder{root: root, query: q, backend: path.Join(emit.Module, p.Dir)}
	for _, pkg := range pkgs {
		if err := f.search(pkg); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(f.uses, func(a, b Use) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Name, b.Name))
	})
	return slices.Compact(f.uses), nil
}

type finder struct {
	root, backend string
	query         Query
	uses          []Use
}

func (f *finder) note(name, file string, line int) {
	rel, err := filepath.Rel(f.root, file)
	if name == "" || err != nil || !filepath.IsLocal(rel) || isGenerated(file) {
		return
	}
	f.uses = append(f.uses, Use{File: filepath.ToSlash(rel), Line: line, Name: name})
}

func isGenerated(file string) bool {
	return strings.HasSuffix(file, "_gen.go") || strings.HasSuffix(file, "_gen.h")
}

var cWord = regexp.MustCompile(`\w+`)

func (f *finder) search(pkg *packages.Package) error {
	inBackend := strings.HasPrefix(pkg.PkgPath+"/", f.backend+"/")
	for _, file := range pkg.Syntax {
		for node := range ast.Preorder(file) {
			if name := f.mentioned(pkg, node, inBackend); name != "" {
				// cgo's line directives give the source's name and line, but with
				// a cached build the folder can be another checkout's.
				at := pkg.Fset.Position(node.Pos())
				if source := filepath.Join(pkg.Dir, filepath.Base(at.Filename)); slices.Contains(pkg.GoFiles, source) {
					f.note(name, source, at.Line)
				}
			}
		}
	}
	if !inBackend {
		return nil
	}
	for _, file := range pkg.OtherFiles {
		text, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		for i, line := range strings.Split(string(text), "\n") {
			for _, word := range cWord.FindAllString(line, -1) {
				f.note(f.query.C[word], file, i+1)
			}
		}
	}
	return nil
}

// mentioned returns the name of what a node refers to, or "".
func (f *finder) mentioned(pkg *packages.Package, node ast.Node, inBackend bool) string {
	switch n := node.(type) {
	case *ast.Ident:
		obj := pkg.TypesInfo.Uses[n]
		if obj != nil && obj.Pkg() != nil && obj.Pkg().Path() == f.backend &&
			isGenerated(pkg.Fset.Position(obj.Pos()).Filename) {
			return f.query.Go[n.Name]
		}
	case *ast.BasicLit:
		if s, err := strconv.Unquote(n.Value); inBackend && n.Kind == token.STRING && err == nil {
			return f.query.Strings[s]
		}
	}
	return ""
}

var selector = regexp.MustCompile(`\.\s*(\w+)`)

// Selectors returns the names that follow a dot in the hand-written Go of a folder, which need not exist.
// It reads the files as text, because they do not compile until the methods that they call are generated.
func Selectors(dir string) (map[string]bool, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	names := map[string]bool{}
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".go" || isGenerated(entry.Name()) {
			continue
		}
		text, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		if err != nil {
			return nil, err
		}
		for _, match := range selector.FindAllSubmatch(text, -1) {
			names[string(match[1])] = true
		}
	}
	return names, nil
}
