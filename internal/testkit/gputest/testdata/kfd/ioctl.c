// The requests that /dev/kfd takes. It is version 1.11 of the interface, which has no debugger and no PC sampling.

#include "kfd.h"

#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

// All GPUs share the addresses of the process, and each has a range for its local and its scratch memory.
static int get_apertures(struct apertures *a) {
	for (uint32_t i = 0; i < a->count && i < GPUS; i++)
		a->of_gpus[i] = (typeof(*a->of_gpus)){
		    .local = {UINT64_C(1) << 48, (UINT64_C(1) << 48) + UINT32_MAX},
		    .scratch = {UINT64_C(2) << 48, (UINT64_C(2) << 48) + UINT32_MAX},
		    .global = {1 << 24, (UINT64_C(1) << 47) - 1},
		    .gpu = FIRST_GPU_ID + i,
		};
	a->count = GPUS;
	return 0;
}

static int get_clocks(struct clocks *a) {
	a->gpu = now() / NS_PER_TICK;
	a->cpu = a->system = a->gpu * NS_PER_TICK;
	a->system_hertz = 1000000000;
	return 0;
}

static int map_to_gpus(struct mapping *a) {
	a->succeeded = a->count;
	return 0;
}

// serve returns an errno. It goes by a request's number alone, since the sizes of the arguments have grown.
static int serve(unsigned number, void *a) {
	switch (number) {
	case GET_VERSION:
		*(struct version *)a = (struct version){1, 11};
		return 0;
	case GET_APERTURES:
		return get_apertures(a);
	case GET_CLOCKS:
		return get_clocks(a);
	case SET_XNACK_MODE:
		*(int32_t *)a = 0;
		return 0;
	case AVAILABLE_MEMORY:
		*(uint64_t *)a = UINT64_C(8) << 30;
		return 0;
	case ALLOCATE:
		return allocate(a);
	case RELEASE:
		return release(*(uint64_t *)a);
	case MAP_TO_GPUS:
	case UNMAP_FROM_GPUS:
		return map_to_gpus(a);
	case CREATE_QUEUE:
		return create_queue(a);
	case DESTROY_QUEUE:
		return destroy_queue(*(uint32_t *)a);
	case CREATE_EVENT:
		return create_event(a);
	case DESTROY_EVENT:
		return destroy_event(*(uint32_t *)a);
	case SET_EVENT:
		return set_event(*(uint32_t *)a, true);
	case RESET_EVENT:
		return set_event(*(uint32_t *)a, false);
	case WAIT_FOR_EVENTS:
		return wait_for_events(a);
	// These set up hardware that is not there.
	case ACQUIRE_VM:
	case SET_MEMORY_POLICY:
	case SET_SCRATCH_BACKING:
	case SET_TRAP_HANDLER:
	case UPDATE_QUEUE:
	case SET_CU_MASK:
		return 0;
	default:
		return EINVAL;
	}
}

int ioctl(int descriptor, unsigned long request, ...) {
	va_list rest;
	va_start(rest, request);
	void *argument = va_arg(rest, void *);
	va_end(rest);
	if (_IOC_TYPE(request) != REQUEST_TYPE || device_of(descriptor) != KFD_DEVICE)
		return syscall(SYS_ioctl, descriptor, request, argument);
	int error = serve(_IOC_NR(request), argument);
	if (error)
		errno = error;
	return error ? -1 : 0;
}
