package hoststack

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"github.com/gpuprof/gpuprof/tracing"
)

// truncated stands for outer frames that are missing.
var truncated = tracing.Frame{Function: "(truncated)"}

// A role says what becomes of a native frame.
type role uint8

const (
	roleOrdinary role = iota
	// roleDriver is that of the vendor's runtime and tools. Such a frame is dropped, with all that it called.
	roleDriver
	// roleLibrary is that of cuBLAS and its like, of which only the function that was called from outside is kept.
	roleLibrary
	// roleInterpreter is dropped, with the native frames outside it, where there are Python frames.
	roleInterpreter
	// rolePlumbing is that of the frames between an operator and its kernel. Such a frame is dropped.
	rolePlumbing
	// roleEngine is that of XLA. It is dropped where there are Python frames, and is all that its own threads have.
	roleEngine
	roleOperator
	// roleSystem is that of the C library, which is dropped where it starts a thread.
	roleSystem
)

// moduleRoles goes by the name of a file. Python's wheels may add a hash to that.
var moduleRoles = []struct {
	names *regexp.Regexp
	role  role
}{
	{regexp.MustCompile(`^lib(cuda|cudart|cupti|amdhip64|hsa-runtime64|rocprofiler-[a-z-]+)[.-]`), roleDriver},
	{regexp.MustCompile(`^lib((cu|roc|hip)(blas|fft|rand|solver|sparse|tensor)|cudnn|[nr]ccl|MIOpen)`), roleLibrary},
	{regexp.MustCompile(`^((lib)?python[0-9.]*[dt]*(\.so.*)?$|_ctypes\.|_cffi_backend\.|libffi[.-])`), roleInterpreter},
	{regexp.MustCompile(`^(lib(torch|c10)(_(cpu|cuda\w*|hip|python))?|__triton_launcher|cuda_utils)\.`), rolePlumbing},
	{regexp.MustCompile(`^(libjax_common|_jax|xla_extension|xla_(cuda|rocm)_plugin)\.so`), roleEngine},
	{regexp.MustCompile(`^lib(c|pthread|stdc\+\+)[.-]`), roleSystem},
}

func roleOf(file string) role {
	for _, m := range moduleRoles {
		if m.names.MatchString(file) {
			return m.role
		}
	}
	return roleOrdinary
}

// These go by the name of a function, as its code may be linked into any file.
var (
	runtimeFunction = regexp.MustCompile(`^(_*(cuda|hip)(Ext|Module)*Launch(Cooperative)?Kernel\w*` +
		`|(cuda|hip)(Mem(cpy|set)|Malloc|Free|GraphLaunch|GraphAdd|[A-Za-z]+Synchronize)\w*` +
		`|__cudart\d+|libcudart_static_\w+)$`)
	interpreterFunction = regexp.MustCompile(`^(_?Py[A-Z_]|cfunction_|method_vectorcall)`)
	plumbingFunction    = regexp.MustCompile(`^((c10|pybind11|nanobind)::|_cgo_|runtime\.asmcgocall)`)
	atenFunction        = regexp.MustCompile(`^at::_ops::(\w+)::(call|redispatch)$`)
	autogradFunction    = regexp.MustCompile(`^torch::autograd::(?:generated::(\w+)|(AccumulateGrad|Copy\w+))::apply$`)

	// An operator's struct is named after it and its overload, as in add_Tensor and mm_out.
	overloadSuffix = regexp.MustCompile(`(_([A-Z][A-Za-z]*|out|int|float|dims?|dtype|device|layout|self|other|scalar` +
		`|vec|start|step|low|generator|correction|source|tensor_lr|grad_input|memory_format))+$`)
	// The compiler adds such a suffix to a function that it has copied or split.
	cloneSuffix = regexp.MustCompile(`(\.(cold|part|isra|constprop|lto_priv|localalias|llvm)(\.\d+)?)+$`)
)

// stubMark is in the name of the function that a compiler makes for launching a kernel.
const stubMark = "__device_stub_"

type nativeFrame struct {
	tracing.Frame
	role role
}

