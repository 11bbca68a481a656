//go:build cupti && linux && cgo

package gputest

import (
	"crypto/rand"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/capture/loader"
	"github.com/gpuprof/gpuprof/internal/testkit/sdktest"
)

const (
	libraryVariable = "GPUPROF_CUPTI_LIBRARY"
	doubleVariable  = "DOUBLE_CUPTI_VERSION"
)

// ShortVariable asks for short records.
const ShortVariable = "GPUPROF_CUPTI_SHORT_RECORDS"

// The versions that the double can report. No release has the last yet.
const (
	CUPTI128    = 26
	CUPTI129    = 28
	CUPTI130    = 130001
	CUPTI132    = 130200
	CUPTIFuture = 130900
)

// HasGPU reports whether this process can use a real NVIDIA GPU.
var HasGPU = sync.OnceValue(func() bool {
	if os.Getenv(doubleVariable) != "" {
		return false
	}
	driver, err := loader.Open("libcuda.so.1")
	return err == nil && uint32(driver.Proc("cuInit").Call(0)) == 0
})

// NeedGPU skips a test that only a real GPU can answer, in CI too.
func NeedGPU(t testing.TB) {
	t.Helper()
	if !HasGPU() {
		t.Skip("skipped: needs an NVIDIA GPU")
	}
}

// DoubleEnv makes a process find the double as its driver and its CUPTI.
func DoubleEnv(t testing.TB, version int) []string {
	library := Build(t, "double", "libcuda.so.1")
	return []string{
		"LD_LIBRARY_PATH=" + filepath.Dir(library),
		libraryVariable + "=" + library,
		doubleVariable + "=" + strconv.Itoa(version),
		"DOUBLE_GPU=" + rand.Text()[:15],
	}
}

// WithDouble runs test in a child process that has the double, GPU or none, and env.
func WithDouble(t *testing.T, version int, test func(*testing.T, Double), env ...string) {
	t.Helper()
	if InChild(t, append(DoubleEnv(t, version), env...)...) {
		library, err := loader.Open("libcuda.so.1")
		require.NoError(t, err)
		test(t, Double{library})
	}
}

// Blocks reports whether a call has been held since Fail was given Block.
func (d Double) Blocks() bool { return uint32(d.Proc("double_blocks").Call()) != 0 }

// CUPTIPath is the library of an installed release.
func CUPTIPath(t testing.TB, sdk sdktest.SDK) string {
	paths, err := filepath.Glob(filepath.Join(sdk.Lib, "libcupti.so*"))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	return paths[0]
}

// CUPTIs yields a name for each CUPTI, and the variables that make a process use it. With a GPU those are
// the machine's own and the installed releases; without, the double's versions.
func CUPTIs(t testing.TB) iter.Seq2[string, []string] {
	return func(yield func(string, []string) bool) {
		if !HasGPU() {
			for _, version := range unlessShort([]int{CUPTI128, CUPTI132, CUPTIFuture}, CUPTI132) {
				if !yield("double-"+strconv.Itoa(version), DoubleEnv(t, version)) {
					return
				}
			}
			return
		}
		if !yield("gpu-default", nil) {
			return
		}
		for _, sdk := range sdktest.Releases(t) {
			if sdk.Lib != "" && !yield("gpu-"+sdk.Release, []string{libraryVariable + "=" + CUPTIPath(t, sdk)}) {
				return
			}
		}
	}
}

// EachCUPTI runs test in one child process for each of CUPTIs.
func EachCUPTI(t *testing.T, test func(*testing.T)) {
	t.Helper()
	for name, env := range CUPTIs(t) {
		t.Run(name, func(t *testing.T) {
			if InChild(t, env...) {
				test(t)
			}
		})
	}
}

// Env132 makes a process use CUPTI 13.2, which without a GPU is the double.
func Env132(t testing.TB) []string {
	if !HasGPU() {
		return DoubleEnv(t, CUPTI132)
	}
	releases := sdktest.Releases(t)
	i := slices.IndexFunc(releases, func(sdk sdktest.SDK) bool { return sdk.Release == "13.2" })
	if i < 0 {
		t.Skip("skipped: needs CUPTI 13.2")
	}
	return []string{libraryVariable + "=" + CUPTIPath(t, releases[i])}
}

// WithShortRecords runs test in a child process that asks CUPTI 13.2 for them.
func WithShortRecords(t *testing.T, test func(*testing.T)) {
	t.Helper()
	t.Run("short-records", func(t *testing.T) {
		if InChild(t, append(Env132(t), ShortVariable+"=1")...) {
			test(t)
		}
	})
}

// Companion loads a library of the CUDA toolkit by the first name that works.
// The double is all of them.
func Companion(t testing.TB, names ...string) *loader.Library {
	t.Helper()
	if !HasGPU() {
		names = []string{"libcuda.so.1"}
	}
	library, err := loader.Search{Names: names, After: []string{"$CUDA_HOME/lib64", "/usr/local/cuda/lib64"}}.Find()
	if err != nil {
		t.Skipf("skipped: %v", err)
	}
	return library
}

// Floor is a bare CUPTI client: see testdata/floor.
type Floor struct{ floor, cupti *loader.Library }

// NewFloor makes a client of the CUPTI at the given path.
func NewFloor(t testing.TB, path string) Floor {
	t.Helper()
	f, err := OpenFloor(Build(t, "floor", "libfloor.so", "-ldl"), path)
	require.NoError(t, err)
	return f
}

// OpenFloor is NewFloor for a client that is built already.
func OpenFloor(floorPath, cuptiPath string) (Floor, error) {
	floor, floorErr := loader.Open(floorPath)
	cupti, cuptiErr := loader.Open(cuptiPath)
	return Floor{floor, cupti}, errors.Join(floorErr, cuptiErr)
}

// Try calls "start", "stop" or "take_buffers".
func (f Floor) Try(step string) error {
	if result := uint32(f.floor.Proc("floor_" + step).Call(f.cupti.Handle())); result != 0 {
		return fmt.Errorf("floor: %s: CUPTI error %d", step, result)
	}
	return nil
}

// Do is a Try that must succeed.
func (f Floor) Do(t testing.TB, step string) {
	t.Helper()
	require.NoError(t, f.Try(step))
}
