// The kernel's driver, as far as a client looks for it.

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// $DOUBLE_KFD_DENIED stands for a user who is not in the device's group, and
// $DOUBLE_KFD_ABSENT for a container that sees the topology and not the device.
int access(const char *path, int mode) {
	if (strcmp(path, "/dev/kfd"))
		return faccessat(AT_FDCWD, path, mode, 0);
	if (!getenv("DOUBLE_KFD_ABSENT") && !getenv("DOUBLE_KFD_DENIED"))
		return 0;
	errno = getenv("DOUBLE_KFD_ABSENT") ? ENOENT : EACCES;
	return -1;
}

int stat(const char *path, struct stat *status) {
	return fstatat(AT_FDCWD, strcmp(path, "/sys/class/kfd/kfd/topology/nodes") ? path : "/", status, 0);
}
