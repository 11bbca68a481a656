// Package layering has only tests: of which package may import which, and of the
// systems on which they build.
package layering

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const module = "github.com/gpuprof/gpuprof/"

// dependencies maps each matching package to all that it pulls in.
func dependencies(t *testing.T, pattern string) map[string][]string {
	return list(t, `{{join .Deps " "}}`, pattern)
}

// list maps each matching package to the words that a template of "go list" gives for it.
func list(t *testing.T, template, pattern string) map[string][]string {
	cmd := exec.Command("go", "list", "-tags", "cupti,rocm", "-f", "{{.ImportPath}} "+template, module+pattern)
	output, err := cmd.Output()
	require.NoError(t, err)
	all := map[string][]string{}
	for line := range strings.Lines(string(output)) {
		fields := strings.Fields(line)
		all[fields[0]] = fields[1:]
	}
	require.NotEmpty(t, all)
	return all
}

// layers lists the parts of the module from the bottom up. A package may import only
// from its own layer and those before it.
var layers = []string{
	// The leaves are the packages in internal/ that no other layer names. Both the reading and the
	// recording side use them, and they use each other and the vocabulary, package tracing itself.
	"internal",
	"tracing",
	"internal/capture",
	"internal/workload",
	"backend",
	"profiler",
	"cmd",
	"examples",
	"gen",
	"scripts",
	"internal/testkit",
	"test",
}

// layerOf returns the index in layers of the most specific one that holds a package.
func layerOf(t *testing.T, pkg string) int {
	if pkg == module+"tracing" {
		return slices.Index(layers, "internal")
	}
	layer := -1
	for i, name := range layers {
		if strings.HasPrefix(pkg+"/", module+name+"/") && (layer < 0 || len(name) > len(layers[layer])) {
			layer = i
		}
	}
	require.NotEqual(t, -1, layer, "%s is in none of the layers", pkg)
	return layer
}

func TestImportsGoOneWay(t *testing.T) {
	for pkg, imports := range list(t, `{{join .Imports " "}}`, "...") {
		for _, imported := range imports {
			if strings.HasPrefix(imported, module) && layerOf(t, imported) > layerOf(t, pkg) {
				t.Errorf("%s imports %s, which lies above it", pkg, imported)
			}
		}
	}
}

func TestExamplesImportNothingInternal(t *testing.T) {
	const withTests = `{{join .Imports " "}} {{join .TestImports " "}} {{join .XTestImports " "}}`
	for pkg, imports := range list(t, withTests, "examples/...") {
		for _, imported := range imports {
			assert.NotContains(t, imported+"/", "/internal/", pkg)
		}
	}
}

func TestProfilerPullsInLittle(t *testing.T) {
	for _, dep := range dependencies(t, "profiler")[module+"profiler"] {
		if host, _, _ := strings.Cut(dep, "/"); strings.Contains(host, ".") {
			assert.Regexp(t, `^(`+module+`|github.com/klauspost/compress|golang.org/x/sys|google.golang.org/protobuf|`+
				`github.com/google/pprof/profile$|github.com/ianlancetaylor/demangle$)`, dep)
		}
		assert.NotContains(t, []string{"testing", "net/http"}, dep)
	}
}

func TestOnlyTheImportersPullInSQLite(t *testing.T) {
	const sqlite = "github.com/ncruces/go-sqlite3"
	require.Contains(t, dependencies(t, "tracing/load")[module+"tracing/load"], sqlite)
	for _, pattern := range []string{"profiler/...", "backend/...", "tracing/tracefile", "tracing/report"} {
		for pkg, deps := range dependencies(t, pattern) {
			assert.NotContains(t, deps, sqlite, pkg)
		}
	}
}
