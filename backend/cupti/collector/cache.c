//go:build cupti && linux && cgo

// Emptying the L2 cache before a kernel's memory traffic is counted. What earlier kernels
// stored there is written to DRAM only as this kernel displaces it, and would count as its
// own. The driver has no call for that, so a kernel of ours reads more than the cache holds.

#include "calls.h"
#include "metrics.h"

enum { THREADS = 256, SECTOR = 32, CACHE_SIZES = 2, ATTRIBUTE_L2_SIZE = 38 };

// Each thread reads one sector.
#define KERNEL "gpuprof_empty_cache"
static const char ptx[] = ".version 7.0\n.target sm_75\n.address_size 64\n"
                          ".visible .entry " KERNEL "(.param .u64 memory) {\n"
                          "	.reg .u32 block, thread, index, value;\n"
                          "	.reg .u64 address;\n"
                          "	ld.param.u64 address, [memory];\n"
                          "	mov.u32 block, %ctaid.x;\n"
                          "	mov.u32 thread, %tid.x;\n"
                          "	mad.lo.u32 index, block, 256, thread;\n"
                          "	mad.wide.u32 address, index, 32, address;\n"
                          "	ld.volatile.global.u32 value, [address];\n"
                          "	ret;\n"
                          "}\n";

static struct failure prepare(struct cache_reader *r) {
	int device, size;
	DRIVER(cuCtxGetDevice, (int *), &device);
	DRIVER(cuDeviceGetAttribute, (int *, int, int), &size, ATTRIBUTE_L2_SIZE, device);
	r->blocks = (uint64_t)CACHE_SIZES * size / (THREADS * SECTOR);
	if (!r->memory)
		DRIVER(cuMemAlloc_v2, (uint64_t *, size_t), &r->memory, (size_t)r->blocks * THREADS * SECTOR);
	if (!r->module)
		DRIVER(cuModuleLoadData, (void **, const char *), &r->module, ptx);
	DRIVER(cuModuleGetFunction, (void **, void *, const char *), &r->kernel, r->module, KERNEL);
	return (struct failure){0};
}

static struct failure read_through(struct cache_reader *r) {
	struct failure failure = r->kernel ? (struct failure){0} : prepare(r);
	if (failure.call)
		return failure;
	void *arguments[] = {&r->memory};
	DRIVER(cuCtxSynchronize, (void), );
	DRIVER(cuLaunchKernel,
	       (void *, uint32_t, uint32_t, uint32_t, uint32_t, uint32_t, uint32_t, uint32_t, void *, void **, void **),
	       r->kernel, r->blocks, 1, 1, THREADS, 1, 1, 0, NULL, arguments, NULL);
	DRIVER(cuCtxSynchronize, (void), );
	return (struct failure){0};
}

void gpuprof_cupti_empty_cache(struct cache_reader *r) {
	if (r->failed)
		return;
	mute(true);
	struct failure failure = read_through(r);
	mute(false);
	r->failed = failure.call;
	if (r->failed)
		gpuprof_cupti_notice(NOTICE_DISTORTED, failure.call, failure.result,
		                     "the cache was not emptied, so kernels' DRAM writes include some of earlier kernels'");
}

static struct failure free_memory(struct cache_reader *r) {
	if (r->memory)
		DRIVER(cuMemFree_v2, (uint64_t), r->memory);
	if (r->module)
		DRIVER(cuModuleUnload, (void *), r->module);
	return (struct failure){0};
}

void gpuprof_cupti_free_cache_reader(struct cache_reader *r) {
	if (r->module)
		c->names_may_be_stale = true;
	mute(true);
	struct failure failure = free_memory(r);
	mute(false);
	if (failure.call)
		gpuprof_cupti_notice(NOTICE_OTHER, failure.call, failure.result,
		                     "some of the GPU's memory stays taken until its context ends");
}
