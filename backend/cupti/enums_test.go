package cupti_test

import (
	"embed"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/backend/cupti"
	"github.com/gpuprof/gpuprof/backend/cupti/internal/tables"
)

func ExampleParseActivityKind() {
	kind, err := cupti.ParseActivityKind("CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL")
	fmt.Println(kind == cupti.ActivityKindConcurrentKernel, err)
	_, err = cupti.ParseActivityKind("CUPTI_ACTIVITY_KIND_COUNT")
	fmt.Println(err)
	// Output:
	// true <nil>
	// "CUPTI_ACTIVITY_KIND_COUNT" is not an enumerator of CUpti_ActivityKind
}

func ExampleResult_String() {
	fmt.Println(cupti.ErrorInsufficientPrivileges)
	fmt.Println(cupti.Result(500))
	// Output:
	// CUPTI_ERROR_INSUFFICIENT_PRIVILEGES
	// CUptiResult(500)
}

func ExampleAPICallbackSiteValues() {
	fmt.Println(cupti.APICallbackSiteValues())
	// Output: [CUPTI_API_ENTER CUPTI_API_EXIT]
}

func roundTrip[E interface {
	~uint32
	String() string
}](t *testing.T, values []E, parse func(string) (E, error)) {
	t.Helper()
	require.NotEmpty(t, values)
	assert.IsIncreasing(t, values)
	for _, v := range values {
		got, err := parse(v.String())
		require.NoError(t, err)
		assert.Equal(t, v, got)
	}
}

func TestEnumsRoundTrip(t *testing.T) {
	roundTrip(t, cupti.ResultValues(), cupti.ParseResult)
	roundTrip(t, cupti.ActivityKindValues(), cupti.ParseActivityKind)
	roundTrip(t, cupti.ActivityFlagValues(), cupti.ParseActivityFlag)
	roundTrip(t, cupti.EnvironmentClocksThrottleReasonValues(), cupti.ParseEnvironmentClocksThrottleReason)
	roundTrip(t, cupti.DriverCallbackIDValues(), cupti.ParseDriverCallbackID)
	roundTrip(t, cupti.RuntimeCallbackIDValues(), cupti.ParseRuntimeCallbackID)
}

func TestResultIsNotAnError(t *testing.T) {
	assert.NotImplements(t, (*error)(nil), cupti.Success)
}

func TestRenamedEnumeratorKeepsItsConstant(t *testing.T) {
	old, err := cupti.ParseDriverCallbackID("CUPTI_DRIVER_TRACE_CBID_cuStreamCreateForCaptureToCig")
	require.NoError(t, err)
	assert.Equal(t, cupti.DriverCallbackCuStreamCreateForCaptureToCig, old)
	assert.Equal(t, "CUPTI_DRIVER_TRACE_CBID_cuStreamBeginCaptureToCig", old.String())
}

// The tests travel to GPU machines without their source.
//
//go:embed *_gen.go
var generated embed.FS

// This extends gcc's check of the tables to every exported constant. Constants
// cannot be listed at run time, so it reads them from the source.
func TestConstantsAgreeWithTables(t *testing.T) {
	files, err := fs.Glob(generated, "*")
	require.NoError(t, err)
	var source []byte
	for _, file := range files {
		text, err := generated.ReadFile(file)
		require.NoError(t, err)
		source = append(source, text...)
	}
	byGoName, byCName := map[string]string{}, map[string]string{}
	for _, m := range regexp.MustCompile(`(?m)^\t(\w+) +\w+ = (-?\d+)`).FindAllSubmatch(source, -1) {
		byGoName[string(m[1])] = string(m[2])
	}
	for _, m := range regexp.MustCompile(`\{Value: (\w+), C: "(\w+)"\}`).FindAllSubmatch(source, -1) {
		byCName[string(m[2])] = byGoName[string(m[1])]
	}

	numbers := map[string][]string{}
	for _, enum := range tables.ABI.Enums {
		for _, v := range enum.Values {
			numbers[v.Name] = append(numbers[v.Name], strconv.FormatInt(v.Value, 10))
		}
	}
	assert.Equal(t, len(numbers), len(byGoName), "one constant for each enumerator")
	for name, list := range numbers {
		assert.True(t, slices.Contains(list, byCName[name]), "%s is %q in Go and %v in C", name, byCName[name], list)
	}
}
