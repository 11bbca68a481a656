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
	output, err := exec.Command("go", "list", "-tags", "cupti,rocm", "-f", `{{.ImportPath}} {{join .Deps " "}}`,
		module+pattern).Output()
	require.NoError(t, err)
	all := map[string][]string{}
	for line := range strings.Lines(string(output)) {
		fields := strings.Fields(line)
		all[fields[0]] = fields[1:]
	}
	require.NotEmpty(t, all)
	return all
}

func TestImportsGoOneWay(t *testing.T) {
	layers := []string{"tracing", "backend", "profiler", "cmd", "gen"}
	for i, layer := range layers[:len(layers)-1] {
		for pkg, deps := range dependencies(t, layer+"/...") {
			for _, dep := range deps {
				top, _, _ := strings.Cut(strings.TrimPrefix(dep, module), "/")
				assert.False(t, strings.HasPrefix(dep, module) && slices.Contains(layers[i+1:], top),
					"%s pulls in %s", pkg, dep)
			}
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
