// The driver's devices and its topology, which are ordinary files under $STANDIN_KFD_ROOT.

#undef _FORTIFY_SOURCE // it would define open

#include "kfd.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <sys/stat.h>

static const struct {
	const char *prefix, *folder;
} places[] = {
    {"/dev/kfd", "/kfd"},
    {"/dev/dri/renderD", "/render"},
    {"/sys/class/kfd/kfd/topology", "/topology"},
    {"/sys/devices/virtual/kfd/kfd/topology", "/topology"},
};

static const char *redirect(const char *path, char *room) {
	const char *root = getenv("STANDIN_KFD_ROOT");
	for (size_t i = 0; root && path && i < sizeof places / sizeof *places; i++) {
		size_t length = strlen(places[i].prefix);
		if (!strncmp(path, places[i].prefix, length)) {
			snprintf(room, PATH_MAX, "%s%s%s", root, places[i].folder, path + length);
			return room;
		}
	}
	return path;
}

#define REDIRECTED(path) redirect(path, (char[PATH_MAX]){0})

// A device is known by its file, so a program may close or copy its descriptors freely.
enum device device_of(int descriptor) {
	static const char *const devices[1 + GPUS] = {"/dev/kfd", "/dev/dri/renderD128", "/dev/dri/renderD129"};
	int saved = errno;
	enum device found = NO_DEVICE;
	struct stat opened, device;
	bool empty_file = descriptor >= 0 && !fstat(descriptor, &opened) && S_ISREG(opened.st_mode) && !opened.st_size;
	for (int i = 0; empty_file && i <= GPUS; i++)
		if (!stat(devices[i], &device) && device.st_dev == opened.st_dev && device.st_ino == opened.st_ino)
			found = i ? RENDER_DEVICE : KFD_DEVICE;
	errno = saved;
	return found;
}

static int open_with(int folder, const char *path, int flags, va_list rest) {
	bool has_mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE;
	return NEXT(openat)(folder, REDIRECTED(path), flags, has_mode ? va_arg(rest, int) : 0);
}

int open(const char *path, int flags, ...) {
	va_list rest;
	va_start(rest, flags);
	int descriptor = open_with(AT_FDCWD, path, flags, rest);
	va_end(rest);
	return descriptor;
}

int openat(int folder, const char *path, int flags, ...) {
	va_list rest;
	va_start(rest, flags);
	int descriptor = open_with(folder, path, flags, rest);
	va_end(rest);
	return descriptor;
}

int open64(const char *path, int flags, ...) __attribute__((alias("open")));
int openat64(int folder, const char *path, int flags, ...) __attribute__((alias("openat")));

FILE *fopen(const char *path, const char *mode) { return NEXT(fopen)(REDIRECTED(path), mode); }
FILE *fopen64(const char *path, const char *mode) { return fopen(path, mode); }
DIR *opendir(const char *path) { return NEXT(opendir)(REDIRECTED(path)); }
int access(const char *path, int mode) { return faccessat(AT_FDCWD, REDIRECTED(path), mode, 0); }
int stat(const char *path, struct stat *status) { return fstatat(AT_FDCWD, REDIRECTED(path), status, 0); }
int stat64(const char *path, struct stat64 *status) { return stat(path, (struct stat *)status); }

// A library that was built with a glibc before 2.33 calls these for stat.
int __xstat(int version, const char *path, struct stat *status) {
	(void)version;
	return stat(path, status);
}

int __xstat64(int version, const char *path, struct stat *status) __attribute__((alias("__xstat")));
