//go:build cupti && linux && cgo

package collector_test

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpuprof/gpuprof/internal/capture/loader"
	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
	"github.com/gpuprof/gpuprof/internal/testkit/sdktest"
	"github.com/gpuprof/gpuprof/internal/workload/cuda"
	"github.com/gpuprof/gpuprof/profiler"
	"github.com/gpuprof/gpuprof/tracing"
)

func requireUnavailable(t *testing.T, texts ...string) {
	t.Helper()
	_, err := profiler.Open(profiler.Options{Vendor: tracing.CUDA})
	require.ErrorIs(t, err, profiler.ErrUnavailable)
	for _, text := range texts {
		assert.ErrorContains(t, err, text)
	}
}

// Any call into libcupti 13.2 would overflow the stack here.
func TestRealLibrariesWithoutADriver(t *testing.T) {
	if _, err := loader.Open("libcuda.so.1"); err == nil {
		t.Skip("skipped: this machine has a driver")
	}
	requireUnavailable(t, "libcuda.so.1", "dynamic loader's path", "install it")
	sdks := sdktest.Releases(t)
	if len(sdks) == 0 {
		sdktest.Skip(t, "no CUPTI release is installed")
	}
	for _, sdk := range sdks {
		t.Run(sdk.Release, func(t *testing.T) {
			if path := gputest.CUPTIPath(t, sdk); gputest.InChild(t, "GPUPROF_CUPTI_LIBRARY="+path) {
				_, err := loader.Open(path)
				require.NoError(t, err)
				requireUnavailable(t, "libcuda.so.1")
				_, err = profiler.Start(profiler.Config{Output: io.Discard})
				assert.ErrorIs(t, err, profiler.ErrUnavailable)
			}
		})
	}
}

func TestWhatOpenSaysIsMissing(t *testing.T) {
	for name, test := range map[string]struct {
		env   string
		texts []string
	}{
		"device": {"DOUBLE_CUINIT_RESULT=100", []string{"cuInit", "CUDA_ERROR_NO_DEVICE", "CUDA_VISIBLE_DEVICES"}},
		"file": {
			"GPUPROF_CUPTI_LIBRARY=/no/such/libcupti.so", []string{
				"GPUPROF_CUPTI_LIBRARY=/no/such/libcupti.so", "No such file",
			},
		},
		"symbols": {"GPUPROF_CUPTI_LIBRARY=libc.so.6", []string{"libc.so.6 is not CUPTI"}},
		"release": {"DOUBLE_CUPTI_VERSION=17", []string{"older than 12.1"}},
	} {
		t.Run(name, func(t *testing.T) {
			if gputest.InChild(t, append(gputest.DoubleEnv(t, gputest.CUPTI130), test.env)...) {
				requireUnavailable(t, test.texts...)
			}
		})
	}
}

func TestTheSearchForCUPTI(t *testing.T) {
	gputest.WithDouble(t, gputest.CUPTI130, func(t *testing.T, double gputest.Double) {
		if _, err := loader.Open("libcupti.so.13"); err == nil {
			t.Skip("skipped: this machine has a CUPTI of its own")
		}
		if found, _ := filepath.Glob("/usr/local/cuda*"); len(found) > 0 {
			t.Skip("skipped: this machine has a toolkit of its own")
		}
		root := t.TempDir()
		for variable, value := range map[string]string{
			"GPUPROF_CUPTI_LIBRARY": "", "CUDA_PATH": "", "CONDA_PREFIX": "", "HOME": root, "CUDA_HOME": root + "/cuda",
			"VIRTUAL_ENV": root + "/venv",
		} {
			t.Setenv(variable, value)
		}
		broken := root + "/cuda/extras/CUPTI/lib64/libcupti.so.13"
		require.NoError(t, os.MkdirAll(filepath.Dir(broken), 0o755))
		require.NoError(t, os.WriteFile(broken, []byte("half a download"), 0o644))
		requireUnavailable(t, "libcupti.so.13 or libcupti.so.12", "already loaded", root+"/cuda/lib64",
			broken+": file too short",
			"dynamic loader's path", "/usr/local/cuda/lib64", root+"/venv", "GPUPROF_CUPTI_LIBRARY")

		fromPip := root + "/venv/lib/python3.12/site-packages/nvidia/cuda_cupti/lib/libcupti.so.12"
		require.NoError(t, os.MkdirAll(filepath.Dir(fromPip), 0o755))
		require.NoError(t, os.Symlink(double.Path, fromPip))
		p, err := profiler.Open(profiler.Options{})
		require.NoError(t, err, "a failed Open can be tried again")
		assert.Equal(t, "13.0", p.Info().Version)
	})
}

func TestNVTXThatGoesElsewhere(t *testing.T) {
	if gputest.InChild(t, append(gputest.DoubleEnv(t, gputest.CUPTI130), "NVTX_INJECTION64_PATH=/other/tool.so")...) {
		p, _ := setUp(t)
		notices := record(t, p, "", func() {}).Stats.Notices
		require.Len(t, notices, 1)
		assert.Contains(t, notices[0], "/other/tool.so")
	}
}

func TestWorkloadsWithoutADevice(t *testing.T) {
	if gputest.InChild(t, append(gputest.DoubleEnv(t, gputest.CUPTI132), "DOUBLE_CUINIT_RESULT=100")...) {
		_, err := cuda.Open()
		assert.ErrorContains(t, err, "cuInit: error 100")
	}
}
