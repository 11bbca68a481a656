//go:build cupti && linux && cgo

package cupti

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/gputest"
	"github.com/gpuprof/gpuprof/tracing"
)

func TestCollectorUnderSanitizers(t *testing.T) {
	sources, err := filepath.Glob("collector*.c")
	require.NoError(t, err)
	if len(sources) == 0 || testing.Short() {
		t.Skip("skipped: needs the source, and is not short")
	}
	sources = append(sources, "testdata/stress/stress.c", "../../internal/spool/spool.c", "../../internal/spool/ticker.c")
	for _, sanitizer := range []string{"address,undefined", "thread"} {
		flags := []string{"-fsanitize=" + sanitizer, "-fno-sanitize-recover=all"}
		program := filepath.Join(t.TempDir(), "stress")
		args := append([]string{"-O1", "-g", "-Wall", "-Wextra", "-Werror", "-I.", "-pthread", "-o", program}, flags...)
		output, err := exec.Command("gcc", append(append(args, sources...), "-ldl")...).CombinedOutput()
		require.NoError(t, err, "%s", output)
		double := gputest.Build(t, "double", "libcuda.so.1", flags...)

		for _, version := range []uint32{gputest.CUPTI129, gputest.CUPTI132} {
			t.Run(fmt.Sprint(sanitizer, "-", version), func(t *testing.T) {
				view, err := viewOf(version)
				require.NoError(t, err)
				r := describe(view, version, nil)
				filter, err := tracing.ParseFilter("kernel,marker,sync,driver")
				require.NoError(t, err)
				calls, err := r.resolve(filter)
				require.NoError(t, err)
				trace, err := r.resolve(filter.With(tracing.Overhead))
				require.NoError(t, err)
				p, err := r.plan(trace, calls)
				require.NoError(t, err)
				planFile := filepath.Join(t.TempDir(), "plan")
				require.NoError(t, os.WriteFile(planFile, unsafe.Slice((*byte)(unsafe.Pointer(p)), unsafe.Sizeof(*p)), 0o600))

				// Older sanitizers cannot cope with all of a newer kernel's address randomisation.
				cmd := exec.Command("timeout", "60", "setarch", "--addr-no-randomize", program, double, planFile)
				// The double keeps names for good, as CUPTI does.
				cmd.Env = append(os.Environ(), fmt.Sprint("DOUBLE_CUPTI_VERSION=", version), "NVTX_INJECTION64_PATH=on", "ASAN_OPTIONS=detect_leaks=0")
				output, err := cmd.CombinedOutput()
				require.NoError(t, err, "%s", output)
				var counts [3]int
				_, err = fmt.Sscan(string(output), &counts[0], &counts[1], &counts[2])
				require.NoError(t, err)
				assert.NotContains(t, counts, 0)
			})
		}
	}
}
