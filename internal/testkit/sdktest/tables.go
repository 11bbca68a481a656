package sdktest

import (
	"fmt"
	"slices"

	"github.com/gpuprof/gpuprof/internal/abi"
)

// Until returns a copy of t that knows nothing of the releases after the named
// one. It panics if that release is not described.
func Until(t *abi.Tables, release string) *abi.Tables {
	i := slices.IndexFunc(t.Releases, func(r abi.Release) bool { return r.Name == release })
	if i < 0 {
		panic(fmt.Sprintf("abi: release %q is not described", release))
	}
	older := *t
	older.Releases = slices.Clone(t.Releases[:i+1])
	return &older
}
