package tables

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/abi"
	"github.com/gpuprof/gpuprof/internal/testkit/sdktest"
)

// toolkitOnly lists the releases whose headers conda-forge lacks, and so does CI.
var toolkitOnly = []string{"13.0"}

// TestTablesAgreeWithGCC has gcc check, against each installed release's real
// headers, every number in the tables. It shares no code with the generator.
func TestTablesAgreeWithGCC(t *testing.T) {
	if testing.Short() {
		t.Skip("compiles real headers")
	}
	if _, err := exec.LookPath("gcc"); err != nil {
		sdktest.Skip(t, "gcc is not installed")
	}
	installed := map[string]string{}
	for _, sdk := range sdktest.Releases(t) {
		if sdk.Include != "" {
			installed[sdk.Release] = sdk.Include
		}
	}
	for _, release := range ABI.Releases {
		t.Run(release.Name, func(t *testing.T) {
			if installed[release.Name] == "" {
				reason := "the headers of CUPTI " + release.Name + " are not installed"
				if slices.Contains(toolkitOnly, release.Name) {
					t.Skip(reason)
				}
				sdktest.Skip(t, reason)
			}
			t.Parallel()
			compareWithGCC(t, sdktest.Until(ABI, release.Name).Latest(), installed[release.Name])
		})
	}
}

var sentinel = regexp.MustCompile(`_(FORCE_INT|COUNT|SIZE|FIELD_MAX)$|^CUPTI_PROFILER_UNKNOWN$`)

func compareWithGCC(t *testing.T, v abi.View, include string) {
	var p sdktest.Program
	fields := 0
	p.Printf("#include <stdbool.h>\n#define CUPTI_DIRECTIVE_SUPPORT\n#include <cupti.h>")
	for _, h := range []string{
		"events", "metrics", "pcsampling", "pmsampling", "profiler_host", "profiler_target", "range_profiler",
		"sass_metrics", "target",
	} {
		p.Printf("#if __has_include(<cupti_%[1]s.h>)\n#include <cupti_%[1]s.h>\n#endif", h)
	}
	for _, row := range ABI.Structs {
		if l, ok := v.Struct(row.Name); ok {
			p.Layout(l)
			fields += len(l.Fields)
			p.Printf("#if defined %[1]s_STRUCT_SIZE\nCHECK(%[1]s_STRUCT_SIZE == %[2]d)", l.Name, l.StructSize)
			p.Printf("#elif defined %[1]sSize\nCHECK(%[1]sSize == %[2]d)", l.Name, l.StructSize)
			p.Printf("#else\nCHECK(%d == 0 * sizeof(%s))\n#endif", l.StructSize, l.Name)
		}
	}
	for _, row := range ABI.Enums {
		if values := v.Enum(row.Name); values != nil {
			p.Enum(row.Name, values)
		}
		for _, a := range v.Attributes(row.Name) {
			p.Printf("CHECK(%s == %d)", a.Name, a.ID)
		}
	}
	for _, row := range ABI.Constants {
		// An update of the described release has another version.
		if n, ok := v.Constant(row.Name); ok && row.Name != "CUPTI_API_VERSION" {
			p.Printf("CHECK((long long)(%s) == %d)", row.Name, n)
		}
	}
	p.Printf("CHECK(CUPTI_API_VERSION >= %d && CUPTI_API_VERSION <= %d)", v.Release.MinVersion, v.Release.MaxVersion)
	for _, k := range v.Kinds() {
		p.Printf("CHECK(CUPTI_ACTIVITY_KIND_%s == %d && offsetof(%s, kind) == 0)",
			strings.ToUpper(k.Name), k.ID, k.Record)
	}
	for _, d := range v.Domains() {
		p.Printf("CHECK(CUPTI_CB_DOMAIN_%s == %d)", strings.ToUpper(d.Name), d.ID)
	}
	require.Greater(t, fields, 1000)

	missing, err := p.Run(t, include)
	require.NoError(t, err)
	assert.NotEmpty(t, missing, "gcc names at least the sentinels")
	for _, name := range missing {
		assert.Regexp(t, sentinel, name, "the tables lack this enumerator")
	}
}
