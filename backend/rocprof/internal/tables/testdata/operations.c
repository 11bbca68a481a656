// Prints the version of the library that the argument names, then its kinds and
// operations: service, kind id, kind name, operation id, operation name.
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

static void *library;
static const char *service;
static const char *kind_name;

// Returns the function whose name is the format with the service in it.
static void *find(const char *format) {
	char name[128];
	snprintf(name, sizeof name, format, service);
	void *function = dlsym(library, name);
	if (!function) {
		fprintf(stderr, "%s\n", dlerror());
		exit(1);
	}
	return function;
}

static int print_operation(uint32_t kind, int32_t operation, void *data) {
	int (*query)(uint32_t, int32_t, const char **, uint64_t *) =
	    find("rocprofiler_query_%s_tracing_kind_operation_name");
	const char *name = "";
	query(kind, operation, &name, NULL);
	printf("%s\t%u\t%s\t%d\t%s\n", service, kind, kind_name, operation, name ? name : "");
	return 0;
}

static int print_kind(uint32_t kind, void *data) {
	int (*query)(uint32_t, const char **, uint64_t *) = find("rocprofiler_query_%s_tracing_kind_name");
	int (*iterate)(uint32_t, void *, void *) = find("rocprofiler_iterate_%s_tracing_kind_operations");
	kind_name = "";
	query(kind, &kind_name, NULL);
	printf("%s\t%u\t%s\t\t\n", service, kind, kind_name);
	iterate(kind, print_operation, NULL);
	return 0;
}

int main(int argc, char **argv) {
	library = argc == 2 ? dlopen(argv[1], RTLD_NOW) : NULL;
	if (!library) {
		fprintf(stderr, "%s\n", argc != 2 ? "usage: operations LIBRARY" : dlerror());
		return 1;
	}
	uint32_t major = 0, minor = 0, patch = 0;
	int (*version)(uint32_t *, uint32_t *, uint32_t *) = find("rocprofiler_get_version");
	version(&major, &minor, &patch);
	printf("%u\n", major * 10000 + minor * 100 + patch);

	const char *services[] = {"callback", "buffer"};
	for (int i = 0; i < 2; i++) {
		service = services[i];
		int (*iterate)(void *, void *) = find("rocprofiler_iterate_%s_tracing_kinds");
		iterate(print_kind, NULL);
	}
}
