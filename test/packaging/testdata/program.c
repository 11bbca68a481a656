// The program that "gpuprof record" is tried on. It names the glibc that it runs on.

#include <gnu/libc-version.h>
#include <stdio.h>

int launch(void);

int main(void) {
	printf("glibc %s\n", gnu_get_libc_version());
	return launch();
}
