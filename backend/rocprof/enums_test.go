package rocprof_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gpuprof/gpuprof/backend/rocprof"
	"github.com/gpuprof/gpuprof/backend/rocprof/internal/tables"
	"github.com/gpuprof/gpuprof/internal/testkit/sdktest"
)

func ExampleParseHIPRuntimeOperation() {
	op, err := rocprof.ParseHIPRuntimeOperation("ROCPROFILER_HIP_RUNTIME_API_ID_hipMalloc")
	fmt.Println(op == rocprof.HIPRuntimeHipMalloc, err)
	fmt.Println(rocprof.StatusErrorConfigurationLocked)
	// Output:
	// true <nil>
	// ROCPROFILER_STATUS_ERROR_CONFIGURATION_LOCKED
}

func TestBufferKindsHaveTheNumbersOf1_0(t *testing.T) {
	const enum = "rocprofiler_buffer_tracing_kind_t"
	for _, e := range sdktest.Until(tables.ABI, "1.0").Latest().Enum(enum) {
		assert.Equal(t, e.Name, rocprof.BufferTracingKind(e.Value).String())
	}
	old := sdktest.Until(tables.ABI, "0.6").Latest()
	for kind, want := range map[rocprof.BufferTracingKind]int64{
		rocprof.BufferTracingKernelDispatch: 11,
		rocprof.BufferTracingPageMigration:  12,
		rocprof.BufferTracingScratchMemory:  13,
	} {
		got, _ := old.Number(enum, kind.String())
		assert.Equal(t, want, got, kind)
	}
}
