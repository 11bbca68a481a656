//go:build cupti && linux && cgo

// Devices, as the driver shows them to this process.

#include <dlfcn.h>

#include "collector_state.h"

// Values from cuda.h, which the driver's ABI fixes.
enum {
	CUDA_ERROR_NOT_FOUND = 500,
	ATTRIBUTE_MULTIPROCESSOR_COUNT = 16,
	ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75,
	ATTRIBUTE_COMPUTE_CAPABILITY_MINOR = 76,
};

#define DRIVER(name, parameters, ...)                                         \
	do {                                                                      \
		uint32_t(*function) parameters = dlsym(gpuprof_cupti.driver, #name);  \
		uint32_t result = function ? function(__VA_ARGS__) : CUDA_ERROR_NOT_FOUND; \
		if (result)                                                           \
			return (struct failure){#name, result, 0};                        \
	} while (0)

struct failure gpuprof_cupti_device(int ordinal, struct device *d) {
	int handle;
	*d = (struct device){.ordinal = ordinal};
	DRIVER(cuDeviceGet, (int *, int), &handle, ordinal);
	DRIVER(cuDeviceGetName, (char *, int, int), d->name, sizeof d->name, handle);
	DRIVER(cuDeviceGetUuid_v2, (uint8_t *, int), d->uuid, handle);
	DRIVER(cuDeviceGetPCIBusId, (char *, int, int), d->pci, sizeof d->pci, handle);
	DRIVER(cuDeviceTotalMem_v2, (uint64_t *, int), &d->memory, handle);
	DRIVER(cuDeviceGetAttribute, (uint32_t *, int, int), &d->processors, ATTRIBUTE_MULTIPROCESSOR_COUNT, handle);
	DRIVER(cuDeviceGetAttribute, (uint32_t *, int, int), &d->major, ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, handle);
	DRIVER(cuDeviceGetAttribute, (uint32_t *, int, int), &d->minor, ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, handle);
	return (struct failure){0};
}
