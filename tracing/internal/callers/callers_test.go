package callers

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gpuprof/gpuprof/tracing"
)

func TestOwners(t *testing.T) {
	for owner, files := range map[Owner]string{
		User: `/home/ann/train.py train.py /usr/src/app/main.py /workspace/torch_utils/model.py
			/home/ann/mamba/lib/ssm.py
			/tmp/ipykernel_7/1234.py <stdin> <ipython-input-3-ab> /src/solver.cu /home/ann/build/lib/libsolver.so
			/usr/local/bin/server /src/server/main.go example.com/server/main.go models/resnet.py /opt/app/queue.py`,
		Package: `/venv/lib/python3.12/site-packages/transformers/trainer.py
			/usr/lib/python3/dist-packages/vllm/engine.py
			/opt/conda/lib/python3.10/site-packages/flash_attn_2_cuda.so torchvision/models/resnet.py
			/root/go/pkg/mod/example.com/gpu@v1.2.0/launch.go example.com/gpu@v1.2.0/launch.go /src/vendor/x/y.go
			/home/ann/.cargo/registry/src/cudarc/launch.rs`,
		Platform: `/venv/lib/python3.12/site-packages/torch/nn/modules/module.py torch/_ops.py threading.py
			/venv/lib/python3.12/site-packages/nvidia/cublas/lib/libcublas.so.12 multiprocessing/spawn.py <string>
			<eval_with_key>.6 /usr/lib/python3.12/contextlib.py /home/ann/.pyenv/versions/3.13.1/lib/python3.13/runpy.py
			/lib/x86_64-linux-gnu/libc.so.6 /usr/local/cuda-13.0/lib64/libcublas.so /opt/rocm-7.0.0/lib/librocblas.so
			/usr/local/src/conda/python-3.13.13/Modules/_ctypes/callproc.c
			/usr/include/c++/12/thread /home/ann/miniconda3/envs/ml/lib/libnccl.so.2 /deps/include/thrust/sort.h
			../sysdeps/nptl/libc_start_call_main.h /rustc/90b35a6/library/std/src/rt.rs /tmp/tmpxft_1_a.cudafe1.stub.c
			/tmp/torchinductor_ann/ab/cab12.py /home/ann/.triton/cache/AB/__triton_launcher.so _cgo_gotypes.go`,
	} {
		for file := range strings.FieldsSeq(files) {
			assert.Equal(t, owner, OwnerOf(tracing.Frame{Function: "f", File: file}), file)
		}
	}
	assert.Equal(t, Platform, OwnerOf(tracing.Frame{Function: "aten::mm"}))
	assert.Equal(t, Platform, OwnerOf(tracing.Frame{
		Function: "runtime.cgocall", File: "/sdk/go/src/runtime/cgocall.go",
	}))
	assert.Equal(t, User, OwnerOf(tracing.Frame{Function: "net.forward", File: "/src/net.py"}))
}

func TestFind(t *testing.T) {
	const torch, models = "/v/site-packages/torch/_ops.py", "/v/site-packages/transformers/llama.py"
	var c Finder
	for stack, want := range map[string]string{
		torch + " " + models + " /src/model.py /src/train.py": "model.py:3 in f",
		torch + " " + models + " /v/site-packages/vllm/x.py":  "llama.py:2 in f (installed)",
		torch + " threading.py":                               "",
		"/src/extension.cu /src/train.py":                     "extension.cu:1 in f",
		"/project/csrc/api.cpp " + models + " /src/train.py":  "train.py:3 in f",
		torch + " <string> <string>":                          "<string>:2 in f",
		"<string> /src/train.py":                              "train.py:2 in f",
		models + " multiprocessing/spawn.py <string>":         "llama.py:1 in f (installed)",
		"": "",
	} {
		var frames []tracing.Frame
		for i, file := range strings.Fields(stack) {
			frames = append(frames, tracing.Frame{Function: "f", File: file, Line: i + 1})
		}
		assert.Equal(t, want, Short(c.Find(frames)), stack)
	}
}

func TestTextIsBounded(t *testing.T) {
	long := strings.Repeat("x", 1<<20)
	stack := make([]tracing.Frame, 1000)
	for i := range stack {
		stack[i] = tracing.Frame{Function: long, File: long}
	}
	assert.Less(t, len(Text(stack)), 80<<10)
}
