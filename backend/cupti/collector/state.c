//go:build cupti && linux && cgo

// The collector's state, and the records that any file may write.

#include <stdio.h>

#include "state.h"

struct collector gpuprof_cupti;

enum { FAULT_TEXT_MAX = 512, FAULTS_MAX = 16 };

void gpuprof_cupti_fault(const char *text, uint32_t result) {
	uint32_t earlier = c->faults++;
	if (earlier < FAULTS_MAX)
		PUT(c->state, RECORD_FAULT, SPARE_NONE, {&(struct fault){result}, sizeof(struct fault)},
		    {text, strnlen(text, FAULT_TEXT_MAX)});
}

void gpuprof_cupti_put_notice(enum notice_code code, const char *text) {
	PUT(c->state, RECORD_NOTICE, SPARE_CALL, {&(struct notice){code}, sizeof(struct notice)}, {text, strlen(text)});
}

void gpuprof_cupti_notice(enum notice_code code, const char *function, uint32_t result, const char *consequence) {
	char text[FAULT_TEXT_MAX];
	snprintf(text, sizeof text, "%s failed with error %u: %s.", function, result, consequence);
	gpuprof_cupti_put_notice(code, text);
}

void gpuprof_cupti_put_observation(uint32_t state, enum observation observation) {
	if (phase_of(state) != IDLE)
		PUT(state, RECORD_OBSERVATION, SPARE_NONE, {&(uint32_t){observation}, sizeof(uint32_t)});
}

uint64_t gpuprof_cupti_hash(const char *text, size_t size) {
	uint64_t h = size + 1;
	for (size_t at = 0; at < size; at += 8) {
		uint64_t word = 0;
		if (size - at >= 8)
			memcpy(&word, text + at, 8);
		else
			memcpy(&word, text + at, size - at);
		unsigned __int128 product = (unsigned __int128)(h ^ word ^ 0xa0761d6478bd642f) * 0x9e3779b97f4a7c15;
		h = (uint64_t)product ^ (uint64_t)(product >> 64);
	}
	return h | 1ull << 63;
}
