//go:build cupti && linux && cgo

package collector

import (
	"debug/elf"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// usesBetweenFiles compiles each C file, and returns the files whose symbols it uses, each with one such symbol.
func usesBetweenFiles(t *testing.T) map[string]map[string]string {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, source))
	files, err := filepath.Glob(filepath.Join(dir, "*.c"))
	require.NoError(t, err)
	gcc := exec.Command("gcc", append([]string{"-c"}, files...)...)
	gcc.Dir = dir
	output, err := gcc.CombinedOutput()
	require.NoError(t, err, "%s", output)

	definedIn, needs := map[string]string{}, map[string][]string{}
	for _, file := range files {
		object, err := elf.Open(strings.TrimSuffix(file, ".c") + ".o")
		require.NoError(t, err)
		symbols, err := object.Symbols()
		require.NoError(t, err)
		require.NoError(t, object.Close())
		name := filepath.Base(file)
		for _, s := range symbols {
			if s.Section == elf.SHN_UNDEF {
				needs[name] = append(needs[name], s.Name)
			} else if elf.ST_BIND(s.Info) == elf.STB_GLOBAL {
				definedIn[s.Name] = name
			}
		}
	}
	uses := map[string]map[string]string{}
	for file, symbols := range needs {
		uses[file] = map[string]string{}
		for _, symbol := range symbols {
			if other := definedIn[symbol]; other != "" {
				uses[file][other] = symbol
			}
		}
	}
	return uses
}

func TestNoCFilesCallEachOtherInACircle(t *testing.T) {
	uses := usesBetweenFiles(t)
	require.Contains(t, uses["subscription.c"], "callbacks.c")
	require.Empty(t, uses["state.c"])

	done := map[string]bool{}
	var visit func(file string, path []string)
	visit = func(file string, path []string) {
		if i := slices.Index(path, file); i >= 0 {
			t.Fatal("these files form a circle, with the symbols between them:", append(path[i:], file))
		}
		if done[file] {
			return
		}
		for _, other := range slices.Sorted(maps.Keys(uses[file])) {
			visit(other, slices.Concat(path, []string{file, uses[file][other]}))
		}
		done[file] = true
	}
	for _, file := range slices.Sorted(maps.Keys(uses)) {
		visit(file, nil)
	}
}
