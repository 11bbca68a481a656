//go:build cupti && linux && cgo

// The cubins that PC samples point into. One that has line tables is copied as it
// is loaded, and goes to the spool with its first sample.
//
// CUPTI's own CRC reads only 30 bytes of a cubin, so we give it ours. Its line
// lookup is not used: it goes by that CRC, and keeps every cubin that it has parsed.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>

#include "metrics.h"

// Samples come some time after their module has gone, so the last unloaded ones stay.
enum { MOST_BYTES = 512 << 20, SPARE_CUBINS = 64, SPARE_BYTES = 32 << 20, PART = 256 << 10 };

struct cubin {
	struct cubin *next; // one that was loaded or unloaded earlier
	uint64_t crc, size; // the size is zero without line tables
	uint32_t loads;
	uint32_t sent; // the state of the recording that has it
	char image[];
};

// The lock guards the list. Only the thread that holds the hardware lock frees or sends a cubin.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct cubin *cubins;
static _Atomic uint64_t bytes;

static void compute_crc(const void *image, size_t size, uint64_t *crc) { *crc = gpuprof_cupti_hash(image, size); }

uint32_t gpuprof_cupti_name_cubins(void) {
	static bool done;
	uint32_t (*register_crc)(void *) = dlsym(c->library, "cuptiRegisterComputeCrcCallback");
	if (done)
		return CUPTI_SUCCESS;
	uint32_t result = register_crc ? register_crc((void *)compute_crc) : CUPTI_ERROR_NOT_SUPPORTED;
	done = result == CUPTI_SUCCESS;
	return result;
}

static struct cubin **find(uint64_t crc) {
	struct cubin **link = &cubins;
	while (*link && (*link)->crc != crc)
		link = &(*link)->next;
	return link;
}

// count counts a load or an unload of the cubin with a CRC, and moves it to the front of the list. If the list
// lacks it, count adds new, and reports false if that is NULL. Otherwise it frees new.
static bool count(uint64_t crc, bool loaded, struct cubin *new) {
	pthread_mutex_lock(&lock);
	struct cubin **link = find(crc), *b = *link ?: new;
	if (*link) {
		*link = b->next;
		free(new);
	} else if (b) {
		bytes += b->size;
	}
	if (b) {
		if (loaded)
			b->loads++;
		else if (b->loads)
			b->loads--;
		b->next = cubins;
		cubins = b;
	}
	pthread_mutex_unlock(&lock);
	return b;
}

static uint32_t recording_of(uint32_t state) { return state | 0xffff; }

void gpuprof_cupti_note_cubin(const void *module, bool loaded) {
	const char *image = FIELD(char *, module, CUpti_ModuleResourceData_pCubin);
	size_t size = FIELD(size_t, module, CUpti_ModuleResourceData_cubinSize);
	if (!image || !size)
		return;
	uint64_t crc = gpuprof_cupti_hash(image, size);
	if (count(crc, loaded, NULL))
		return;
	size = memmem(image, size, ".debug_line", sizeof ".debug_line") ? size : 0;
	struct cubin *new = size <= LARGEST_CUBIN && bytes + size <= MOST_BYTES ? malloc(sizeof *new + size) : NULL;
	if (!new)
		return; // its samples will say that they have no code object
	*new = (struct cubin){.crc = crc, .size = size};
	memcpy(new->image, image, size);
	count(crc, loaded, new);
}

bool gpuprof_cupti_send_cubin(uint32_t state, uint64_t crc) {
	pthread_mutex_lock(&lock);
	struct cubin *b = *find(crc);
	pthread_mutex_unlock(&lock);
	if (!b || b->sent == recording_of(state))
		return true;
	struct cubin_part part = {crc, b->size, 0};
	do {
		uint32_t size = b->size - part.offset < PART ? b->size - part.offset : PART;
		if (!gpuprof_cupti_put_waiting(state, RECORD_CUBIN, &part, sizeof part, b->image + part.offset, size))
			return false;
		part.offset += size;
	} while (part.offset < b->size);
	b->sent = recording_of(state);
	return true;
}

void gpuprof_cupti_trim_cubins(uint32_t state, bool ending) {
	// A later recording can get an unloaded cubin's CRC for the one that took its place.
	uint64_t spare = ending || phase_of(state) == IDLE ? SPARE_CUBINS : 0, spare_bytes = 0;
	pthread_mutex_lock(&lock);
	for (struct cubin **link = &cubins; *link;) {
		struct cubin *b = *link;
		if (ending && !c->watching)
			b->loads = 0; // no callback will tell of its unloading
		if (b->loads || (spare < SPARE_CUBINS && spare_bytes < SPARE_BYTES)) {
			spare += !b->loads;
			spare_bytes += b->loads ? 0 : b->size;
			link = &b->next;
			continue;
		}
		if (b->sent == recording_of(state) && phase_of(state) != IDLE)
			PUT(state, RECORD_CUBIN_GONE, SPARE_CALL, {&b->crc, sizeof b->crc});
		*link = b->next;
		bytes -= b->size;
		free(b);
	}
	pthread_mutex_unlock(&lock);
}
