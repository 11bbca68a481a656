//go:build rocm && linux && cgo

package gputest

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/gpuprof/gpuprof/internal/capture/loader"
	"github.com/gpuprof/gpuprof/internal/testkit/sdktest"
)

const (
	rocprofilerVariable = "GPUPROF_ROCPROFILER_LIBRARY"
	releaseVariable     = "DOUBLE_ROCPROFILER_RELEASE"
)

// ROCmReleases are those of rocprofiler-sdk that the double can be. The tables do not describe
// the last two, and "future" is 1.4 with every record grown and a new function to launch with.
var ROCmReleases = []string{"0.6", "1.0", "1.0-develop", "1.1", "1.3", "future"}

// rocmLibraries are the names under which the double is found.
var rocmLibraries = []string{
	"librocprofiler-sdk.so.0", "librocprofiler-sdk.so.1",
	"librocprofiler-sdk-roctx.so.0", "librocprofiler-sdk-roctx.so.1",
	"librocprofiler-register.so.0", "libhsa-runtime64.so.1",
	"libamdhip64.so.6", "libamdhip64.so.7",
	"libhiprtc.so.6", "libhiprtc.so.7",
}

// HasAMDGPU reports whether this process can use a real AMD GPU. It asks the
// kernel, because starting HIP would come before the profiler.
var HasAMDGPU = sync.OnceValue(func() bool {
	if os.Getenv(releaseVariable) != "" || unix.Access("/dev/kfd", unix.R_OK|unix.W_OK) != nil {
		return false
	}
	hasSIMDs := regexp.MustCompile(`(?m)^simd_count [1-9]`)
	nodes, _ := filepath.Glob("/sys/class/kfd/kfd/topology/nodes/*/properties") // the pattern is good
	for _, node := range nodes {
		if properties, err := os.ReadFile(node); err == nil && hasSIMDs.Match(properties) {
			return true
		}
	}
	return false
})

// ROCmEnv makes a process find the double as rocprofiler-sdk, HSA, HIP and the
// rest. They are one file, so loading any of them loads them all. Flags are for
// the compiler.
func ROCmEnv(t testing.TB, release string, flags ...string) []string {
	t.Helper()
	require.Contains(t, ROCmReleases, release)
	library, folder := Build(t, "rocm", "librocm-double.so", flags...), t.TempDir()
	for _, name := range rocmLibraries {
		require.NoError(t, os.Symlink(library, filepath.Join(folder, name)))
	}
	// The double only looks for the one of its release.
	for _, name := range []string{"counter_defs.yaml", "config.yaml"} {
		require.NoError(t, os.WriteFile(filepath.Join(folder, name), nil, 0o600))
	}
	return []string{
		"ROCPROFILER_METRICS_PATH=" + folder,
		"LD_LIBRARY_PATH=" + folder,
		"LD_PRELOAD=" + library, // for its stat and access
		"ROCM_PATH=",
		rocprofilerVariable + "=" + library,
		releaseVariable + "=" + release,
	}
}

// WithROCmDouble runs test in a child process that has the double, GPU or none.
// Neither the SDK nor HIP has started there.
func WithROCmDouble(t *testing.T, release string, test func(*testing.T, Double), env ...string) {
	t.Helper()
	if InChild(t, append(ROCmEnv(t, release), env...)...) {
		library, err := loader.Open(os.Getenv(rocprofilerVariable))
		require.NoError(t, err)
		test(t, Double{library})
	}
}

// EachRealROCm runs test in a child process. With an AMD GPU it does so once, on the machine's own ROCm.
// Without one it does so for each whole ROCm that is installed, on the stand-in for the kernel's driver.
func EachRealROCm(t *testing.T, test func(*testing.T)) {
	t.Helper()
	if !onRealROCm(t, test) {
		t.Skip("skipped: no ROCm with both HIP and rocprofiler-sdk is installed")
	}
}

// onRealROCm reports whether there is any.
func onRealROCm(t *testing.T, test func(*testing.T)) bool {
	if HasAMDGPU() {
		t.Run("gpu", func(t *testing.T) {
			if InChild(t) {
				test(t)
			}
		})
		return true
	}
	installed := sdktest.WholeROCm(t)
	onStandInDriver(t, installed, test)
	return len(installed) > 0
}

// EachROCm is EachRealROCm that, without an AMD GPU, also runs test for each distinct release of the double.
func EachROCm(t *testing.T, test func(*testing.T)) {
	t.Helper()
	onRealROCm(t, test)
	if HasAMDGPU() {
		return
	}
	// In the double, 1.1 has the records of 1.0-develop, and "future" has all that 1.3 adds.
	for _, release := range unlessShort([]string{"0.6", "1.0", "1.1", "future"}, "1.0") {
		t.Run("double-"+release, func(t *testing.T) {
			WithROCmDouble(t, release, func(t *testing.T, _ Double) { test(t) })
		})
	}
}

// EachHIP runs test in a child process for each real HIP that is installed, on the stand-in for the
// kernel's driver. There may be no rocprofiler-sdk beside it.
func EachHIP(t *testing.T, test func(*testing.T)) {
	// Only under the race detector, whose run is the short one, does a Go program end through C's exit handlers.
	// With HIP 6.3 on the stand-in driver, those crash now and then.
	if testing.Short() {
		t.Skip("skipped: loads a real HIP, and is not short")
	}
	t.Helper()
	installed := sdktest.HIP(t)
	if len(installed) == 0 {
		sdktest.Skip(t, "needs HIP's runtime: run make sdks")
	}
	onStandInDriver(t, installed, test)
}

func onStandInDriver(t *testing.T, installed []sdktest.SDK, test func(*testing.T)) {
	for _, rocm := range installed {
		t.Run("driver-"+rocm.Release, func(t *testing.T) {
			if InChild(t, append(sdktest.ROCmEnv(rocm), DriverEnv(t)...)...) {
				test(t)
			}
		})
	}
}

// ROCmCall is one call of the SDK: the Nth of its Function, from one.
type ROCmCall struct {
	Function string
	N        int
}

var calledLine = regexp.MustCompile(`(?m)called (\w+) (\d+)$`)

// ROCmCalls returns the calls that a text of double_calls counts. Of a function that
// has more than most, they are the first and the last.
func ROCmCalls(text string, most int) (calls []ROCmCall) {
	for _, line := range calledLine.FindAllStringSubmatch(text, -1) {
		times, _ := strconv.Atoi(line[2]) // they are digits
		for n := 1; n <= times; n++ {
			if times <= most || n == 1 || n == times {
				calls = append(calls, ROCmCall{line[1], n})
			}
		}
	}
	return calls
}
