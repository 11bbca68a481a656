package gputest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Bytes returns the memory of a struct that Go and C lay out alike.
func Bytes[T any](v *T) []byte { return unsafe.Slice((*byte)(unsafe.Pointer(v)), unsafe.Sizeof(*v)) }

// Stress builds the calling package's collector with testdata/stress and the
// named double, under each sanitizer. run starts that program on an input, and
// requires that it succeeds and that none of the three counts it prints is zero.
func Stress(t *testing.T, double string, test func(t *testing.T, run func(input []byte, env ...string))) {
	sources, err := filepath.Glob("*.c")
	require.NoError(t, err)
	if len(sources) == 0 || testing.Short() {
		t.Skip("skipped: needs the source, and is not short")
	}
	sources = append(sources, "testdata/stress/stress.c", "../../../internal/capture/spool/spool.c",
		"../../../internal/capture/spool/ticker.c")
	for _, sanitizer := range []string{"address,undefined", "thread"} {
		t.Run(sanitizer, func(t *testing.T) {
			flags := []string{"-fsanitize=" + sanitizer, "-fno-sanitize-recover=all"}
			program, inputFile := filepath.Join(t.TempDir(), "stress"), filepath.Join(t.TempDir(), "input")
			args := append([]string{"-O1", "-g", "-Wall", "-Wextra", "-Wno-unused-parameter", "-Werror", "-I.",
				"-pthread", "-rdynamic", "-o", program}, flags...)
			output, err := exec.Command("gcc", append(append(args, sources...), "-ldl")...).CombinedOutput()
			require.NoError(t, err, "%s", output)
			library := Build(t, double, "libdouble.so", flags...)

			test(t, func(input []byte, env ...string) {
				require.NoError(t, os.WriteFile(inputFile, input, 0o600))
				// Older sanitizers cannot cope with all of a newer kernel's address randomisation.
				cmd := exec.Command("timeout", "60", "setarch", "--addr-no-randomize", program, library, inputFile)
				// The doubles keep some memory for good, as the real libraries do.
				cmd.Env = append(append(os.Environ(), env...), "ASAN_OPTIONS=detect_leaks=0")
				output, err := cmd.CombinedOutput()
				require.NoError(t, err, "%v: %s", env, output)
				var counts [3]int
				_, err = fmt.Sscan(string(output), &counts[0], &counts[1], &counts[2])
				require.NoError(t, err)
				assert.NotContains(t, counts, 0)
			})
		})
	}
}
