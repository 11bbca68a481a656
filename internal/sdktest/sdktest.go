// Package sdktest finds the vendor SDK releases that are installed for tests.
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

// An SDK is one installed release of CUPTI.
type SDK struct {
	// Release is its name, such as "12.9".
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
	cache := os.Getenv("GPUPROF_SDK_CACHE")
	if cache == "" {
		dir, err := os.UserCacheDir()
		if err != nil {
			t.Logf("no SDK cache: %v", err)
			return nil
		}
		cache = filepath.Join(dir, "gpuprof")
	}
	root := filepath.Join(cache, "cupti")
	entries, err := os.ReadDir(root)
	if err != nil && !os.IsNotExist(err) {
		t.Fatalf("read the SDK cache: %v", err)
	}
	var sdks []SDK
	for _, e := range entries {
		dir := filepath.Join(root, e.Name())
		sdk := SDK{
			Release: e.Name(),
			Include: folderOf(dir, "targets/*/include/cupti_version.h"),
			Lib:     folderOf(dir, "targets/*/lib/libcupti.so*"),
		}
		if sdk.Include != "" || sdk.Lib != "" {
			sdks = append(sdks, sdk)
		}
	}
	slices.SortStableFunc(sdks, func(a, b SDK) int { return slices.Compare(numbers(a.Release), numbers(b.Release)) })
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
