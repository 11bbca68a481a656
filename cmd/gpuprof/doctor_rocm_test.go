//go:build rocm && linux && cgo

package main

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gpuprof/gpuprof/cmd/gpuprof/internal/doctor"
	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
)

func TestDoctorROCm(t *testing.T) {
	findings, canRecord := examine(t, gputest.ROCmEnv(t, "1.0"))
	assert.True(t, canRecord["rocm"])
	assertPassed(t, findings["rocm/library"], `^rocprofiler-sdk 1.0.0 in /.*\nthe tables describe 0.6, `)
	assertFinding(t, findings["rocm/devices"], doctor.OK, `^0: .*, gfx`)
	assertPassed(t, findings["rocm/profiler.Start"], `^recorded kernels, .*callbacks, regions, stacks`)
	assertFinding(t, findings["rocm/gpuprof record"], doctor.OK, `^recorded kernels`)
	assertPassed(t, findings["rocm/thread trace"], `^data came`)
	assertFinding(t, findings["rocm/power level"], doctor.OK, `^0: gfx90a counts at any level`)
}

func TestDoctorNewerROCm(t *testing.T) {
	findings, canRecord := examine(t, append(gputest.ROCmEnv(t, "future"), "DOUBLE_ROCPROFILER_VERSION=10500"))
	assert.True(t, canRecord["rocm"])
	assertFinding(t, findings["rocm/library"], doctor.Warning, `newer than this build's tables`)
	assertFinding(t, findings["rocm/thread trace"], doctor.Failed, `regenerate`)
}

func TestDoctorROCmFailures(t *testing.T) {
	for name, c := range map[string]struct {
		env            []string
		check, pattern string
	}{
		"no device":  {[]string{"DOUBLE_GPUS=0"}, "devices", `no GPU is visible\nRemedy: check rocminfo`},
		"no library": {[]string{"GPUPROF_ROCPROFILER_LIBRARY=/no/sdk.so"}, "library", `/no/sdk.so.*\nRemedy: install`},
		"crash": {
			[]string{"GPUPROF_ROCPROFILER_LIBRARY=" + brokenLibrary(t), "BROKEN=crash"}, "library",
			`^crashed while loading rocprofiler-sdk`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			findings, canRecord := examine(t, append(gputest.ROCmEnv(t, "1.0"), c.env...))
			assert.False(t, canRecord["rocm"])
			assertFinding(t, findings["rocm/"+c.check], doctor.Failed, c.pattern)
			assertFinding(t, findings["rocm/profiler.Start"], doctor.Skipped, ``)
		})
	}
}
