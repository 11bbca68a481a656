package hoststack

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gpuprof/gpuprof/tracing"
)

// shown returns the functions that remain of native frames, which are words of the form FILE:SYMBOL.
func shown(native string, python ...tracing.Frame) string {
	var frames []nativeFrame
	for word := range strings.FieldsSeq(native) {
		file, symbol, _ := strings.Cut(word, ":")
		m := &module{path: "/lib/" + file, role: roleOf(file)}
		frames = append(frames, describe(address{m, 0x11}, []tracing.Frame{{Function: symbol}})...)
	}
	var functions []string
	for _, f := range join(frames, false, python) {
		functions = append(functions, f.Function)
	}
	return strings.Join(functions, " ")
}

func TestFramesThatAreShown(t *testing.T) {
	const driver = "libcupti.so.13: libcuda.so.580.95.05:cuLaunchKernel "
	step := tracing.Frame{Function: "step", File: "train.py", Line: 3}
	for name, c := range map[string]struct {
		native string
		python []tracing.Frame
		want   string
	}{
		"an operator": {
			driver + "libcudart-9335f6a2.so.12:cudaLaunchKernel libtorch_cuda.so:_ZN2at6native15gpu_kernel_implEv " +
				"libtorch_cpu.so:_ZN2at4_ops11add__Tensor10redispatchEv libtorch_cpu.so: " +
				"libtorch_cpu.so:_ZN2at4_ops11add__Tensor4callEv libtorch_python.so: python3.12:cfunction_call " +
				"python3.12:_PyEval_EvalFrameDefault",
			[]tracing.Frame{step}, "aten::add_ step",
		},
		"autograd's thread": {
			driver + "libcublasLt.so.12: libcublasLt.so.12:cublasLtMatmul libcublas.so.12: " +
				"libcublas.so.12:cublasGemmEx " +
				"libtorch_cpu.so:_ZN2at4_ops2mm4callEv " +
				"libtorch_cpu.so:_ZN5torch8autograd9generated11MmBackward05applyEv " +
				"libtorch_python.so: libstdc++.so.6.0.30: libc.so.6: libc.so.6:",
			nil, "cublasGemmEx aten::mm MmBackward0",
		},
		"XLA under Python": {
			driver + "xla_cuda_plugin.so:_ZN3xla8RunAsyncEv libjax_common.so: python3.12:",
			[]tracing.Frame{step}, "step",
		},
		"XLA's own thread": {driver + "xla_cuda_plugin.so:_ZN3xla8RunAsyncEv libc.so.6:", nil, "xla::RunAsync"},
		"an extension": {
			driver + "ext.so:_Z6fusionv ext.so:_ZN8pybind1112cpp_function10dispatcherEv libpython3.11.so.1.0:",
			[]tracing.Frame{step}, "fusion step",
		},
		"an interpreter within the program": {
			driver + "server:launch server:cfunction_call server:do_call server:_PyEval_EvalFrameDefault",
			[]tracing.Frame{step}, "launch step",
		},
		"nvcc's stubs and a static runtime": {
			driver + "app:libcudart_static_4d8b33a106dceb3c app:cudaLaunchKernel app:_Z25__device_stub__Z5scalePfPf " +
				"app:_Z5scalePf app:main.cold libc.so.6:__libc_start_main app:_start",
			nil, "main",
		},
		"a stub that was tail-called": {driver + "app:_Z25__device_stub__Z5scalePfPf app:_Z4scalv", nil, "scal"},
		"a kernel that is a template": {
			driver + "app:__wrapper__device_stub_shift<float> app:_ZN4demo5shiftIfEEvPT_ app:main", nil, "main",
		},
		"HIP": {
			"librocprofiler-sdk.so.1: libamdhip64.so.7:hipLaunchKernel app:_Z20__device_stub__scalePf app:main",
			nil, "main",
		},
		"a user's function that sounds like the runtime's": {
			driver + "app:cudaForward app:main", nil, "cudaForward main",
		},
		"a callback from the C library": {driver + "app:compare libc.so.6:qsort app:", nil, "compare qsort app+0x10"},
		"a call from Go":                {driver + "app:_cgo_0123_Cfunc_launch app:runtime.asmcgocall.abi0", nil, ""},
		"Rust and Fortran": {
			driver + "app:_ZN3app6launch17h0123456789abcdefE app:__solver_MOD_step", nil,
			"app::launch __solver_MOD_step",
		},
	} {
		assert.Equal(t, c.want, shown(c.native, c.python...), name)
	}
}

func TestOperatorsLoseTheirOverloads(t *testing.T) {
	for name, want := range map[string]string{
		"copy_": "copy_", "_to_copy": "_to_copy", "mul__Scalar": "mul_", "sum_dim_IntList": "sum", "mm_out": "mm",
		"to_dtype_layout": "to", "native_layer_norm_backward": "native_layer_norm_backward",
		"_foreach_add__List": "_foreach_add_",
	} {
		f := newNativeFrame(tracing.Frame{Function: "at::_ops::" + name + "::call", File: "lib"}, "", rolePlumbing)
		assert.Equal(t, tracing.Frame{Function: "aten::" + want}, f.Frame)
	}
}

func TestCallOfBackward(t *testing.T) {
	const autograd = "/site-packages/torch/autograd/"
	user := tracing.Frame{Function: "backward", File: "train.py", Line: 9}
	main := tracing.Frame{Function: "main", File: "main.cc", Line: 9}
	fill, ones := tracing.Frame{Function: "aten::fill_"}, tracing.Frame{Function: "aten::ones_like"}
	seed := tracing.Frame{Function: "_make_grads", File: autograd + "__init__.py"}
	wait := tracing.Frame{Function: "_engine_run_backward", File: autograd + "graph.py"}
	backward := tracing.Frame{Function: "backward", File: autograd + "__init__.py"}
	for name, c := range map[string]struct{ stack, want []tracing.Frame }{
		"a seed":           {[]tracing.Frame{fill, ones, seed, backward, user}, []tracing.Frame{user}},
		"a waiting thread": {[]tracing.Frame{wait, backward, user}, []tracing.Frame{user}},
		"a seed in C++":    {[]tracing.Frame{fill, ones, main}, []tracing.Frame{main}},
		"the user's fill":  {[]tracing.Frame{fill, ones, user}, nil},
		"a fill in C++":    {[]tracing.Frame{fill, main}, nil},
		"a hook":           {[]tracing.Frame{user, wait, backward, user}, nil},
	} {
		assert.Equal(t, c.want, outsideBackward(c.stack), name)
	}
}
