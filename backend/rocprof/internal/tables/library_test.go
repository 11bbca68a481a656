package tables

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/abi"
	"github.com/gpuprof/gpuprof/internal/testkit/sdktest"
)

// A kind is a buffer or callback kind.
type kind struct {
	service, name string
	id            uint32
}

// A listing gives each kind's operations.
type listing map[kind][]abi.Value

// parseListing reads a library's answers, after a first line that it ignores.
// A library lists the kinds and operations that stand for none, too.
func parseListing(t *testing.T, text string) listing {
	t.Helper()
	l := listing{}
	for _, line := range strings.Split(strings.TrimSuffix(text, "\n"), "\n")[1:] {
		columns := strings.Split(line, "\t")
		require.Len(t, columns, 5, line)
		id, err := strconv.Atoi(columns[1])
		require.NoError(t, err, line)
		if columns[2] == "NONE" {
			continue
		}
		k := kind{columns[0], strings.ToLower(columns[2]), uint32(id)}
		operations := l[k]
		if name := columns[4]; columns[3] != "" && !strings.HasSuffix(name, "_NONE") {
			n, err := strconv.ParseInt(columns[3], 10, 32)
			require.NoError(t, err, line)
			operations = append(operations, abi.Value{Name: name, Value: n})
		}
		l[k] = operations
	}
	return l
}

func listingOf(v abi.View) listing {
	l := listing{}
	for _, k := range v.Kinds() {
		l[kind{"buffer", k.Name, k.ID}] = k.Operations
	}
	for _, d := range v.Domains() {
		l[kind{"callback", d.Name, d.ID}] = d.Operations
	}
	return l
}

// compareListings checks a library's lists against the tables. If the library is newer, either
// list of operations may be the longer one. The tables' list may also be longer for a runtime such as
// HIP, since a library lists only the functions of the version that it was built with.
func compareListings(t *testing.T, v abi.View, library listing) {
	tables := listingOf(v)
	if !v.Newer {
		assert.Len(t, library, len(tables))
	}
	for k, want := range tables {
		got, ok := library[k]
		if !assert.True(t, ok, "the library lacks %+v", k) {
			continue
		}
		if v.Newer {
			got = got[:min(len(got), len(want))]
		}
		if strings.HasPrefix(k.name, "hip_runtime_api") || k.name == "hsa_amd_ext_api" || k.name == "rccl_api" {
			assert.Greater(t, len(got), len(want)*9/10, "%+v", k)
			want = want[:min(len(got), len(want))]
		}
		assert.Equal(t, want, got, "%+v", k)
	}
}

func TestTablesAgreeWithRecordedAnswers(t *testing.T) {
	text := sdktest.ReadShared(t, "notes/rocprofiler-operations.tsv")
	compareListings(t, sdktest.Until(ABI, "1.0").Latest(), parseListing(t, string(text)))
}

// The headers list these only once RCCL's version is defined, which none of them does.
func TestTablesHaveRCCLsLaterOperations(t *testing.T) {
	var operations []abi.Value
	for _, k := range sdktest.Until(ABI, "1.1").Latest().Kinds() {
		if k.Name == "rccl_api" {
			operations = k.Operations
		}
	}
	assert.Contains(t, operations, abi.Value{Name: "ncclAllReduceWithBias", Value: 37})
	assert.Contains(t, operations, abi.Value{Name: "ncclCommWindowDeregister", Value: 40})
}

func TestTablesAgreeWithLibrary(t *testing.T) {
	sdks := slices.DeleteFunc(sdktest.ROCm(t), func(sdk sdktest.SDK) bool { return sdk.Lib == "" })
	if len(sdks) == 0 {
		t.Skip("librocprofiler-sdk is not installed")
	}
	for _, sdk := range sdks {
		t.Run(sdk.Release, func(t *testing.T) {
			t.Parallel()
			libraries, err := filepath.Glob(filepath.Join(sdk.Lib, "librocprofiler-sdk.so*"))
			require.NoError(t, err)
			answers := run(t, "operations.c", []string{"-ldl"}, libraries[0])
			first, _, _ := strings.Cut(answers, "\n")
			version, err := strconv.ParseUint(first, 10, 32)
			require.NoError(t, err)
			v, ok := ABI.Select(uint32(version))
			if !ok {
				t.Skipf("version %d is too old", version)
			}
			compareListings(t, v, parseListing(t, answers))
		})
	}
}
