package kinds_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gpuprof/gpuprof/internal/kinds"
)

// The names are model-labelled, and abridged.
func TestOf(t *testing.T) {
	for kind, names := range map[kinds.Kind][]string{
		kinds.MatrixProduct: {
			"sm90_xmma_gemm_bf16bf16_bf16f32_f32_tn_n", "nvjet_tst_128x256_64x4_2x1_v_bz_TNT", "ampere_sgemm_128x64_nn",
			"void cutlass::Kernel2<cutlass_80_tensorop_s1688gemm_relu_64x64>(Params)",
			"void gemv2T_kernel_val<int, float>(float)",
			"void cutlass::device_kernel<cutlass::gemm::kernel::GemmUniversal<" +
				"cutlass::gemm::collective::CollectiveMma<cute::Copy_Atom>>>()",
			"void cublasLt::splitKreduce_kernel<32, 16>(int)", "sm80_xmma_fprop_implicit_gemm_f16f16",
			"void cudnn::cnn::conv2d_grouped_direct_kernel<false>()",
			"Cijk_Alik_Bljk_BBS_BH_MT256x192x64",
			"void ck::kernel_gemm_xdl_cshuffle_v3<ck::GridwiseGemm>(Argument)", "aiter::fmoe_bf16_g1u1_silu",
			"miopenSp3AsmConv_v30_3_1_gfx9_fp32", "triton_tem_fused_addmm_relu_0",
			"_matmul_ogs_NNT_bf16_swiglu", "fused_moe_kernel",
		},
		kinds.Attention: {
			"void pytorch_flash::flash_fwd_kernel<Flash_fwd_kernel_traits<64>>(Flash_fwd_params)",
			"attn_fwd", "bwd_kernel_dk_dv",
			"void cutlass::device_kernel<flash::enable_sm90_or_later<" +
				"flash::FlashAttnFwdSm90<cutlass::gemm::X>>>(Params)",
			"fmha_cutlassF_bf16_aligned_64x128_rf_sm80(Params)",
			"cudnn_generated_fort_native_sdpa_sm90_flash_fprop_wgmma_f16",
			"void ck_tile::kentry<256, ck_tile::FmhaFwdKernel<ck_tile::BlockGemm>>(Kargs)",
			"aiter::pa_bf16_pertokenFp8_gqa8_2tg_4w",
			"void paged_attention_ll4mi_reduce_kernel<half>(half*)",
			"void flashinfer::BatchPrefillWithPagedKVCacheKernel<T>(P)",
		},
		kinds.Elementwise: {
			"void at::native::vectorized_elementwise_kernel<4, at::native::CUDAFunctor_add<float>>(int)",
			"triton_poi_fused__scaled_dot_product_attention_3",
			"void (anonymous namespace)::elementwise_kernel_with_index<int>(int)",
			"void multi_tensor_apply_kernel<AdamFunctor<float>>(int)",
			"void vllm::act_and_mul_kernel<half>(half*)", "saxpy(int, float, float*, float*)",
			"__amd_rocclr_fillBufferAligned",
		},
		kinds.Reduction: {
			"void at::native::reduce_kernel<512, 1, ReduceOp<float>>(R)", "triton_red_fused_mean_mm_0",
			"triton_per_fused_sum_1",
			"void at::native::(anonymous namespace)::cunn_SoftMaxForward<4>(float*)",
			"void ck_tile::kentry<1, ck_tile::Rmsnorm2dFwd<P>>(K)",
			"void cudnn::bn_fw_tr_1C11_kernel_NCHW<float>(T)", "void cub::DeviceScanKernel<P>(int)",
			"void flashinfer::norm::RMSNormKernel<8u>(T*)",
		},
		kinds.Collective: {
			"ncclDevKernel_AllReduce_Sum_bf16_RING_LL(ncclDevKernelArgsStorage<4096ul>)",
			"void rccl_main_kernel<2, false>(ncclDevComm*)",
			"mscclKernel_Sum_hip_bfloat16_Simple", "void aiter::cross_device_reduce_2stage<half, 8>(RankData*)",
		},
		kinds.Copy: {
			"void at::native::elementwise_kernel<128, 4, " +
				"gpu_kernel_impl<at::native::direct_copy_kernel_cuda(Iter&)>>(int)", "__amd_rocclr_copyBuffer",
			"void at::native::(anonymous namespace)::CatArrayBatchedCopy<float>(float*)",
			"void vllm::reshape_and_cache_flash_kernel<half>(half*)",
			"void cudnn::ops::nchwToNhwcKernel<float>(P)", "void at::native::vectorized_gather_kernel<16, long>(char*)",
			"void fbgemm_gpu::permute_2D_data_kernel<false, int>(int)",
		},
		kinds.Other: {
			"", "step(GemmParams)", "triton__0d1d2d", "void at::native::sbtopk::gatherTopK<float>(T)",
			"void cub::DeviceRadixSortOnesweepKernel<ScanPolicy>(int)",
		},
	} {
		for _, name := range names {
			assert.Equal(t, kind, kinds.Of(name), name)
		}
	}
}
