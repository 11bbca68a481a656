package sdktest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/gpuprof/gpuprof/internal/abi"
)

// A Program is C that fails to compile, or prints something, if a table is
// wrong about the headers. It shares no code with the generator.
type Program struct{ top, main strings.Builder }

const macros = `#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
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

// Printf adds a line at file scope. There, CHECK(x) asserts a constant expression.
func (p *Program) Printf(format string, args ...any) { fmt.Fprintf(&p.top, format+"\n", args...) }

// Layout checks a struct's size, and the place and type of each field.
func (p *Program) Layout(l abi.Layout) {
	p.Printf("CHECK(sizeof(%s) == %d)", l.Name, l.Size)
	for _, f := range l.Fields {
		if f.Bits != 0 {
			mask := (uint64(1)<<f.Bits - 1) << f.BitOffset
			fmt.Fprintf(&p.main, "CHECK_BITS(%s, %s, %d, %d, %du)\n", l.Name, f.Name, f.Offset, f.Size, mask)
			continue
		}
		member := fmt.Sprintf("MEMBER(%s, %s)", l.Name, f.Name)
		p.Printf("CHECK(offsetof(%s, %s) == %d && sizeof %s == %d)", l.Name, f.Name, f.Offset, member, f.Size)
		p.Printf("CHECK("+kindChecks[f.Kind]+")", member)
		if f.Enum != "" {
			p.Printf("CHECK(IS(%s, %s))", member, f.Enum)
		}
	}
}

// Enum checks each value. Its switch makes gcc name the enumerators that are missing.
func (p *Program) Enum(name string, values []abi.Value) {
	for _, v := range values {
		p.Printf("CHECK((long long)%s == %d)", v.Name, v.Value)
	}
	p.Printf("void switch_%[1]s(%[1]s e) { switch (e) {", name)
	for i, v := range values {
		if i == 0 || values[i-1].Value != v.Value {
			p.Printf("case %s: break;", v.Name)
		}
	}
	p.Printf("} }")
}

var (
	errorLine = regexp.MustCompile(`.*error.*`)
	unhandled = regexp.MustCompile(`enumeration value \W+(\w+)\W+ not handled`)
)

// Run compiles the program against the headers in include, and runs it. It
// returns the enumerators that the headers have and the checked enums lack.
func (p *Program) Run(t testing.TB, include string) (missing []string, err error) {
	t.Helper()
	dir := t.TempDir()
	source := macros + p.top.String() + "int main(void) {\n" + p.main.String() + "}\n"
	if err := os.WriteFile(filepath.Join(dir, "check.c"), []byte(source), 0o644); err != nil {
		return nil, err
	}
	// Some releases of CUPTI include C++'s <string>.
	if err := os.WriteFile(filepath.Join(dir, "string"), nil, 0o644); err != nil {
		return nil, err
	}
	gcc := exec.CommandContext(t.Context(), "gcc", "-Wswitch", "-fmax-errors=20", "-fno-diagnostics-show-caret",
		"-I.", "-isystem", include, "-o", "check", "check.c")
	gcc.Dir, gcc.Env = dir, append(os.Environ(), "LC_ALL=C")
	out, err := gcc.CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("gcc: %w\n%s", err, strings.Join(errorLine.FindAllString(string(out), -1), "\n"))
	}
	for _, m := range unhandled.FindAllStringSubmatch(string(out), -1) {
		missing = append(missing, m[1])
	}
	if out, err = exec.CommandContext(t.Context(), filepath.Join(dir, "check")).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("run the checks: %w", err)
	}
	if len(out) > 0 {
		return nil, fmt.Errorf("the checks say: %s", out)
	}
	return missing, nil
}
