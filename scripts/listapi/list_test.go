package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestListPackage(t *testing.T) {
	files := token.NewFileSet()
	parse := func(name, source string) *ast.File {
		file, err := parser.ParseFile(files, name, "package p\n"+source, 0)
		require.NoError(t, err)
		return file
	}
	pkg, err := new(types.Config).Check("p", files, []*ast.File{
		parse("kind_gen.go", "type Kind uint32; const KindKernel Kind = 3"),
		parse("written.go", `
			const Budget = 0.01
			var ErrBusy error
			func Open(name string) (*Config, error) { return nil, nil }
			func (Kind) Valid() bool { return true }
			type Sealed interface { Name() string; seal() }
			type Config struct { Stacks bool; private int; window }
			type Window = window
			type window struct { Bytes int }
			func (*window) Reset() {}
			func (window) private() {}`),
	}, nil)
	require.NoError(t, err)

	written, generated := listPackage(files, pkg)
	assert.Equal(t, "type Kind uint32\nconst KindKernel Kind = 3\n", generated)
	assert.Equal(t, `const Budget untyped float = 0.01
type Config struct
field Config.Stacks bool
field Config.Bytes int
method (*Config) Reset()
var ErrBusy error
method (Kind) Valid() bool
func Open(name string) (*Config, error)
type Sealed interface
type Sealed interface, unexported methods
method (Sealed) Name() string
type Window = window
type Window struct
field Window.Bytes int
method (*Window) Reset()
`, written)
}

func TestReplaceRemovesTheListingOfAPackageThatIsGone(t *testing.T) {
	folder := t.TempDir()
	require.NoError(t, replace(folder, map[string]string{"gone.txt": "a", "kept.txt": "b"}))
	require.NoError(t, replace(folder, map[string]string{"kept.txt": "c"}))
	assert.NoFileExists(t, filepath.Join(folder, "gone.txt"))
	text, err := os.ReadFile(filepath.Join(folder, "kept.txt"))
	require.NoError(t, err)
	assert.Equal(t, "c", string(text))
}
