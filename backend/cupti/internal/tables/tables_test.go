package tables

import (
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/abi"
	"github.com/gpuprof/gpuprof/internal/testkit/sdktest"
)

func views() []abi.View {
	var all []abi.View
	for _, r := range ABI.Releases {
		all = append(all, sdktest.Until(ABI, r.Name).Latest())
	}
	return all
}

func record(t *testing.T, v abi.View, kind string) abi.Layout {
	t.Helper()
	kinds := v.Kinds()
	i := slices.IndexFunc(kinds, func(k abi.Kind) bool { return k.Name == kind })
	require.GreaterOrEqual(t, i, 0, kind)
	l, ok := v.Struct(kinds[i].Record)
	require.True(t, ok, "%s has no record in %s", kind, v.Release.Name)
	return l
}

func TestVersionsSelectTheKernelRecord(t *testing.T) {
	for _, tt := range []struct {
		version uint32
		release string
		bytes   int
	}{
		{18, "12.1", 208}, {20, "12.2", 208}, {22, "12.4", 208}, {24, "12.6", 208}, {26, "12.8", 208},
		{27, "12.9", 208}, {28, "12.9", 208}, {130000, "13.0", 216}, {130001, "13.0", 216},
		{130100, "13.1", 224}, {130101, "13.1", 224}, {130200, "13.2", 224},
	} {
		v, ok := ABI.Select(tt.version)
		require.True(t, ok)
		assert.True(t, v.Exact, tt.version)
		assert.Equal(t, tt.release, v.Release.Name)
		assert.Equal(t, tt.bytes, record(t, v, "concurrent_kernel").Size, tt.version)
	}
	_, ok := ABI.Select(17)
	assert.False(t, ok)
}

// The headers name a kind's record only in a comment, which can be stale.
func TestEachKindHasItsNewestRecord(t *testing.T) {
	for _, v := range views() {
		for _, k := range v.Kinds() {
			name := record(t, v, k.Name).Name
			if k.Name == "memory" { // the later ones belong to memory2
				assert.Equal(t, "CUpti_ActivityMemory", name)
				continue
			}
			base := strings.TrimRight(name, "0123456789")
			generation, _ := strconv.Atoi(name[len(base):])
			_, newer := v.Struct(base + strconv.Itoa(max(generation, 1)+1))
			assert.False(t, newer, "%s has a record after %s", v.Release.Name, name)
		}
	}
}

func TestDomains(t *testing.T) {
	for _, v := range views() {
		operations := map[string][]abi.Value{}
		for _, d := range v.Domains() {
			assert.NotEmpty(t, d.Operations, d.Name)
			operations[d.Name] = d.Operations
		}
		assert.Equal(t, abi.Value{Name: "cuInit", Value: 1}, operations["driver_api"][0])
		assert.Contains(t, operations["runtime_api"], abi.Value{Name: "cudaLaunchKernel_v7000", Value: 211})
		assert.Contains(t, operations["resource"], abi.Value{Name: "MODULE_LOADED", Value: 6})
	}
}

func TestEveryAttributeHasAType(t *testing.T) {
	for _, v := range views() {
		for _, enum := range []string{
			"CUpti_ActivityAttribute", "CUpti_DeviceAttribute", "CUpti_EventAttribute",
			"CUpti_EventDomainAttribute", "CUpti_EventGroupAttribute", "CUpti_MetricAttribute",
		} {
			require.NotEmpty(t, v.Enum(enum))
			assert.Len(t, v.Attributes(enum), len(v.Enum(enum)), "%s in %s", enum, v.Release.Name)
		}
		attribute := func(enum string, id uint32) []any {
			all := v.Attributes(enum)
			a := all[slices.IndexFunc(all, func(a abi.AttributeRow) bool { return a.ID == id })]
			return []any{a.Name, a.Kind, int(a.Size), a.Enum, a.Array}
		}
		assert.Equal(t, []any{"CUPTI_DEVICE_ATTR_GLOBAL_MEMORY_BANDWIDTH", abi.Uint, 8, "", false},
			attribute("CUpti_DeviceAttribute", 3))
		assert.Equal(t, []any{"CUPTI_METRIC_ATTR_NAME", abi.Chars, 0, "", false}, attribute("CUpti_MetricAttribute", 0))
	}
}

// This extends gcc's check of the tables to the collector's header.
func TestCollectorHeaderAgreesWithTables(t *testing.T) {
	known := map[string][]int64{}
	for _, v := range views() {
		for _, row := range ABI.Enums {
			for _, e := range v.Enum(row.Name) {
				known[e.Name] = append(known[e.Name], e.Value)
			}
		}
		for _, row := range ABI.Structs {
			l, ok := v.Struct(row.Name)
			if ok {
				known["SIZEOF_"+l.Name] = append(known["SIZEOF_"+l.Name], int64(l.Size))
			}
			for _, f := range l.Fields {
				macro := "OFFSET_" + l.Name + "_" + strings.ReplaceAll(f.Name, ".", "_")
				known[macro] = append(known[macro], int64(f.Offset))
			}
		}
	}
	header, err := os.ReadFile("../../collector/abi_gen.h")
	require.NoError(t, err)
	macros := regexp.MustCompile(`(?m)^#define (\w+) (-?\d+)`).FindAllStringSubmatch(string(header), -1)
	require.NotEmpty(t, macros)
	for _, m := range macros {
		n, err := strconv.ParseInt(m[2], 10, 64)
		require.NoError(t, err)
		assert.Equal(t, []int64{n}, slices.Compact(known[m[1]]), m[1])
	}
}
