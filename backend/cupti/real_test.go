//go:build cupti && linux && cgo

package cupti_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/backend"
	"github.com/gpuprof/gpuprof/backend/cupti"
	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/internal/testkit/sdktest"
)

func installedCUPTI(t *testing.T, release string) sdktest.SDK {
	for _, sdk := range sdktest.Releases(t) {
		if sdk.Release == release && sdk.Lib != "" {
			return sdk
		}
	}
	sdktest.Skip(t, "CUPTI "+release+" is not installed")
	return sdktest.SDK{}
}

// inChildWithoutGPU is gputest.InChild on a machine that has no GPU to hide.
func inChildWithoutGPU(t *testing.T, env ...string) bool {
	if gputest.HasGPU() {
		t.Skip("skipped: needs a machine without a GPU")
	}
	return gputest.InChild(t, env...)
}

func namingCUPTI(t *testing.T, release string) string {
	return "GPUPROF_CUPTI_LIBRARY=" + gputest.CUPTIPath(t, installedCUPTI(t, release))
}

func TestLegacyRealCatalogue(t *testing.T) {
	if !inChildWithoutGPU(t, namingCUPTI(t, "12.9")) {
		return
	}
	domains := succeeds(cupti.EventDomains())(t)
	require.Len(t, domains, 36)
	var events []cupti.EventID
	for _, domain := range domains {
		assert.Regexp(t, `^\w+$`, succeeds(domain.Name())(t))
		assert.Contains(t, cupti.EventCollectionMethodValues(), succeeds(domain.CollectionMethod())(t))
		events = append(events, succeeds(domain.Events())(t)...)
	}
	require.Len(t, events, 552)
	for _, event := range events {
		info := succeeds(event.Info())(t)
		assert.Regexp(t, `^\w+$`, info.Name)
		assert.NotEmpty(t, info.LongDescription)
		assert.Contains(t, cupti.EventCategoryValues(), info.Category)
	}

	metrics := succeeds(cupti.Metrics())(t)
	require.Len(t, metrics, 924)
	computed := map[cupti.MetricValueKind]int{}
	for _, metric := range metrics {
		info := succeeds(metric.Info())(t)
		assert.Regexp(t, `^\w+$`, info.Name)
		assert.Contains(t, cupti.MetricCategoryValues(), info.Category)
		counts, properties := map[cupti.EventID]uint64{}, map[cupti.MetricPropertyID]uint64{}
		for _, property := range succeeds(metric.Properties())(t) {
			properties[property] = 2
		}
		needed, _ := metric.Events() // some have none that the library still knows
		for _, event := range needed {
			counts[event] = 1000
		}
		if value, err := metric.ValueFromProperties(counts, properties); err == nil {
			computed[value.Kind]++
		}
	}
	assert.Equal(t, map[cupti.MetricValueKind]int{
		cupti.MetricValueKindDouble: 44, cupti.MetricValueKindUint64: 297, cupti.MetricValueKindPercent: 107,
		cupti.MetricValueKindThroughput: 70, cupti.MetricValueKindUtilizationLevel: 38,
	}, computed)

	// The library would crash on the first of these.
	assert.ErrorIs(t, failureOf(events[0].Scope()), backend.ErrUnavailable)
	assert.ErrorIs(t, failureOf(cupti.Device(0).Metrics()), backend.ErrUnavailable)
	assert.ErrorIs(t, failureOf(cupti.Context(1).NewEventGroup()), backend.ErrUnavailable)
	assert.ErrorIs(t, failureOf(cupti.MetricID(1).Info()), backend.ErrInvalidConfig)
}

func TestLegacyExample(t *testing.T) {
	if !inChildWithoutGPU(t, namingCUPTI(t, "12.9")) {
		return
	}
	path, stdout := filepath.Join(t.TempDir(), "output"), os.Stdout
	os.Stdout = succeeds(os.Create(path))(t)
	ExampleMetricID_ValueFromProperties()
	err := os.Stdout.Close()
	os.Stdout = stdout
	require.NoError(t, err)
	assert.Equal(t, "achieved_occupancy = 0.75\n", string(succeeds(os.ReadFile(path))(t)))
}

func TestLegacyRealLibrariesWithoutTheAPI(t *testing.T) {
	t.Run("13.1", func(t *testing.T) {
		if inChildWithoutGPU(t, namingCUPTI(t, "13.1")) {
			assert.ErrorIs(t, failureOf(cupti.Metrics()), backend.ErrUnsupported)
		}
	})
	t.Run("13.2 is not called", func(t *testing.T) {
		if inChildWithoutGPU(t, namingCUPTI(t, "13.2")) {
			_, err := cupti.Metrics()
			assert.ErrorIs(t, err, backend.ErrUnavailable)
			assert.ErrorContains(t, err, "13.2 or later")
		}
	})
	t.Run("the search goes on to 12", func(t *testing.T) {
		path := installedCUPTI(t, "13.2").Lib + ":" + installedCUPTI(t, "12.9").Lib
		if inChildWithoutGPU(t, "LD_LIBRARY_PATH="+path, "GPUPROF_CUPTI_LIBRARY=", "CUDA_HOME=", "CUDA_PATH=") {
			assert.Len(t, succeeds(cupti.Metrics())(t), 924)
		}
	})
}
