//go:build cupti && linux && cgo

// Devices, as the driver shows them to this process.

#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "devices.h"

// Values from cuda.h, which the driver's ABI fixes.
enum {
	CUDA_ERROR_NOT_INITIALIZED = 3,
	CUDA_ERROR_INVALID_DEVICE = 101,
	ATTRIBUTE_MULTIPROCESSOR_COUNT = 16,
	ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75,
	ATTRIBUTE_COMPUTE_CAPABILITY_MINOR = 76,
};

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

// A device is put even if the driver tells only some of it, since its work will name it.
void gpuprof_cupti_put_devices(uint32_t state) {
	for (int ordinal = 0;; ordinal++) {
		struct device device;
		struct failure failure = gpuprof_cupti_device(ordinal, &device);
		if (failure.result == CUDA_ERROR_INVALID_DEVICE || failure.result == CUDA_ERROR_NOT_INITIALIZED ||
		    (failure.call && c->initializing))
			return;
		PUT(state, RECORD_DEVICE, SPARE_NONE, {&device, sizeof device});
		if (failure.call)
			gpuprof_cupti_notice(NOTICE_DETAIL_LOST, failure.call, failure.result,
			                     "the devices' descriptions are incomplete");
		if (failure.call && !strcmp(failure.call, "cuDeviceGet"))
			return;
	}
}

bool gpuprof_cupti_device_of(void *context, uint32_t *device) {
	uint32_t result = c->cuptiGetDeviceId(context, device);
	if (result != CUPTI_SUCCESS)
		gpuprof_cupti_fault("cuptiGetDeviceId failed, so a context was not measured", result);
	return result == CUPTI_SUCCESS;
}

// The claim is the name of an abstract socket, which ends with its process and leaves
// no file. Where none can be made, the GPU counts as free.
bool gpuprof_cupti_claim_gpu(uint32_t ordinal, struct claim *claim) {
	struct device device;
	if (gpuprof_cupti_device(ordinal, &device).call)
		return true;
	struct sockaddr_un name = {.sun_family = AF_UNIX};
	int size = 1 + sprintf(name.sun_path + 1, "gpuprof-sampling-");
	for (size_t i = 0; i < sizeof device.uuid; i++)
		size += sprintf(name.sun_path + size, "%02x", device.uuid[i]);
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return true;
	struct stat file;
	if (bind(fd, (struct sockaddr *)&name, offsetof(struct sockaddr_un, sun_path) + size) == 0 &&
	    fstat(fd, &file) == 0) {
		*claim = (struct claim){true, fd, file.st_dev, file.st_ino};
		return true;
	}
	bool taken = errno == EADDRINUSE;
	close(fd);
	return !taken;
}

// The program may have closed the descriptor, and be using its number for a file of its own.
void gpuprof_cupti_unclaim_gpu(struct claim *claim) {
	struct stat file;
	if (claim->held && fstat(claim->socket, &file) == 0 && file.st_dev == claim->device && file.st_ino == claim->inode)
		close(claim->socket);
	claim->held = false;
}
