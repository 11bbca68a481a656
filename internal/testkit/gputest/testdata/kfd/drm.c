// As much of libdrm as ROCr and rocprofiler-sdk call to describe a GPU. A device's handle is its descriptor.

#include "kfd.h"

#include <fcntl.h>

int drmOpenRender(int minor) {
	char path[32];
	snprintf(path, sizeof path, "/dev/dri/renderD%d", minor);
	return open(path, O_RDWR | O_CLOEXEC);
}

int drmClose(int descriptor) { return close(descriptor); }

int amdgpu_device_initialize(int descriptor, uint32_t *major, uint32_t *minor, intptr_t *device) {
	*major = 3;
	*minor = 59;
	*device = fcntl(descriptor, F_DUPFD_CLOEXEC, 1); // zero would be no handle
	return *device < 0 ? -errno : 0;
}

int amdgpu_device_deinitialize(intptr_t device) { return close(device); }

int amdgpu_device_get_fd(intptr_t device) { return device; }

const char *amdgpu_get_marketing_name(intptr_t device) { return device ? "AMD Instinct Stand-in" : NULL; }

// The answer is a struct of this many words, at least.
int amdgpu_query_gpu_info(intptr_t device, uint32_t *info) {
	enum { WORDS = 100, FAMILY = 3, COUNTER_KILOHERTZ = 18, FAMILY_AI = 141 };
	memset(info, 0, WORDS * sizeof *info);
	info[FAMILY] = FAMILY_AI;
	info[COUNTER_KILOHERTZ] = 1000000 / NS_PER_TICK;
	return device ? 0 : -EINVAL;
}
