#include "gpu.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

typedef int function(uintptr_t, ...);

static void *driver, *context, *kernel;
static function *set_context, *launch, *synchronize;

static void check(int result) {
	if (result) {
		fprintf(stderr, "host failed: error %d\n", result);
		exit(99);
	}
}

static function *find(const char *name) { return (function *)dlsym(driver, name); }

static void start(void) {
	static char ptx[1 << 16];
	void *module;
	FILE *file = fopen(getenv("HOST_PTX"), "r");
	driver = dlopen("libcuda.so.1", RTLD_NOW);
	check(!driver || !file || !fread(ptx, 1, sizeof ptx - 1, file) || fclose(file));
	set_context = find("cuCtxSetCurrent");
	launch = find("cuLaunchKernel");
	synchronize = find("cuCtxSynchronize");
	check(find("cuInit")(0));
	check(find("cuDevicePrimaryCtxRetain")((uintptr_t)&context, 0));
	check(set_context((uintptr_t)context));
	check(find("cuModuleLoadData")((uintptr_t)&module, ptx));
	check(find("cuModuleGetFunction")((uintptr_t)&kernel, module, "empty"));
}

void gpu_launch(unsigned blocks) {
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, start);
	check(set_context((uintptr_t)context));
	check(launch((uintptr_t)kernel, blocks, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
}
