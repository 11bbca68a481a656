// Package kinds tells from a kernel's name what it does.
package kinds

import (
	"slices"
	"strings"

	"github.com/gpuprof/gpuprof/internal/names"
)

// Kind is what a kernel does, as far as its name tells.
type Kind string

// The kinds of kernel.
const (
	MatrixProduct Kind = "matrix product"
	Attention     Kind = "attention"
	Elementwise   Kind = "elementwise"
	Reduction     Kind = "reduction"
	Collective    Kind = "collective"
	Copy          Kind = "copy"
	Other         Kind = "other"
)

// kindRule gives a kind to the names that hold one of its words, in lower case.
type kindRule struct {
	kind  Kind
	words []string
}

func rule(kind Kind, words string) kindRule { return kindRule{kind, strings.Fields(words)} }

// collectiveRule's last words are those of the dispatch and combine kernels of expert parallelism.
var collectiveRule = rule(Collective, `nccl rccl msccl nvshmem rocshmem allreduce all_reduce allgather all_gather
	reducescatter reduce_scatter alltoall all_to_all cross_device_reduce quickreduce
	deep_ep epdispatch epcombine moea2a a2a_dispatch a2a_combine`)

// IsCollective reports whether a kernel, whose name may be mangled, does nothing but communicate.
func IsCollective(symbol string) bool {
	lower := strings.ToLower(symbol)
	return holdsAny(lower, collectiveRule.words) && !strings.Contains(lower, "gemm") &&
		Of(names.Demangle(symbol)) == Collective
}

// kindRules are tried in order, since names hold words of several kinds: an
// all-reduce is no reduction, and attention is often built of a library's GEMMs.
var kindRules = []kindRule{
	// Inductor names a kernel after all that it fused or feeds, but its prefix says what it is.
	rule(Elementwise, `triton_poi_ triton_for_`),
	rule(Reduction, `triton_red_ triton_per_ triton_spl_`),
	collectiveRule,
	rule(Copy, `reshape_and_cache concat_and_cache nchwtonhwc nhwctonchw im2col_kernel col2im_kernel`),
	rule(Attention, `attention attn fmha flash_fwd flash_bwd flash:: flashinfer::batch flashinfer::single
		flash_mla sdpa _mha_ mla_dec mla_a mla_prefill aiter::pa_ bwd_kernel_dk_dv bwd_kernel_dq bwd_kernel_fuse
		bwd_preprocess`),
	rule(MatrixProduct, `gemm gemv matmul cijk_ nvjet xmma cublaslt splitkreduce wvsplitk marlin
		fused_moe_kernel fmoe ck_moe triton_tem_ triton_mm triton_bmm _mm_kernel bmm_kernel convolve conv1d conv2d
		conv3d conv_fwd conv_bwd conv_depthwise winograd fprop dgrad wgrad scudnn miopensp3asmconv naive_conv`),
	rule(Copy, `copy memcpy transpose permute gather scatter indexselect index_select index_elementwise
		index_put`),
	rule(Reduction, `reduce reduction softmax layernorm layer_norm rmsnorm rms_norm batchnorm batch_norm
		groupnorm group_norm norm_kernel bn_fw bn_bw rowwisemoments gammabeta scan cumsum argmax argmin _sum_ pool2d
		pool3d pool_forward pool_backward pooling nll_loss cross_entropy`),
	rule(Elementwise, `elementwise pointwise multi_tensor_apply act_and_mul silu gelu relu swiglu sigmoid rotary
		rope_ dropout fill memset axpy scal_kernel optensor op_generic_tensor vector_add vectoradd vecadd add_kernel
		adam quant`),
}

// selections are words of kernels that sort or select. Their names often hold words of other kinds.
var selections = []string{"topk", "sort"}

// Of classifies a demangled name. The function's own name takes precedence over its template
// arguments, except that ATen runs its copies as elementwise kernels.
func Of(name string) Kind {
	const enough = 2 << 10
	name = strings.ToLower(name[:min(len(name), enough)])
	name = strings.ReplaceAll(name, "(anonymous namespace)", "")
	name = strings.ReplaceAll(name, "fbgemm", "") // a library of much else than GEMMs
	function := name
	if i := strings.IndexAny(name, "<("); i >= 0 {
		function = name[:i]
	}
	kind := firstKind(function)
	switch {
	case kind == Elementwise && strings.Contains(name, "copy_kernel"):
		return Copy
	case (kind == Copy || kind == Reduction || kind == Other) && holdsAny(function, selections):
		return Other
	case kind == Other && strings.HasPrefix(name[len(function):], "<"):
		return firstKind(name)
	}
	return kind
}

func firstKind(text string) Kind {
	for _, r := range kindRules {
		if holdsAny(text, r.words) {
			return r.kind
		}
	}
	return Other
}

func holdsAny(text string, words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) })
}
