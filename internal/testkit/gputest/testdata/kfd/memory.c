// Memory. The runtime chooses each address, and a GPU sees the process's memory at the same ones. The
// exception is the program's own memory that the runtime pins, which gets a second address for the GPUs.

#include "kfd.h"

#include <sys/mman.h>
#include <sys/syscall.h>

static struct pinned {
	struct pinned *next;
	uint64_t handle, gpu_address, host_address, size;
} *pinned;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

// What is mapped from a device is new memory, which both sides can read and write.
void *mmap(void *address, size_t size, int protection, int flags, int descriptor, off_t offset) {
	if (!(flags & MAP_ANONYMOUS) && device_of(descriptor) != NO_DEVICE) {
		protection = PROT_READ | PROT_WRITE;
		flags = (flags & MAP_FIXED) | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
		descriptor = -1;
		offset = 0;
	}
	return (void *)syscall(SYS_mmap, address, size, protection, flags, descriptor, offset);
}

void *mmap64(void *address, size_t size, int protection, int flags, int descriptor, off_t offset)
    __attribute__((alias("mmap")));

static int pin(const struct allocation *a) {
	struct pinned *p = malloc(sizeof *p);
	if (!p)
		return ENOMEM;
	pthread_mutex_lock(&lock);
	*p = (struct pinned){pinned, a->handle, a->address, a->offset, a->size};
	pinned = p;
	pthread_mutex_unlock(&lock);
	return 0;
}

int allocate(struct allocation *a) {
	static _Atomic uint64_t last_handle;
	a->handle = ++last_handle;
	if (a->flags & PINS_HOST_MEMORY)
		return a->address == a->offset ? 0 : pin(a);
	a->offset = getpagesize();
	if (!a->address)
		return 0;
	// The runtime has only reserved the addresses.
	int flags = MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
	return mmap((void *)a->address, a->size, PROT_READ | PROT_WRITE, flags, -1, 0) == MAP_FAILED ? errno : 0;
}

// The runtime unmaps the memory itself.
int release(uint64_t handle) {
	pthread_mutex_lock(&lock);
	struct pinned **link = &pinned;
	while (*link && (*link)->handle != handle)
		link = &(*link)->next;
	struct pinned *found = *link;
	if (found)
		*link = found->next;
	pthread_mutex_unlock(&lock);
	free(found);
	return 0;
}

// on_host translates an address that a GPU was given.
void *on_host(uint64_t address) {
	pthread_mutex_lock(&lock);
	const struct pinned *p = pinned;
	while (p && address - p->gpu_address >= p->size)
		p = p->next;
	if (p)
		address += p->host_address - p->gpu_address;
	pthread_mutex_unlock(&lock);
	return (void *)address;
}
