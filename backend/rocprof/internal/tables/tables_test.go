package tables

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/abi"
	"github.com/gpuprof/gpuprof/internal/testkit/sdktest"
)

func TestSelect(t *testing.T) {
	described := sdktest.Until(ABI, "1.1")
	_, ok := described.Select(500)
	assert.False(t, ok)
	for _, tt := range []struct {
		version   uint32
		agentSize int
		release   string
		newer     bool
	}{
		{600, 304, "0.6", false},
		{10000, 304, "1.0", false},
		{10000, 312, "1.0-develop", false},
		{10100, 312, "1.1", false},
		{10400, 400, "1.1", true},
	} {
		v, ok := described.Select(tt.version)
		require.True(t, ok)
		v, _ = v.WithSize("rocprofiler_agent_v0_t", tt.agentSize)
		assert.Equal(t, []any{tt.release, tt.newer}, []any{v.Release.Name, v.Newer}, "%+v", tt)
	}
}

// TestRecordsStartWithTheirSize checks what lets a newer library's records be
// read by an older layout, and that no kind is left without one.
func TestRecordsStartWithTheirSize(t *testing.T) {
	for _, release := range ABI.Releases {
		v := sdktest.Until(ABI, release.Name).Latest()
		var records []string
		for _, k := range v.Kinds() {
			if k.Name != "hip_stream" { // the SDK declares the kind, but no record
				records = append(records, k.Record)
			}
		}
		for _, d := range v.Domains() {
			if d.Records == nil {
				records = append(records, d.Record)
			} else {
				assert.Len(t, d.Records, len(d.Operations), "%s in %s", d.Name, release.Name)
				records = slices.AppendSeq(records, maps.Values(d.Records))
			}
		}
		for i, record := range records {
			l, ok := v.Struct(record)
			require.True(t, ok, "record %d of %s is %q", i, release.Name, record)
			assert.Equal(t, abi.Field{Name: "size", Size: 8, Kind: abi.Uint}, l.Fields[0], record)
		}
	}
}

func TestKindsShareRecordsByLibrary(t *testing.T) {
	v := ABI.Latest()
	records := map[string]string{}
	for _, k := range v.Kinds() {
		records["buffer "+k.Name] = k.Record
	}
	for _, d := range v.Domains() {
		records["callback "+d.Name] = d.Record
	}
	assert.Subset(t, records, map[string]string{
		"buffer hip_compiler_api":        "rocprofiler_buffer_tracing_hip_api_record_t",
		"buffer hip_runtime_api_ext":     "rocprofiler_buffer_tracing_hip_api_ext_record_t",
		"buffer hsa_amd_ext_api":         "rocprofiler_buffer_tracing_hsa_api_record_t",
		"callback marker_core_range_api": "rocprofiler_callback_tracing_marker_api_data_t",
		"callback hip_stream":            "rocprofiler_callback_tracing_hip_stream_data_t",
	})
}

func TestOnlyMarkersHaveArguments(t *testing.T) {
	v := ABI.Latest()
	marker, _ := v.Struct("rocprofiler_callback_tracing_marker_api_data_t")
	message, _ := marker.Field("args.roctxRangePushA.message")
	assert.Equal(t, abi.String, message.Kind)

	hip, _ := v.Struct("rocprofiler_callback_tracing_hip_api_data_t")
	args, _ := hip.Field("args")
	result, _ := hip.Field("retval.hipError_t_retval")
	assert.Equal(t, abi.Bytes, args.Kind)
	assert.Equal(t, args.Offset+args.Size, result.Offset)
}

func TestOperationsOfNewerHIP(t *testing.T) {
	id, ok := sdktest.Until(ABI, "1.0").Latest().Number("rocprofiler_hip_runtime_api_id_t",
		"ROCPROFILER_HIP_RUNTIME_API_ID_hipLaunchKernelExC")
	assert.True(t, ok, "the tables depend on the HIP that the headers were read with")
	assert.Equal(t, int64(474), id)
}
