package main

import (
	"flag"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func golden(t *testing.T, name, got string) {
	t.Helper()
	name = filepath.Join("testdata", name+".golden")
	if *update {
		writeFile(t, name, got)
	}
	assert.Equal(t, readFile(t, name), got)
}

func TestDescription(t *testing.T) {
	golden(t, "description", toyCheckout(t, 1, 2, 3).read("gen/abi/toy.abi"))
}

func TestAddPrintsChangesAndUses(t *testing.T) {
	c := toyCheckout(t, 1)
	writeFile(t, c.path("backend/toy/decode.go"), `package toy

var layouts = []string{"toy_kernel_t", "toy_agent_t"}

var byKind = map[string]Kind{"page": KindNone}
`)
	writeFile(t, c.path("backend/toy/collector.go"), `//go:build cupti

package toy

import "C"

func stop(c *calls) Status { return c.flush(0) }
`)
	writeFile(t, c.path("backend/toy/collector.c"), `//go:build cupti

#include "collector/abi_gen.h"
int start = OFFSET_toy_kernel_t_start;
int name = OFFSET_toy_kernel_t_name;
`)
	writeFile(t, c.path("user/user.go"), `package user

import "github.com/gpuprof/gpuprof/backend/toy"

const KindPage = "page"

var kind, other = toy.KindCopy, KindPage
`)
	c.mustEmit()
	out, err := c.add(toyHeaders(t, 2))
	require.NoError(t, err)
	golden(t, "upgrade", out)
}

func TestAddingADescribedReleaseChangesNothing(t *testing.T) {
	c := toyCheckout(t, 1)
	before := c.snapshot()
	dir := toyHeaders(t, 1)
	writeFile(t, filepath.Join(dir, "toy_extra.h"), "#define TOY_EXTRA 1\n")

	out, err := c.add(dir)
	require.NoError(t, err)
	assert.Equal(t, "Toy 1.0 is already described.\n", out)
	assert.Equal(t, before, c.snapshot())

	out, err = c.do(func(g *generator) error { return g.add([]string{dir}, true) })
	require.NoError(t, err)
	assert.Contains(t, out, "const TOY_EXTRA 1")
	assert.Contains(t, c.read("gen/abi/toy.abi"), "const TOY_EXTRA 1 @1.0..\n")
}

func TestFirstIncludeFolderWins(t *testing.T) {
	c := toyCheckout(t)
	first := t.TempDir()
	writeFile(t, filepath.Join(first, "toy_version.h"), "#define TOY_VERSION 3\n")
	out, err := c.add(first, toyHeaders(t, 1))
	require.NoError(t, err)
	assert.Contains(t, out, "Toy 3.0")
	assert.Contains(t, c.read("gen/abi/toy.abi"), "TOY_KIND_GRAPH")
}

// The toy SDK renumbers, so the order of adding shows, but only in the pins.
func TestOlderReleaseKeepsExportedValues(t *testing.T) {
	c := toyCheckout(t, 3)
	for _, version := range []int{1, 2} {
		c.mustEmit()
		_, err := c.add(toyHeaders(t, version))
		require.NoError(t, err)
	}
	c.mustEmit()
	enums := c.read("backend/toy/enums_gen.go")
	assert.Regexp(t, `KindKernel +Kind = 1 +// the library's number is 2 in 1.0, 1 since 2.0\n`, enums)
	assert.Regexp(t, `KindCopy +Kind = 2 `, enums)
	assert.Regexp(t, `KindGraph +Kind = 3 `, enums)
	assert.Regexp(t, `KindPage +Kind = 1073741824 `, enums)

	var facts, pins string
	for line := range strings.Lines(c.read("gen/abi/toy.abi")) {
		if strings.HasPrefix(line, "pin ") {
			pins += line
		} else {
			facts += line
		}
	}
	assert.Equal(t, "pin TOY_KIND_COPY 2\npin TOY_KIND_GRAPH 3\npin TOY_KIND_KERNEL 1\n", pins)
	assert.Equal(t, readFile(t, "testdata/description.golden"), facts)
}

func TestBadHeaderChangesNothing(t *testing.T) {
	c := toyCheckout(t, 1)
	c.mustEmit()
	before := c.snapshot()
	for name, tt := range map[string]struct{ line, cause string }{
		"syntax":          {"typedef struct { int a int b; } toy_bad_t;", "unexpected"},
		"unknown type":    {"toy_unknown_t toy_bad(void);", "unexpected identifier"},
		"C++":             {"namespace toy { int f(); }", "unexpected"},
		"missing include": {"#include <absent.h>", "absent.h"},
		"#error":          {"#error too new", "too new"},
		"unknown value":   {"typedef enum { TOY_BAD = TOY_ABSENT } toy_bad_t;", "TOY_ABSENT"},
		"cut short":       {"typedef struct { int a;", "unexpected"},
		"open #if":        {"#if 1", "expected #endif"},
		"open comment":    {"/* never closed", "comment"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := toyHeaders(t, 2)
			writeFile(t, filepath.Join(dir, "toy_bad.h"), "// one\n// two\n"+tt.line+"\n")
			writeFile(t, filepath.Join(dir, "toy_good.h"), "typedef int toy_good_t;\n")
			t.Setenv("TOY_HOME", filepath.Dir(dir))
			_, addErr := c.add(dir)
			_, emitErr := c.emit()
			for _, err := range []error{addErr, emitErr} {
				assert.ErrorContains(t, err, filepath.Join(dir, "toy_bad.h")+":3:")
				assert.ErrorContains(t, err, tt.cause)
			}
			assert.Equal(t, before, c.snapshot())
		})
	}
}

func TestAddRefusesUselessFolders(t *testing.T) {
	c := toyCheckout(t)
	for want, dir := range map[string]string{
		"include folder":          filepath.Join(t.TempDir(), "absent"),
		"toy_version.h is not in": t.TempDir(),
		"too old":                 toyHeaders(t, 0),
	} {
		_, err := c.add(dir)
		assert.ErrorContains(t, err, want)
	}
	assert.NoFileExists(t, c.path("gen/abi/toy.abi"))
}

func TestWrongUsage(t *testing.T) {
	for args, want := range map[string]string{
		"":                    "the command is add or emit",
		"make cupti":          "the command is add or emit",
		"add opencl dir":      `unknown SDK "opencl": choose from cupti`,
		"add cupti":           "needs an include folder",
		"emit cupti dir":      "takes no folder",
		"emit -replace cupti": "not defined: -replace",
	} {
		err := run(strings.Fields(args), io.Discard)
		assert.ErrorIs(t, err, errUsage, args)
		assert.ErrorContains(t, err, want, args)
	}
}
