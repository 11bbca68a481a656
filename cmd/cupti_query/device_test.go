//go:build cupti && linux && cgo

package main

import (
	"os"
	"testing"

	"github.com/gpuprof/gpuprof/internal/testkit/gputest"
)

func TestLegacyDevice(t *testing.T) {
	runScript(t, "legacy", append(gputest.DoubleEnv(t, gputest.CUPTI129), "DOUBLE_LEGACY=1")...)
}

func TestModernDevice(t *testing.T) {
	runScript(t, "modern", gputest.DoubleEnv(t, gputest.CUPTI132)...)
}

func TestNoDevice(t *testing.T) { runScript(t, "nodevice", gputest.DoubleEnv(t, gputest.CUPTI132)...) }

func TestGPU(t *testing.T) {
	gputest.NeedGPU(t)
	var env []string
	for _, name := range []string{
		"LD_LIBRARY_PATH", "CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX", "VIRTUAL_ENV", "HOME",
		"GPUPROF_CUPTI_LIBRARY",
	} {
		env = append(env, name+"="+os.Getenv(name))
	}
	runScript(t, "gpu", env...)
}
