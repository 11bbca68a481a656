package main

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/gen/internal/profile"
)

// The assertions are in testdata/toy/generated_test.go.
func TestGeneratedCodeWorks(t *testing.T) {
	if testing.Short() || runtime.GOOS != "linux" {
		t.Skip("builds and runs a package with cgo, on Linux")
	}
	c := toyCheckout(t, 1, 2, 3)
	writeFile(t, c.path("backend/toy/generated_test.go"), readFile(t, "testdata/toy/generated_test.go"))
	c.mustEmit()
	sdk := toyHeaders(t, 3)
	command(t, sdk, "gcc", "-shared", "-fPIC", "-I.", "-o", "libtoy.so", "library.c")
	t.Setenv("TOY_LIBRARY", filepath.Join(sdk, "libtoy.so"))
	t.Setenv("CGO_ENABLED", "1")
	assert.Contains(t, command(t, c.root, "go", "test", "-v", "-tags=cupti", "./backend/toy"), "--- PASS: TestCalls")
}

func TestCollectorHeaderAndSkipList(t *testing.T) {
	c := toyCheckout(t, 1, 2, 3)
	c.mustEmit()
	golden(t, "skipped", c.read("gen/abi/toy_skipped.txt"))
	golden(t, "header", c.read("backend/toy/collector/abi_gen.h"))

	writeFile(t, c.path("use.c"), `#include "backend/toy/collector/abi_gen.h"
#define DECLARE(name, parameters) uint32_t (*name) parameters;
struct table { TOY_FUNCTIONS(DECLARE) };
int ok(struct table *t, int64_t *sum) { return t->toy_add(1, 0, -1, sum) == TOY_OK; }
`)
	command(t, c.root, "gcc", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", "use.c")
}

func TestFailedEmitChangesNothing(t *testing.T) {
	needs := func(name, path string) func(*profile.Profile) {
		return func(p *profile.Profile) {
			p.Collector.Structs = []string{name + ": " + path}
		}
	}
	calls := func(name string) func(*profile.Profile) {
		return func(p *profile.Profile) { p.Collector.Functions = []string{name} }
	}
	names := func(c, goName string) func(*profile.Profile) {
		return func(p *profile.Profile) { p.Naming.Exact = map[string]string{c: goName} }
	}
	c := toyCheckout(t, 1, 2, 3)
	c.mustEmit()
	before := c.snapshot()
	for want, change := range map[string]func(*profile.Profile){
		"toy_kernel_t.name moves: 8 bytes at 44 in 1.0, 8 bytes at 46 since 2.0": needs("toy_kernel_t", "name"),

		"toy_copy_t.last is gone since 3.0":            needs("toy_copy_t", "last"),
		"toy_kernel_t.nope is in no release":           needs("toy_kernel_t", "nope"),
		"no release has the struct toy_nope_t":         needs("toy_nope_t", "x"),
		"toy_flush changes from":                       calls("toy_flush"),
		"no release has a callable function toy_scale": calls("toy_scale"),
		"toy_name does not return toy_status_t":        calls("toy_name"),
		"no release has the enum toy_nope_t": func(p *profile.Profile) {
			p.Collector.Enums = []string{"toy_nope_t"}
		},
		"matches none of the profile's topics":         func(p *profile.Profile) { p.Topics = nil },
		`patch for TOY_ATTR_QUEUE_COUNT: unknown type`: func(p *profile.Profile) { p.Patches[0].Attribute = "short" },

		"TOY_KIND_NONE and TOY_OK would both be called KindNone": names("TOY_OK", "KindNone"),
		"does not compile": names("TOY_OK", "ParseKind"),
		`the exported OK would change from "Status(0)" to "absent"`: names("TOY_OK", "Fine"),
	} {
		c.profile = toyProfile()
		change(c.profile)
		_, err := c.emit()
		assert.ErrorContains(t, err, want)
		assert.Equal(t, before, c.snapshot(), want)
	}
}

func TestOnlyTheCallsThatAreUsedAreGenerated(t *testing.T) {
	c := toyCheckout(t, 1, 2)
	writeFile(t, c.path("backend/toy/use.go"), "package toy\n\nvar flush = (*calls).flushSince2_0\n")
	c.mustEmit()
	calls := c.read("backend/toy/calls_gen.go")
	assert.Contains(t, calls, "func (c *calls) flushSince2_0(")
	assert.Equal(t, 1, strings.Count(calls, "func (c *calls)"))
	assert.Equal(t, 1, strings.Count(calls, "lib.Proc("))

	require.NoError(t, os.Remove(c.path("backend/toy/use.go")))
	c.mustEmit()
	assert.NoFileExists(t, c.path("backend/toy/calls_gen.go"))
}

func TestEmitNeedsARelease(t *testing.T) {
	_, err := toyCheckout(t).emit()
	assert.ErrorContains(t, err, "no release of Toy is described")
}

func TestEmitRemovesOnlyItsOwnStaleFiles(t *testing.T) {
	c := toyCheckout(t, 1)
	c.mustEmit()
	writeFile(t, c.path("backend/toy/other_gen.go"), "package toy\n")
	writeFile(t, c.path("backend/toy/unfinished.go"), "package toy\n\nfunc {")
	c.profile.Topics[0].File = "types"
	c.mustEmit()
	assert.NoFileExists(t, c.path("backend/toy/enums_gen.go"))
	assert.FileExists(t, c.path("backend/toy/types_gen.go"))
	assert.FileExists(t, c.path("backend/toy/other_gen.go"))
}

func TestEmitMendsADamagedFile(t *testing.T) {
	c := toyCheckout(t, 1)
	c.mustEmit()
	before := c.snapshot()
	whole := before["backend/toy/enums_gen.go"]
	for cut := 0; cut < len(whole); cut += 37 {
		writeFile(t, c.path("backend/toy/enums_gen.go"), whole[:cut]+"\n<<<<<<< HEAD\n")
		c.mustEmit()
		require.Equal(t, whole, c.read("backend/toy/enums_gen.go"))
	}
}

func TestEmitAddsTheInstalledSDK(t *testing.T) {
	c := toyCheckout(t, 1, 2)
	c.mustEmit()
	before := c.snapshot()

	empty := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(empty, "include"), 0o755))
	for notice, home := range map[string]string{
		"has no include folder":    filepath.Join(t.TempDir(), "absent"),
		"no headers of Toy":        empty,
		"too old":                  filepath.Dir(toyHeaders(t, 0)),
		"2.0 is already described": filepath.Dir(toyHeaders(t, 2)),
	} {
		t.Setenv("TOY_HOME", home)
		assert.Contains(t, c.mustEmit(), notice)
		assert.Equal(t, before, c.snapshot(), notice)
	}

	t.Setenv("TOY_HOME", filepath.Dir(toyHeaders(t, 3)))
	c.profile.Collector.Structs = []string{"toy_copy_t: last"}
	_, err := c.emit()
	assert.ErrorContains(t, err, "is gone since 3.0")
	assert.Equal(t, before, c.snapshot(), "a release that cannot be emitted is not described either")

	c.profile = toyProfile()
	assert.Contains(t, c.mustEmit(), "value toy_kind_t TOY_KIND_GRAPH 3")
	assert.Equal(t, readFile(t, "testdata/description.golden"), c.read("gen/abi/toy.abi"))
	assert.Contains(t, c.read("backend/toy/enums_gen.go"), "KindGraph")
}
