// The machine: one CPU, and $DOUBLE_GPUS GPUs (two by default), named $DOUBLE_CHIP (gfx90a by default).

#include "rocm.h"

static struct agent {
	_Alignas(8) uint8_t bytes[328];
} agents[1 + MAX_GPUS];
static int gpu_count = MAX_GPUS;

static uint64_t agent_size(void) { return (uint64_t[]){304, 304, 312, 312, 312, 328}[release()]; }

static void describe_gpu(struct agent *a, int gpu) {
	enum { COMPUTE_UNITS = 104 };
	SET(*a, 24, uint32_t, 4 * COMPUTE_UNITS); // SIMDs
	SET(*a, 48, uint32_t, 8);                 // waves on each
	SET(*a, 52, uint32_t, 64);                // KiB of shared memory
	SET(*a, 64, uint32_t, 64);                // the width of a wave
	SET(*a, 68, uint32_t, 1);                 // dies
	SET(*a, 72, uint32_t, COMPUTE_UNITS);
	SET(*a, 76, uint32_t, SHADER_ENGINES); // arrays, one in each
	SET(*a, 80, uint32_t, SHADER_ENGINES);
	SET(*a, 84, uint32_t, 1);
	SET(*a, 92, uint32_t, 4);      // SIMDs in a compute unit
	SET(*a, 100, uint32_t, 90010); // gfx90a
	SET(*a, 104, uint16_t, 0x1002);
	SET(*a, 106, uint16_t, 0x740f);
	SET(*a, 108, uint32_t, gpu ? 0xc309 : 0x0300); // at 0000:03:00.0 and 0001:c3:01.1
	SET(*a, 112, uint32_t, gpu);
	SET(*a, 140, uint32_t, 1700); // MHz
	SET(*a, 156, uint32_t, COMPUTE_UNITS / SHADER_ENGINES);
	SET(*a, 168, uint32_t, 1024); // threads in a block
	SET(*a, 192, uint64_t, 40000 + gpu);
	SET(*a, 296, uint64_t, UINT64_C(0x0123456789abcde0) + gpu);
}

static void describe_agents(void) {
	const char *wanted = getenv("DOUBLE_GPUS");
	if (wanted && (unsigned)atoi(wanted) < MAX_GPUS)
		gpu_count = atoi(wanted);
	for (int node = 0; node <= gpu_count; node++) {
		struct agent *a = &agents[node];
		uint64_t known = release() < RELEASE_DEVELOP ? 304 : 312;
		memset(a->bytes + known, 0xA5, sizeof a->bytes - known);
		SET(*a, 0, uint64_t, agent_size());
		SET(*a, 8, uint64_t, CPU_AGENT + node);
		SET(*a, 16, uint32_t, node ? 2 : 1);
		SET(*a, 248, const char *, node ? getenv("DOUBLE_CHIP") ?: "gfx90a" : "Double CPU");
		SET(*a, 256, const char *, node ? "AMD" : "CPU");
		SET(*a, 264, const char *, node ? "AMD Instinct Double" : "Double CPU");
		SET(*a, 272, const char *, node ? "aldebaran" : "");
		SET(*a, 280, uint32_t, node);
		SET(*a, 284, int32_t, node);
		SET(*a, 288, int32_t, node ? node - 1 : 0); // among those of its type
		SET(*a, 292, uint32_t, 0xF);                // every runtime sees it
		if (node)
			describe_gpu(a, node - 1);
		else
			SET(*a, 20, uint32_t, 16); // cores
	}
}

int gpus(void) {
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, describe_agents);
	return gpu_count;
}

uint32_t rocprofiler_query_available_agents(uint32_t version,
                                            uint32_t (*callback)(uint32_t, const void **, size_t, void *), size_t size,
                                            void *data) {
	MAY_FAIL();
	if (version != 1)
		return INVALID_ARGUMENT;
	if (size > agent_size())
		return INCOMPATIBLE_ABI;
	return callback(version, (const void *[]){&agents[0], &agents[1], &agents[2]}, 1 + gpus(), data);
}
