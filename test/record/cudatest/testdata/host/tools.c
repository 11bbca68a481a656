// Steps that meet the profiler: NVTX, another client of CUPTI, and the spool.

#include "host.h"

static void *nvtx(const char *name) { return symbol(open_library(getenv("HOST_NVTX") ?: DRIVER), name); }
static void push(void) { ((int (*)(const char *))nvtx("nvtxRangePushA"))(text); }
static void pop(void) { ((int (*)(void))nvtx("nvtxRangePop"))(); }
static void mark(void) { ((void (*)(const char *))nvtx("nvtxMarkA"))(text); }

// register_string registers one text again and again, and prints how many handles it got.
static void register_string(void) {
	void *domain = ((void *(*)(const char *))nvtx("nvtxDomainCreateA"))("library"), *last = NULL;
	int handles = 0;
	for (int i = 0; i < 100; i++) {
		void *handle = ((void *(*)(void *, const char *))nvtx("nvtxDomainRegisterStringA"))(domain, text);
		handles += handle != last;
		last = handle;
	}
	struct {
		uint16_t version, size;
		uint32_t unused[7];
		int32_t message_type;
		void *message;
	} attributes = {3, sizeof attributes, .message_type = 3, .message = last};
	((int (*)(void *, void *))nvtx("nvtxDomainRangePushEx"))(domain, &attributes);
	((int (*)(void *))nvtx("nvtxDomainRangePop"))(domain);
	printf("handles %d\n", handles);
}

// print_blocks needs the allocator that counts them.
static void print_blocks(void) {
	long (*count)(void) = symbol(open_library(NULL), "count_small_blocks");
	printf("%s %ld\n", text, count());
}

// mapping returns the first line of this process's map that has the given text.
static char *mapping(const char *part) {
	static char line[4096];
	FILE *maps = fopen("/proc/self/maps", "r");
	char *found = fgets(line, sizeof line, maps);
	while (found && !strstr(line, part))
		found = fgets(line, sizeof line, maps);
	fclose(maps);
	return found ? strtok(line, "\n") : NULL;
}

// The double is CUPTI as well as the driver.
static const char *cupti_path(void) {
	char *line = mapping("/libcupti");
	return getenv("HOST_CUPTI") ?: line ? strchr(line, '/') : DRIVER;
}

static void print_cupti(void) { printf("cupti %s\n", cupti_path()); }

// call_floor calls a function of the bare CUPTI client that HOST_FLOOR names.
static void call_floor(void) {
	uint32_t (*function)(void *) = symbol(open_library(getenv("HOST_FLOOR")), text);
	uint32_t result = function(open_library(cupti_path()));
	if (result)
		fail(text, result);
}

// scribble writes over the spool from an offset on: ones, zeros, noise, or words
// that are small enough to pass for sizes and types.
static void scribble(void) {
	uint64_t *from, *to, noise = 88172645463325252;
	char *line = mapping("/memfd:gpuprof");
	if (!line || sscanf(line, "%p-%p", (void **)&from, (void **)&to) != 2)
		fail("find the spool", 0);
	uint64_t keep = strstr(text, "noise") ? ~0ull : strstr(text, "small") ? 0x0000000f000000f8 : 0;
	uint64_t set = strstr(text, "ones") ? ~0ull : 0;
	for (volatile uint64_t *at = from + number / sizeof *at; at < to; at++) {
		noise ^= noise << 13;
		noise ^= noise >> 7;
		noise ^= noise << 17;
		*at = (noise & keep) | set;
	}
	puts("scribbled");
}

const struct step tool_steps[] = {
    {"push", push},
    {"pop", pop},
    {"mark", mark},
    {"register", register_string},
    {"cupti", print_cupti},
    {"blocks", print_blocks},
    {"floor", call_floor},
    {"scribble", scribble},
    {0},
};
