// CUPTI's profiler host API, for a small chip. A config image is the names that
// were added, each ending in a NUL.

#include "double.h"

enum {
	INVALID_PARAMETER = 1,
	INVALID_DEVICE = 2,
	NOT_INITIALIZED = 15,
	INVALID_METRIC_NAME = 17,
	INVALID_CHIP_NAME = 46
};
enum { COUNTER, RATIO, THROUGHPUT, TYPES };
enum { KERNELS = 1, SAMPLES = 2, BOTH = 3 }; // 1 << the type of profiler

#define INSTRUCTIONS(opcode)                                  \
	{"smsp__sass_thread_inst_executed_op_" opcode "_pred_on", \
	 COUNTER,                                                 \
	 KERNELS,                                                 \
	 4,                                                       \
	 "smsp",                                                  \
	 "instruction",                                           \
	 "Threads that ran " opcode}

// A list takes one pass for each bit that the passes of its metrics have between them.
static const struct metric {
	const char *name;
	uint32_t type, profilers, passes;
	const char *block, *unit, *description;
} metrics[] = {
    {"dram__bytes_read", COUNTER, BOTH, 1, "dram", "byte", "Bytes that came from memory"},
    {"dram__bytes_write", COUNTER, BOTH, 1, "dram", "byte", "Bytes that went to memory"},
    {"gpu__time_duration", COUNTER, BOTH, 0, "gpu", "nanosecond", "Length of the range"},
    {"lts__t_sectors_lookup_hit", COUNTER, KERNELS, 1, "lts", "l2_sector", "Sectors found in L2"},
    {"lts__t_sectors_lookup_miss", COUNTER, KERNELS, 2, "lts", "l2_sector", "Sectors not found in L2"},
    {"sm__ctas_launched", COUNTER, BOTH, 1, "sm", "cta", "Blocks started"},
    {"sm__ops_path_tensor_src_fp16", COUNTER, KERNELS, 1, "sm", "math_op", "Tensor operations on halves"},
    {"sm__warps_active", COUNTER, BOTH, 1, "sm", "warp", "Resident warps, added up over cycles"},
    INSTRUCTIONS("dadd"),
    INSTRUCTIONS("dfma"),
    INSTRUCTIONS("dmul"),
    INSTRUCTIONS("fadd"),
    INSTRUCTIONS("ffma"),
    INSTRUCTIONS("fmul"),
    INSTRUCTIONS("hadd"),
    INSTRUCTIONS("hfma"),
    INSTRUCTIONS("hmul"),
    {"lts__average_t_sector_hit_rate_realtime", RATIO, SAMPLES, 1, "lts", "",
     "Share of sectors found in L2, in one pass"},
    {"lts__t_sector_hit_rate", RATIO, BOTH, 3, "lts", "", "Share of sectors found in L2"},
    {"sm__average_threads_launched_per_warp", RATIO, BOTH, 2, "sm", "thread/warp", "Threads in a started warp"},
    {"sm__throughput", THROUGHPUT, BOTH, 15, "sm", "percent", "Use of the busiest part of the SM"},
};
enum { METRICS = sizeof metrics / sizeof *metrics };

static const char *const suffixes[TYPES][8] = {
    [COUNTER] = {".avg", ".avg.pct_of_peak_sustained_active", ".avg.pct_of_peak_sustained_elapsed", ".max", ".min",
                 ".sum", ".sum.per_second"},
    [RATIO] = {".max_rate", ".pct", ".ratio"},
    [THROUGHPUT] = {".avg.pct_of_peak_sustained_active", ".avg.pct_of_peak_sustained_elapsed"},
};

static const char *chip = "GH100";
static _Atomic bool profiler_initialized;
_Atomic uint32_t hosts;

void double_rename_chip(const char *name) { chip = strdup(name); }

struct host {
	uint32_t profiler;
	const char *bases[TYPES][METRICS];
	char *image;
	size_t size;
};

// find takes a name with a suffix, or also one without if bare.
static const struct metric *find(uint32_t profilers, const char *name, bool bare) {
	const char *suffix = strchrnul(name, '.');
	for (const struct metric *m = metrics; m < metrics + METRICS; m++) {
		if (!(m->profilers & profilers) || strncmp(m->name, name, suffix - name) || m->name[suffix - name])
			continue;
		for (const char *const *s = suffixes[m->type]; *s; s++)
			if (!strcmp(*s, suffix))
				return m;
		return bare && !*suffix ? m : NULL;
	}
	return NULL;
}

// Every block of parameters starts so. A library refuses one that is longer than its own.
#define PARAMS(name, members) \
	struct name {             \
		size_t size;          \
		void *private;        \
		members               \
	}
#define CHECK_SIZE(p)              \
	if (!p || p->size > sizeof *p) \
	return INVALID_PARAMETER

PARAMS(profiler_initialize, );
uint32_t cuptiProfilerInitialize(struct profiler_initialize *p) {
	FAULT_POINT;
	CHECK_SIZE(p);
	profiler_initialized = true;
	return 0;
}

PARAMS(chip_name, size_t device; const char *chip;);
uint32_t cuptiDeviceGetChipName(struct chip_name *p) {
	FAULT_POINT;
	CHECK_SIZE(p);
	p->chip = chip;
	return !profiler_initialized ? NOT_INITIALIZED : p->device ? INVALID_DEVICE : 0;
}

