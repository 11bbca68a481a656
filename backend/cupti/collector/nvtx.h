// What the files that serve NVTX share. gpuprof is NVTX's tool itself, in the library
// and in the agent: CUPTI never sees a marker.

#ifndef GPUPROF_CUPTI_NVTX_H
#define GPUPROF_CUPTI_NVTX_H

#include <wchar.h>

#include "state.h"

// NVTX looks its tool's entry points up by name.
#define NVTX_EXPORT __attribute__((visibility("default")))

#pragma GCC visibility push(hidden)

// markers.c. The callback is CUPTI's id of the NVTX function, by which the
// plan selects it. A domain is its interned name, or NULL. A text can be NULL too.
void gpuprof_nvtx_mark(uint32_t callback, const char *domain, const char *text);
uint64_t gpuprof_nvtx_start(uint32_t callback, const char *domain, const char *text);
void gpuprof_nvtx_end(uint32_t callback, uint64_t id);
// A push and a pop return the range's depth in its domain, or a negative number.
int gpuprof_nvtx_push(uint32_t callback, const char *domain, const char *text);
int gpuprof_nvtx_pop(uint32_t callback, const char *domain);
// gpuprof_nvtx_prepare comes before any of those, and may be repeated.
bool gpuprof_nvtx_prepare(void);
// gpuprof_cupti_send_ranges comes before each record that needs its thread's regions.
void gpuprof_cupti_send_ranges(uint32_t state);
void gpuprof_nvtx_lose(uint32_t state, uint32_t source, uint64_t markers);

// nvtx_names.c
// A text buffer holds a name that had to be converted or copied.
struct text_buffer {
	char text[4 << 10];
};
const char *gpuprof_nvtx_narrow(const wchar_t *text, size_t most, struct text_buffer *buffer);
// gpuprof_nvtx_intern returns the one lasting copy of a text.
const char *gpuprof_nvtx_intern(const char *text);

// nvtx_payloads.c
struct nvtx_payload {
	uint64_t schema;
	size_t size;
	const char *data;
};
// gpuprof_nvtx_payload_text returns the message that some payloads hold, or NULL.
const char *gpuprof_nvtx_payload_text(const char *domain, const struct nvtx_payload *payloads, size_t count,
                                      struct text_buffer *buffer);

// agent/early.c
// gpuprof_early_put comes when the process has joined, and gives the spool the markers from before.
void gpuprof_early_put(void);

#pragma GCC visibility pop

#endif
