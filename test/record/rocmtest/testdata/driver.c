// Makes gpuprof believe that the machine has AMD's driver, and changes nothing else that the real SDK sees.

#define _GNU_SOURCE
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

int access(const char *path, int mode) { return strcmp(path, "/dev/kfd") ? faccessat(AT_FDCWD, path, mode, 0) : 0; }