// readable returns a function's name, without its parameters and template arguments.
func readable(symbol string) (name string) {
	const maxNameBits = 12
	symbol = cloneSuffix.ReplaceAllString(symbol, "")
	// Where DWARF has no mangled name, it spells the template arguments out.
	if plain, _, found := strings.Cut(symbol, "<"); found && plain != "" && !strings.HasPrefix(plain, "operator") {
		return plain
	}
	// The demangler recovers only from the mistakes that it expects.
	defer func() {
		if recover() != nil {
			name = symbol
		}
	}()
	return demangle.Filter(symbol, demangle.NoParams, demangle.NoTemplateParams, demangle.NoEnclosingParams,
		demangle.MaxLength(maxNameBits))
}

// newNativeFrame takes the role of the frame's module.
func newNativeFrame(f tracing.Frame, symbol string, inModule role) nativeFrame {
	if match := atenFunction.FindStringSubmatch(f.Function); match != nil {
		return nativeFrame{
			tracing.Frame{Function: "aten::" + overloadSuffix.ReplaceAllString(match[1], "")}, roleOperator,
		}
	}
	if match := autogradFunction.FindStringSubmatch(f.Function); match != nil {
		return nativeFrame{tracing.Frame{Function: match[1] + match[2]}, roleOperator}
	}
	switch {
	case inModule != roleOrdinary:
		return nativeFrame{f, inModule}
	case runtimeFunction.MatchString(f.Function), strings.Contains(symbol, stubMark):
		return nativeFrame{f, roleDriver}
	case interpreterFunction.MatchString(f.Function):
		return nativeFrame{f, roleInterpreter}
	case plumbingFunction.MatchString(f.Function):
		return nativeFrame{f, rolePlumbing}
	case f.Function == "_start":
		return nativeFrame{f, roleSystem}
	}
	return nativeFrame{f, roleOrdinary}
}

// trim drops the addresses that join would drop whatever their names, so that their files need not be read.
func trim(native []address, cut, hasPython bool) ([]address, bool) {
	for i, a := range slices.Backward(native) {
		if a.module.role == roleDriver {
			native = native[i+1:]
			break
		}
	}
	i := slices.IndexFunc(native, func(a address) bool { return a.module.role == roleInterpreter })
	if i >= 0 && hasPython {
		return native[:i], false
	}
	return native, cut
}

// join returns the frames that tell a user something, innermost first. Cut says that outer native frames are missing.
func join(native []nativeFrame, cut bool, python []tracing.Frame) []tracing.Frame {
	native = withoutDriver(native)
	if i := slices.IndexFunc(native, hasRole(roleInterpreter)); i >= 0 && len(python) > 0 {
		native, cut = native[:i], false
	}
	for len(native) > 0 && native[len(native)-1].role == roleSystem {
		native = native[:len(native)-1]
	}
	var frames []tracing.Frame
	for i, f := range native {
		outermost := i == len(native)-1
		switch {
		case f.role == rolePlumbing, f.role == roleEngine && len(python) > 0:
		case f.role == roleLibrary && !outermost && native[i+1].role == roleLibrary:
		// An operator passes through the dispatcher several times.
		case f.role == roleOperator && len(frames) > 0 && frames[len(frames)-1] == f.Frame:
		default:
			frames = append(frames, f.Frame)
		}
	}
	if cut && len(frames)+len(python) > 0 {
		frames = append(frames, truncated)
	}
	return slices.Concat(frames, python)
}

func hasRole(r role) func(nativeFrame) bool { return func(f nativeFrame) bool { return f.role == r } }

// withoutDriver drops the frames that lie between the launching code and the agent.
func withoutDriver(native []nativeFrame) []nativeFrame {
	for i, f := range slices.Backward(native) {
		if f.role != roleDriver {
			continue
		}
		rest := native[i+1:]
		if len(rest) > 0 && isKernelOf(f.Function, rest[0].Function) {
			return rest[1:]
		}
		return rest
	}
	return native
}

// isKernelOf reports whether the caller of a stub is the function that nvcc makes under the kernel's own name.
// Its line is the kernel's, and not that of the launch. The stub's name has the kernel's mangled one.
func isKernelOf(stub, caller string) bool {
	kernel := caller[strings.LastIndex(caller, ":")+1:]
	return strings.Contains(stub, stubMark+"_Z") && strings.Contains(stub, strconv.Itoa(len(kernel))+kernel) ||
		strings.HasSuffix(stub, "__wrapper"+stubMark+kernel)
}
