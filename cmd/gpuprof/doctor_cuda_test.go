//go:build cupti && linux && cgo

package main

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/cmd/gpuprof/internal/doctor"
	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
)

func TestDoctorCUDA(t *testing.T) {
	findings, canRecord := examine(t, gputest.DoubleEnv(t, gputest.CUPTI132))
	assert.True(t, canRecord["cuda"])
	assertFinding(t, findings["agent/file"], doctor.OK, `^(found|built) /.*/libgpuprof-agent.so`)
	assertFinding(t, findings["agent/loading"], doctor.OK, ``)
	assertFinding(t, findings["cuda/driver"], doctor.OK, `^CUDA 13.2 in /.*/libcuda.so.1`)
	assertPassed(t, findings["cuda/library"], `^CUPTI 13.2 in /.*\nthe tables describe 12.1, `)
	assertFinding(t, findings["cuda/devices"], doctor.OK, `^0: Test double, sm_90, 1.0 GiB, at 0000:3b:00.0`)
	assertPassed(t, findings["cuda/profiler.Start"], `^recorded kernels, copies, callbacks, regions, stacks`)
	assertFinding(t, findings["cuda/gpuprof record"], doctor.OK, `^recorded kernels, copies`)
}

func TestDoctorNewerCUPTIAndNoCompiler(t *testing.T) {
	findings, canRecord := examine(t,
		append(gputest.DoubleEnv(t, gputest.CUPTIFuture), "CC=/no/compiler", "XDG_CACHE_HOME="+t.TempDir()))
	assertFinding(t, findings["cuda/library"], doctor.Warning, `newer than this build's tables`)
	assertFinding(t, findings["agent/file"], doctor.Failed, `(?s)/no/compiler.*Remedy: Install gcc`)
	assertFinding(t, findings["agent/loading"], doctor.Skipped, `"file"`)
	assertFinding(t, findings["cuda/gpuprof record"], doctor.Failed, `/no/compiler`)
	assert.True(t, canRecord["cuda"], "the library needs no agent")
}

func TestDoctorWithoutNVIDIADriver(t *testing.T) {
	if _, err := os.Stat("/proc/driver/nvidia"); err == nil || gputest.HasGPU() {
		t.Skip("skipped: needs a machine with no NVIDIA driver")
	}
	// Had CUPTI been asked first, it would have crashed.
	findings, canRecord := examine(t, []string{"GPUPROF_CUPTI_LIBRARY=" + brokenLibrary(t), "BROKEN=crash"})
	assert.False(t, canRecord["cuda"])
	assertFinding(t, findings["cuda/driver"], doctor.Failed, `libcuda.so.1`)
	assertFinding(t, findings["cuda/library"], doctor.Skipped, `"driver"`)
	assertFinding(t, findings["cuda/permissions"], doctor.Unknown, `/proc/driver/nvidia/params`)
}

func TestDoctorCUDAFailures(t *testing.T) {
	broken := "GPUPROF_CUPTI_LIBRARY=" + brokenLibrary(t)
	for name, c := range map[string]struct {
		env            []string
		check, pattern string
	}{
		"no device": {
			[]string{"DOUBLE_CUINIT_RESULT=100"}, "driver", `CUDA_ERROR_NO_DEVICE\nRemedy: .*CUDA_VISIBLE_DEVICES`,
		},
		"no library": {
			[]string{"GPUPROF_CUPTI_LIBRARY=/no/libcupti.so"}, "library", `/no/libcupti.so.*\nRemedy: install CUPTI`,
		},
		"too old": {[]string{"DOUBLE_CUPTI_VERSION=17"}, "library", `older than 12.1.*\nRemedy: name a newer one`},
		"crash": {
			[]string{broken, "BROKEN=crash"}, "library",
			`^crashed while loading CUPTI .*\n> .*last words\n> SIGSEGV.*\nRemedy: name another`,
		},
		"abort": {[]string{broken, "BROKEN=abort"}, "library", `(?s)^crashed while loading CUPTI .*SIGABRT`},
		"exit":  {[]string{broken, "BROKEN=exit"}, "library", `^exited while loading CUPTI`},
	} {
		t.Run(name, func(t *testing.T) {
			findings, canRecord := examine(t, append(gputest.DoubleEnv(t, gputest.CUPTI132), c.env...))
			assert.False(t, canRecord["cuda"])
			assertFinding(t, findings["cuda/"+c.check], doctor.Failed, c.pattern)
			assertFinding(t, findings["cuda/profiler.Start"], doctor.Skipped, ``)
			assert.NotEqual(t, doctor.Skipped, findings["cuda/permissions"].Status)
		})
	}
}

func TestDoctorEndsAHang(t *testing.T) {
	if testing.Short() {
		t.Skip("skipped: waits for the time limit")
	}
	env := append(gputest.DoubleEnv(t, gputest.CUPTI132), "GPUPROF_CUPTI_LIBRARY="+brokenLibrary(t),
		"BROKEN=hang", "CC=false")
	findings, _ := examine(t, env, "--timeout", "3s")
	assertFinding(t, findings["cuda/library"], doctor.Failed, `^hung while loading CUPTI: no answer in 3s`)

	forked := regexp.MustCompile(`forked (\d+)`).FindStringSubmatch(findings["cuda/library"].Detail)
	require.NotNil(t, forked)
	if status, err := os.ReadFile("/proc/" + forked[1] + "/status"); err == nil {
		assert.Contains(t, string(status), "zombie", "what the library started is still running")
	}
}

func TestDoctorEscapesWhatALibraryPrints(t *testing.T) {
	cmd := exec.CommandContext(t.Context(), "gpuprof", "doctor")
	cmd.Env = append(append(os.Environ(), gputest.DoubleEnv(t, gputest.CUPTI132)...),
		"GPUPROF_CUPTI_LIBRARY="+brokenLibrary(t), "BROKEN=crash")
	table, _ := cmd.Output() // the status depends on the other vendor
	assert.Regexp(t, `(?m)^  failed +library +crashed while loading CUPTI.*\n +> .*last words$`, string(table))
	assert.False(t, strings.Contains(string(table), "\033"))
}
