//go:build cupti && linux && cgo

// What a counted kernel's activity record would have told. CUPTI can give it no such record:
// a concurrent one never finishes, and holds back all that follow. A serial one crashes CUPTI
// in a process that has had a copy within the GPU traced.

#include "calls.h"
#include "devices.h"
#include "metrics.h"

enum { STATIC_SHARED_BYTES = 1, REGISTERS = 4 }; // of CUfunction_attribute

// A thread is given this many even if its code uses fewer, and CUPTI's records say so.
enum { LEAST_REGISTERS = 16 };

// A launch takes a CUfunction or a CUkernel, and only the driver can tell which.
static struct failure attribute_of(void *kernel, int attribute, uint32_t *value) {
	uint32_t (*of_function)(uint32_t *, int, void *) = dlsym(c->driver, "cuFuncGetAttribute");
	if (of_function && of_function(value, attribute, kernel) == 0)
		return (struct failure){0};
	int device;
	DRIVER(cuCtxGetDevice, (int *), &device);
	DRIVER(cuKernelGetAttribute, (uint32_t *, int, void *, int), value, attribute, kernel, device);
	return (struct failure){0};
}

static struct failure ask_about(struct counted_kernel *k, uint32_t actions, const void *data) {
	uint32_t static_shared;
	struct failure failure = attribute_of(gpuprof_cupti_kernel_of(actions, data), STATIC_SHARED_BYTES, &static_shared);
	if (failure.call)
		return failure;
	k->shared += static_shared;
	failure = attribute_of(gpuprof_cupti_kernel_of(actions, data), REGISTERS, &k->registers);
	if (failure.call)
		return failure;
	if (k->registers < LEAST_REGISTERS)
		k->registers = LEAST_REGISTERS;
	void *context = FIELD(void *, data, CUpti_CallbackData_context);
	TRY(cuptiGetStreamIdEx, context, (void *)gpuprof_cupti_stream_of(actions, data), 0, &k->stream);
	return (struct failure){0};
}

void gpuprof_cupti_put_counted_kernel(uint32_t state, const struct reading *reading, uint32_t actions,
                                      const void *data) {
	const uint32_t *shape = gpuprof_cupti_shape_of(actions, data);
	struct counted_kernel k = {
	    .start = reading->start,
	    .end = c->spool.now(),
	    .id = reading->id,
	    .context = FIELD(uint32_t, data, CUpti_CallbackData_contextUid),
	    .grid = {shape[0], shape[1], shape[2]},
	    .block = {shape[3], shape[4], shape[5]},
	    .shared = shape[6],
	};
	gpuprof_cupti_device_of(FIELD(void *, data, CUpti_CallbackData_context), &k.device);
	mute(true);
	struct failure failure = ask_about(&k, actions, data);
	mute(false);
	if (failure.call)
		gpuprof_cupti_notice(NOTICE_DETAIL_LOST, failure.call, failure.result,
		                     "a counted kernel lacks its registers, its static shared memory or its stream");
	const char *symbol = FIELD(char *, data, CUpti_CallbackData_symbolName) ?: "";
	if (!PUT(state, RECORD_COUNTED_KERNEL, SPARE_CALL, {&k, sizeof k}, {symbol, strnlen(symbol, TEXT_MAX)}))
		c->lost[gpuprof_cupti_metrics.plan.kernel_kind]++;
}
