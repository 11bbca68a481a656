//go:build cupti && linux && cgo

package clients

import (
	"maps"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/internal/testkit/sdktest"
	"github.com/gpuprof/gpuprof/tracing"
)

func TestNVTX(t *testing.T) {
	t.Parallel()
	command := []string{compile(t, "nvtx.cu", "-ldl", "-lpthread")}
	environments := map[string][]string{"default": nil}
	for _, sdk := range sdktest.Releases(t) {
		if sdk.Lib != "" {
			environments[sdk.Release] = []string{"GPUPROF_CUPTI_LIBRARY=" + gputest.CUPTIPath(t, sdk)}
		}
	}
	for release, env := range environments {
		t.Run(release, func(t *testing.T) {
			r := readRecording(t, "nvtx", run(t, "nvtx", recorded(t, command), env...))
			r.checkComplete(t)
			checkNVTXRegions(t, r)
			checkNVTXMarkers(t, r)
		})
	}
}

func hasPayloads(r recording) bool { return r.printed("has") == "payloads" }

func checkNVTXRegions(t *testing.T, r recording) {
	got := map[string]string{}
	for _, kernel := range r.kernels() {
		assert.NotContains(t, got, kernel.Name, "a kernel is there twice")
		got[kernel.Name] = regions(kernel)
	}
	want := map[string]string{
		"in_early":            "early",
		"in_none":             "",
		"in_plain":            "plain",
		"in_wide":             "plain/wide π",
		"after_wide":          "plain",
		"in_registered":       "registered",
		"in_wide_registered":  "registered/wide registered",
		"in_two_domains":      "first/second",
		"in_remaining_domain": "second",
		"in_started":          "main thread",
		"on_other_thread":     "other thread",
		"at_end":              "",
	}
	if hasPayloads(r) {
		maps.Copy(want, map[string]string{
			"before_payload_pop": "payloads/popped with a payload",
			"after_payload_pop":  "payloads",
			"after_payload_push": "payloads",
		})
		// The program gives this range a payload and no name.
		assert.Regexp(t, `^payloads(/[^/]*)?$`, got["in_payload_push"])
		delete(got, "in_payload_push")
	} else {
		t.Log("the toolkit's headers have no payloads")
	}
	assert.Equal(t, want, got)
}

func checkNVTXMarkers(t *testing.T, r recording) {
	markers := r.in(tracing.Marker)
	assert.Empty(t, markers.unfinished().list(name), "unfinished ranges")
	marks := markers.with(operation, string(tracing.Mark))
	assert.Equal(t, []string{"early mark", "plain mark", "wide mark"}, marks.list(name))

	ranges := markers.with(operation, string(tracing.Range))
	assert.Equal(t, counts{
		"early": 1, "plain": 1, "wide π": 1, "first": 1, "main thread": 1, "across threads": 1, "other thread": 1,
	}, ranges.with(nvtxDomain, "").countBy(name), "ranges of the default domain")
	inDomain := counts{"registered": 1, "wide registered": 1, "second": 1}
	if hasPayloads(r) {
		maps.Copy(inDomain, counts{"payloads": 1, "popped with a payload": 1})
	}
	assert.Subset(t, ranges.with(nvtxDomain, "library").countBy(name), inDomain, "ranges of the domain library")

	across, other := ranges.with(name, "across threads"), ranges.with(name, "other thread")
	if len(across) == 1 && len(other) == 1 {
		assert.LessOrEqual(t, across[0].Start, other[0].Start, "the main thread starts the range")
		assert.GreaterOrEqual(t, across[0].End, other[0].End, "the other thread ends it last of all")
		assert.NotEqual(t, across[0].Thread, other[0].Thread, "a range belongs to the thread that started it")
	}
}
