// Package sdktest finds the vendor SDK releases that are installed for tests,
// and has gcc check tables against their headers.
package sdktest

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// An SDK is one installed release of CUPTI or rocprofiler-sdk.
type SDK struct {
	// Release is the name of its folder, such as "12.9".
	Release string
	// Include is the folder of its headers, or empty if it has none.
	Include string
	// Lib is the folder of its libraries, or empty if it has none.
	Lib string
}

// Releases returns the CUPTI releases in the cache, oldest first. The cache is
// $GPUPROF_SDK_CACHE, or else gpuprof in the user's cache folder. The result
// can be empty: call Skip if the test needs more.
func Releases(t testing.TB) []SDK {
	t.Helper()
	return find(cached(t, "cupti"), "targets/*/include/cupti_version.h", "targets/*/lib/libcupti.so*")
}

// NVTXHeaders returns the folder that holds nvtx3, in the cache or in the CUDA
// toolkit. It skips the test if there is none.
func NVTXHeaders(t testing.TB) string {
	t.Helper()
	for _, dir := range append(cached(t, "nvtx"), "/usr/local/cuda") {
		if found := folderOf(dir, "targets/*/include/nvtx3/nvToolsExtPayload.h"); found != "" {
			return filepath.Dir(found)
		}
	}
	Skip(t, "needs NVTX's headers: run make sdks")
	return ""
}

// ROCm returns the installed releases of rocprofiler-sdk: those in the cache's
// rocprof folder, oldest first, then those in $ROCM_PATH and /opt/rocm*. No
// package registry serves them, so a test that finds none calls t.Skip, not Skip.
func ROCm(t testing.TB) []SDK {
	t.Helper()
	return find(rocmFolders(cached(t, "rocprof")), "include/rocprofiler-sdk", "lib/librocprofiler-sdk.so*")
}

// HIP returns the installed releases of HIP's runtime: those in the cache's hip folder, and then those
// where ROCm looks. The result can be empty.
func HIP(t testing.TB) []SDK {
	t.Helper()
	found := find(rocmFolders(append(cached(t, "hip"), cached(t, "rocprof")...)), "include/hip", "lib/libamdhip64.so*")
	return slices.DeleteFunc(found, func(sdk SDK) bool { return sdk.Lib == "" })
}

// rocmFolders adds the machine's own installations to some folders.
func rocmFolders(dirs []string) []string {
	if home := os.Getenv("ROCM_PATH"); home != "" {
		dirs = append(dirs, home)
	}
	system, _ := filepath.Glob(systemROCm) // fails only for a malformed pattern

	seen := map[string]bool{} // /opt/rocm is usually a link to its neighbour
	return slices.DeleteFunc(append(dirs, system...), func(dir string) bool {
		target, err := filepath.EvalSymlinks(dir)
		repeated := seen[target]
		seen[target] = true
		return err != nil || repeated
	})
}

// WholeROCm returns the installations that have both rocprofiler-sdk and HIP.
func WholeROCm(t testing.TB) []SDK {
	t.Helper()
	return slices.DeleteFunc(ROCm(t), func(sdk SDK) bool {
		return sdk.Lib == "" || folderOf(sdk.Lib, "libamdhip64.so*") == ""
	})
}

// EachROCm runs a subtest for each installed library of rocprofiler-sdk.
func EachROCm(t *testing.T, needHeaders bool, test func(*testing.T, SDK)) {
	sdks := ROCm(t)
	if len(sdks) == 0 {
		t.Skip("skipped: no rocprofiler-sdk is installed")
	}
	for _, sdk := range sdks {
		t.Run(sdk.Release, func(t *testing.T) {
			if sdk.Lib == "" || needHeaders && sdk.Include == "" {
				t.Skip("skipped: it is only partly installed")
			}
			test(t, sdk)
		})
	}
}

// ROCmEnv makes a process find that release of rocprofiler-sdk.
func ROCmEnv(sdk SDK) []string {
	return []string{"ROCM_PATH=" + filepath.Dir(sdk.Lib), "LD_LIBRARY_PATH=" + sdk.Lib, "GPUPROF_ROCPROFILER_LIBRARY="}
}

var systemROCm = "/opt/rocm*"

// cached returns the folder of each of an SDK's releases in the cache, oldest first.
func cached(t testing.TB, sdk string) []string {
	t.Helper()
	cache := os.Getenv("GPUPROF_SDK_CACHE")
	if cache == "" {
		dir, err := os.UserCacheDir()
		if err != nil {
			t.Logf("no SDK cache: %v", err)
			return nil
		}
		cache = filepath.Join(dir, "gpuprof")
	}
	root := filepath.Join(cache, sdk)
	entries, err := os.ReadDir(root)
	if err != nil && !os.IsNotExist(err) {
		t.Fatalf("read the SDK cache: %v", err)
	}
	slices.SortStableFunc(entries, func(a, b fs.DirEntry) int {
		return slices.Compare(numbers(a.Name()), numbers(b.Name()))
	})
	var dirs []string
	for _, e := range entries {
		dirs = append(dirs, filepath.Join(root, e.Name()))
	}
	return dirs
}

// find returns an SDK for each folder that has a match for either pattern.
func find(dirs []string, header, library string) []SDK {
	var sdks []SDK
	for _, dir := range dirs {
		sdk := SDK{Release: filepath.Base(dir), Include: folderOf(dir, header), Lib: folderOf(dir, library)}
		if sdk.Include != "" || sdk.Lib != "" {
			sdks = append(sdks, sdk)
		}
	}
	return sdks
}

// folderOf returns the folder of the first file under dir that matches pattern.
func folderOf(dir, pattern string) string {
	matches, _ := fs.Glob(os.DirFS(dir), pattern) // fails only for a malformed pattern
	if len(matches) == 0 {
		return ""
	}
	return filepath.Dir(filepath.Join(dir, matches[0]))
}

// numbers splits a release's name so that 13.10 sorts after 13.2.
func numbers(release string) []int {
	var parts []int
	for part := range strings.SplitSeq(release, ".") {
		n, _ := strconv.Atoi(part) // a part that is no number sorts first
		parts = append(parts, n)
	}
	return parts
}

// Skip ends a test that lacks something; reason names what. With CI=true in
// the environment the test fails instead, since CI installs everything.
func Skip(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("cannot skip in CI: %s", reason)
	}
	t.Skipf("skipped: %s", reason)
}