PARAMS(supported_chips, size_t count; const char *const *chips;);
uint32_t cuptiProfilerHostGetSupportedChips(struct supported_chips *p) {
	FAULT_POINT;
	CHECK_SIZE(p);
	p->count = 1, p->chips = &chip;
	return 0;
}

PARAMS(host_initialize, uint32_t profiler; const char *chip; const void *availability; struct host * host;
       const char *single_pass_set;);
uint32_t cuptiProfilerHostInitialize(struct host_initialize *p) {
	FAULT_POINT;
	CHECK_SIZE(p);
	if (p->profiler > 1 || !p->chip)
		return INVALID_PARAMETER;
	if (strcmp(p->chip, chip))
		return version() < 130000 ? INVALID_PARAMETER : INVALID_CHIP_NAME;
	hosts++;
	p->host = calloc(1, sizeof *p->host);
	p->host->profiler = 1 << p->profiler;
	return 0;
}

PARAMS(host_deinitialize, struct host *host;);
uint32_t cuptiProfilerHostDeinitialize(struct host_deinitialize *p) {
	FAULT_POINT;
	CHECK_SIZE(p);
	hosts--;
	free(p->host->image);
	free(p->host);
	return 0;
}

PARAMS(base_metrics, struct host *host; uint32_t type; const char **names; size_t count;);
uint32_t cuptiProfilerHostGetBaseMetrics(struct base_metrics *p) {
	FAULT_POINT;
	CHECK_SIZE(p);
	if (p->type >= TYPES)
		return INVALID_PARAMETER;
	p->names = p->host->bases[p->type], p->count = 0;
	for (const struct metric *m = metrics; m < metrics + METRICS; m++)
		if (m->type == p->type && m->profilers & p->host->profiler)
			p->names[p->count++] = m->name;
	return 0;
}

PARAMS(sub_metrics, struct host *host; uint32_t type; const char *name; size_t count; const char *const *suffixes;);
uint32_t cuptiProfilerHostGetSubMetrics(struct sub_metrics *p) {
	FAULT_POINT;
	CHECK_SIZE(p);
	const struct metric *m = find(p->host->profiler, p->name, version() >= 130000);
	if (!m)
		return INVALID_METRIC_NAME;
	if (m->type != p->type && version() >= 130000)
		return INVALID_PARAMETER;
	for (p->suffixes = suffixes[m->type], p->count = 0; p->suffixes[p->count];)
		p->count++;
	return 0;
}

PARAMS(properties, struct host *host; const char *name; const char *description; const char *block; const char *unit;
       uint32_t type;);
uint32_t cuptiProfilerHostGetMetricProperties(struct properties *p) {
	FAULT_POINT;
	if (p->size > (version() < 130100 ? 60 : 64))
		return INVALID_PARAMETER;
	const struct metric *m = find(p->host->profiler, p->name, version() >= 130000);
	if (!m)
		return INVALID_METRIC_NAME;
	p->description = m->description, p->block = m->block, p->unit = m->unit, p->type = m->type;
	return 0;
}

PARAMS(add_metrics, struct host *host; const char **names; size_t count;);
uint32_t cuptiProfilerHostConfigAddMetrics(struct add_metrics *p) {
	FAULT_POINT;
	CHECK_SIZE(p);
	struct host *h = p->host;
	for (size_t i = 0; i < p->count; i++) {
		if (!find(h->profiler, p->names[i], false))
			return INVALID_PARAMETER;
		size_t size = strlen(p->names[i]) + 1;
		h->image = realloc(h->image, h->size + size);
		memcpy(h->image + h->size, p->names[i], size);
		h->size += size;
	}
	return 0;
}

PARAMS(image_size, struct host *host; size_t image_size;);
uint32_t cuptiProfilerHostGetConfigImageSize(struct image_size *p) {
	FAULT_POINT;
	CHECK_SIZE(p);
	p->image_size = p->host->size;
	return 0;
}

PARAMS(config_image, struct host *host; size_t image_size; char *image;);
uint32_t cuptiProfilerHostGetConfigImage(struct config_image *p) {
	FAULT_POINT;
	CHECK_SIZE(p);
	if (!p->host->size || p->image_size < p->host->size)
		return INVALID_PARAMETER;
	memcpy(p->image, p->host->image, p->host->size);
	return 0;
}

// count_passes returns zero for an image that has an unknown name.
size_t count_passes(const char *image, size_t size) {
	uint32_t passes = 0;
	for (const char *name = image; name < image + size; name += strlen(name) + 1) {
		const struct metric *m = find(BOTH, name, false);
		if (!m)
			return 0;
		passes |= m->passes;
	}
	return __builtin_popcount(passes) ?: 1;
}

PARAMS(pass_count, size_t image_size; const char *image; size_t passes;);
uint32_t cuptiProfilerHostGetNumOfPasses(struct pass_count *p) {
	FAULT_POINT;
	CHECK_SIZE(p);
	p->passes = count_passes(p->image, p->image_size);
	return p->passes ? 0 : INVALID_PARAMETER;
}
