package tables

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/abi"
	"github.com/gpuprof/gpuprof/internal/sdktest"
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
			compareWithGCC(t, ABI.Until(release.Name).Latest(), installed[release.Name])
		})
	}
}

const prelude = `#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#define CUPTI_DIRECTIVE_SUPPORT
#include <cupti.h>
#define CHECK(x) _Static_assert(x, #x);
#define MEMBER(s, path) (((s *)0)->path)
#define CLASS(x) __builtin_classify_type(x)
#define IS_POINTER(x) (CLASS(x) == 5 && IS(x, __typeof__((void)0, x)))
#define IS(x, type) __builtin_types_compatible_p(__typeof__(x), type)
// Sets every bit of a bit-field, and compares its storage with the mask.
#define CHECK_BITS(s, path, offset, size, mask) { \
	s v; memset(&v, 0, sizeof v); v.path--; \
	uint64_t got = 0; memcpy(&got, (char *)&v + offset, size); \
	if (got != mask) puts(#s "." #path " is misplaced"); }
`

// kindChecks holds, for each kind of field, a condition on the member %[1]s.
var kindChecks = map[abi.FieldKind]string{
	abi.Uint:    "CLASS(%[1]s) <= 4 && (__typeof__(%[1]s))-1 > 0",
	abi.Int:     "CLASS(%[1]s) <= 4 && (__typeof__(%[1]s))-1 < 0",
	abi.Float:   "CLASS(%[1]s) == 8",
	abi.String:  "IS_POINTER(%[1]s) && IS(*%[1]s, char)",
	abi.Chars:   "IS(%[1]s, char[])",
	abi.Pointer: "IS_POINTER(%[1]s) && !IS(%[1]s, char *) && !IS(%[1]s, const char *)",
	abi.Bytes:   "CLASS(%[1]s) >= 5 && CLASS(%[1]s) != 8 && !IS_POINTER(%[1]s) && !IS(%[1]s, char[])",
}

// A program is C that fails to compile, or prints something, if a table is wrong.
type program struct{ top, main strings.Builder }

func (p *program) printf(format string, args ...any) { fmt.Fprintf(&p.top, format+"\n", args...) }

func (p *program) layout(l abi.Layout) {
	p.printf("CHECK(sizeof(%s) == %d)", l.Name, l.Size)
	p.printf("#if defined %[1]s_STRUCT_SIZE\nCHECK(%[1]s_STRUCT_SIZE == %[2]d)", l.Name, l.StructSize)
	p.printf("#elif defined %[1]sSize\nCHECK(%[1]sSize == %[2]d)", l.Name, l.StructSize)
	p.printf("#else\nCHECK(%d == 0 * sizeof(%s))\n#endif", l.StructSize, l.Name)
	for _, f := range l.Fields {
		if f.Bits != 0 {
			mask := (uint64(1)<<f.Bits - 1) << f.BitOffset
			fmt.Fprintf(&p.main, "CHECK_BITS(%s, %s, %d, %d, %d)\n", l.Name, f.Name, f.Offset, f.Size, mask)
			continue
		}
		member := fmt.Sprintf("MEMBER(%s, %s)", l.Name, f.Name)
		p.printf("CHECK(offsetof(%s, %s) == %d && sizeof %s == %d)", l.Name, f.Name, f.Offset, member, f.Size)
		p.printf("CHECK("+kindChecks[f.Kind]+")", member)
		if f.Enum != "" {
			p.printf("CHECK(IS(%s, %s))", member, f.Enum)
		}
	}
}

// enum checks each value. Its switch makes gcc name the enumerators that are missing.
func (p *program) enum(name string, values []abi.Value) {
	for _, v := range values {
		p.printf("CHECK((long long)%s == %d)", v.Name, v.Value)
	}
	p.printf("void switch_%[1]s(%[1]s e) { switch (e) {", name)
	for i, v := range values {
		if i == 0 || values[i-1].Value != v.Value {
			p.printf("case %s: break;", v.Name)
		}
	}
	p.printf("} }")
}

var (
	unhandled = regexp.MustCompile(`enumeration value \W+(\w+)\W+ not handled`)
	sentinel  = regexp.MustCompile(`_(FORCE_INT|COUNT|SIZE|FIELD_MAX)$|^CUPTI_PROFILER_UNKNOWN$`)
)

func compareWithGCC(t *testing.T, v abi.View, include string) {
	var p program
	for _, h := range []string{
		"events", "metrics", "pcsampling", "pmsampling", "profiler_host", "profiler_target", "range_profiler", "sass_metrics", "target",
	} {
		p.printf("#if __has_include(<cupti_%[1]s.h>)\n#include <cupti_%[1]s.h>\n#endif", h)
	}
	for _, row := range ABI.Structs {
		if l, ok := v.Struct(row.Name); ok {
			p.layout(l)
		}
	}
	for _, row := range ABI.Enums {
		if values := v.Enum(row.Name); values != nil {
			p.enum(row.Name, values)
		}
		for _, a := range v.Attributes(row.Name) {
			p.printf("CHECK(%s == %d)", a.Name, a.ID)
		}
	}
	for _, row := range ABI.Constants {
		// An update of the described release has another version.
		if n, ok := v.Constant(row.Name); ok && row.Name != "CUPTI_API_VERSION" {
			p.printf("CHECK((long long)(%s) == %d)", row.Name, n)
		}
	}
	p.printf("CHECK(CUPTI_API_VERSION >= %d && CUPTI_API_VERSION <= %d)", v.Release.MinVersion, v.Release.MaxVersion)
	for _, k := range v.Kinds() {
		p.printf("CHECK(CUPTI_ACTIVITY_KIND_%s == %d && offsetof(%s, kind) == 0)", strings.ToUpper(k.Name), k.ID, k.Record)
	}
	for _, d := range v.Domains() {
		p.printf("CHECK(CUPTI_CB_DOMAIN_%s == %d)", strings.ToUpper(d.Name), d.ID)
	}
	source := prelude + p.top.String() + "int main(void) {\n" + p.main.String() + "puts(\"ok\");\n}\n"
	require.Greater(t, strings.Count(source, "CHECK("), 4000)

	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "check.c"), []byte(source), 0o644))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "string"), nil, 0o644)) // some releases include C++'s
	gcc := exec.CommandContext(t.Context(), "gcc", "-Wswitch", "-fmax-errors=20", "-fno-diagnostics-show-caret",
		"-I.", "-isystem", include, "-o", "check", "check.c")
	gcc.Dir, gcc.Env = dir, append(os.Environ(), "LC_ALL=C")
	out, err := gcc.CombinedOutput()
	require.NoError(t, err, "%s", strings.Join(regexp.MustCompile(`.*error.*`).FindAllString(string(out), -1), "\n"))

	missing := unhandled.FindAllStringSubmatch(string(out), -1)
	assert.NotEmpty(t, missing, "gcc names at least the sentinels")
	for _, m := range missing {
		assert.Regexp(t, sentinel, m[1], "the tables lack this enumerator")
	}
	out, err = exec.CommandContext(t.Context(), filepath.Join(dir, "check")).CombinedOutput()
	require.NoError(t, err)
	assert.Equal(t, "ok\n", string(out))
}
