package main

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/gen/internal/profile"
	"github.com/gpuprof/gpuprof/internal/abi"
	"github.com/gpuprof/gpuprof/internal/testkit/sdktest"
)

// toyProfile describes the SDK in testdata/toy, which shares no name with a real one.
func toyProfile() *profile.Profile {
	return &profile.Profile{
		Name: "toy", Title: "Toy", Dir: "backend/toy",
		Headers: profile.Headers{
			Env: "TOY_HOME", Dirs: []string{"include", "targets/*/include"},
			Version: "toy_version.h",
			Identify: func(macros map[string]int64) (abi.Release, error) {
				v := uint32(macros["TOY_VERSION"])
				if v < 1 {
					return abi.Release{}, profile.ErrTooOld
				}
				return abi.Release{Name: fmt.Sprintf("%d.0", v), Version: v, MinVersion: v, MaxVersion: v}, nil
			},
			Own:        []string{"toy_*.h"},
			Skip:       map[string]string{"toy_cxx.h": "C++ only"},
			Constant:   regexp.MustCompile(`^TOY_`),
			SizeMacro:  regexp.MustCompile(`^(toy_\w+)_SIZE$`),
			Record:     regexp.MustCompile(`toy_\w+`),
			Attributes: regexp.MustCompile(`_attr_t$`),
			AttributeType: func(comment string) string {
				return strings.TrimPrefix(comment, "Type: ")
			},
		},
		Status:     "toy_status_t",
		Kinds:      profile.Family{Enum: "toy_kind_t", Prefix: "TOY_KIND_", None: "NONE"},
		Domains:    profile.Family{Enum: "toy_domain_t", Prefix: "TOY_DOMAIN_", None: "NONE"},
		Operations: map[string]profile.Family{"api": {Enum: "toy_api_t", Prefix: "TOY_API_", None: "NONE"}},
		Widener:    regexp.MustCompile(`_FORCE_INT$`),
		Counter:    regexp.MustCompile(`_COUNT$`),
		Padding:    regexp.MustCompile(`^reserved\d*$`),
		Patches: []profile.Patch{
			{Why: "no type is given", Enumerator: "TOY_ATTR_QUEUE_COUNT", Attribute: "[]uint16"},
		},
		Naming: profile.Naming{
			Prefix: regexp.MustCompile(`^(?i:toy_)|_t$`),
			Words:  map[string]string{"API": "API", "OK": "OK"},
			Stems:  []profile.Stem{{C: "TOY_API_", Go: "API"}},
		},
		Topics: []profile.Topic{{File: "enums", Enums: regexp.MustCompile(``)}},
		Docs:   func(string) string { return "" },
		Collector: profile.Collector{
			Enums:     []string{"toy_status_t", "toy_kind_t"},
			Structs:   []string{"toy_kernel_t: start thread.tid"},
			Functions: []string{"toy_add", "toy_open"},
		},
	}
}

func needCompiler(t *testing.T) {
	t.Helper()
	if _, err := exec.LookPath("gcc"); err != nil {
		sdktest.Skip(t, "gcc is not installed")
	}
}

// toyHeaders installs one release of the toy SDK, and returns its include folder.
func toyHeaders(t *testing.T, version int) string {
	t.Helper()
	needCompiler(t)
	dir := filepath.Join(t.TempDir(), "include")
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/toy")))
	writeFile(t, filepath.Join(dir, "toy_version.h"), fmt.Sprintf("#define TOY_VERSION %d\n", version))
	return dir
}

// A checkout is a scratch module with what generated code imports.
type checkout struct {
	t       *testing.T
	root    string
	profile *profile.Profile
}

func newCheckout(t *testing.T, p *profile.Profile) *checkout {
	t.Helper()
	t.Setenv(p.Headers.Env, "")
	t.Setenv("GOFLAGS", "-trimpath") // lets scratch modules share the build cache
	c := &checkout{t: t, root: t.TempDir(), profile: p}
	for _, dir := range []string{"internal/abi", "internal/capture/loader"} {
		require.NoError(t, os.CopyFS(c.path(dir), os.DirFS("../"+dir)))
	}
	for _, name := range []string{"go.mod", "go.sum"} {
		writeFile(t, c.path(name), readFile(t, "../"+name))
	}
	return c
}

// toyCheckout returns a checkout with the given toy releases added in order.
func toyCheckout(t *testing.T, versions ...int) *checkout {
	t.Helper()
	c := newCheckout(t, toyProfile())
	for _, v := range versions {
		_, err := c.add(toyHeaders(t, v))
		require.NoError(t, err)
	}
	return c
}

func (c *checkout) path(name string) string { return filepath.Join(c.root, name) }

func (c *checkout) read(name string) string { return readFile(c.t, c.path(name)) }

// do runs one stage as a fresh process would, and returns what it printed.
func (c *checkout) do(stage func(*generator) error) (string, error) {
	var out bytes.Buffer
	g, err := open(c.root, c.profile, &out)
	if err == nil {
		err = stage(g)
	}
	return out.String(), err
}

func (c *checkout) add(dirs ...string) (string, error) {
	return c.do(func(g *generator) error { return g.add(dirs, false) })
}

func (c *checkout) emit() (string, error) { return c.do((*generator).emit) }

func (c *checkout) mustEmit() string {
	c.t.Helper()
	out, err := c.emit()
	require.NoError(c.t, err)
	return out
}

// snapshot returns every file, by its path in the checkout.
func (c *checkout) snapshot() map[string]string {
	c.t.Helper()
	files := map[string]string{}
	require.NoError(c.t, fs.WalkDir(os.DirFS(c.root), ".", func(name string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			files[name] = c.read(name)
		}
		return err
	}))
	return files
}

func readFile(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(name)
	require.NoError(t, err)
	return string(data)
}

func writeFile(t *testing.T, name, text string) {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o755))
	require.NoError(t, os.WriteFile(name, []byte(text), 0o644))
}

// command runs a program in dir, and fails the test if it does.
func command(t *testing.T, dir, name string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return string(out)
}
