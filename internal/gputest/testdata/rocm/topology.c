// The kernel's driver, as far as a client looks for it.

#define _GNU_SOURCE
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

int stat(const char *path, struct stat *status) {
	return fstatat(AT_FDCWD, strcmp(path, "/sys/class/kfd/kfd/topology/nodes") ? path : "/", status, 0);
}
