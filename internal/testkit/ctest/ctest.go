// Package ctest has the C compiler check the numbers that Go repeats by hand. It is for the C that
// gen/mirror cannot mirror, such as structs that both sides use with atomic operations.
package ctest

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// Agree checks that each of C's constant expressions has its value, after the given file. Flags
// are for the compiler.
func Agree(t *testing.T, file string, values map[string]uintptr, flags ...string) {
	t.Helper()
	var source strings.Builder
	fmt.Fprintf(&source, "#include %q\n#include <stddef.h>\n", file)
	for expression, value := range values {
		fmt.Fprintf(&source, "_Static_assert((%s) == %d, \"Go has %[2]d for %[1]s\");\n", expression, value)
	}
	cmd := exec.Command("gcc", append(flags, "-fsyntax-only", "-x", "c", "-")...)
	cmd.Stdin = strings.NewReader(source.String())
	output, err := cmd.CombinedOutput()
	assert.NoError(t, err, "%s", output)
}
