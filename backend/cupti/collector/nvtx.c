//go:build cupti && linux && cgo

// NVTX's functions for marks and ranges. Each library that uses NVTX has a copy of it,
// which asks once for these. The numbers and layouts are those of versions 2 and 3.

#include "nvtx.h"

// The start of nvtxEventAttributes_t.
struct attributes {
	uint16_t version, size;
	uint32_t category, color_type, color;
	uint32_t payload_type, payload_count;
	const struct nvtx_payload *payloads;
	int32_t message_type;
	const void *message;
};

enum { MESSAGE_ASCII = 1, MESSAGE_WIDE = 2, MESSAGE_REGISTERED = 3 };
static const uint32_t payload_type_extended = 0xdfbd0009;

#define WIDE(text) gpuprof_nvtx_narrow(text, SIZE_MAX, &buffer)
#define MESSAGE(domain, attributes) message_of(domain, attributes, &buffer)

static const char *message_of(const char *domain, const struct attributes *a, struct text_buffer *buffer) {
	if (!a || a->size < sizeof *a)
		return NULL;
	switch (a->message_type) {
	case MESSAGE_ASCII:
	case MESSAGE_REGISTERED: // the handle that we gave out is the text
		return a->message;
	case MESSAGE_WIDE:
		return gpuprof_nvtx_narrow(a->message, SIZE_MAX, buffer);
	}
	if (a->payload_type == payload_type_extended)
		return gpuprof_nvtx_payload_text(domain, a->payloads, a->payload_count, buffer);
	return NULL;
}

// NAMED defines the four functions that differ only in how they take a name.
#define NAMED(type, verb, Function)                                                                       \
	static type verb##_a(const char *text) {                                                              \
		return gpuprof_nvtx_##verb(CUPTI_CBID_NVTX_nvtx##Function##A, NULL, text);                        \
	}                                                                                                     \
	static type verb##_w(const wchar_t *text) {                                                           \
		struct text_buffer buffer;                                                                        \
		return gpuprof_nvtx_##verb(CUPTI_CBID_NVTX_nvtx##Function##W, NULL, WIDE(text));                  \
	}                                                                                                     \
	static type verb##_ex(const struct attributes *a) {                                                   \
		struct text_buffer buffer;                                                                        \
		return gpuprof_nvtx_##verb(CUPTI_CBID_NVTX_nvtx##Function##Ex, NULL, MESSAGE(NULL, a));           \
	}                                                                                                     \
	static type domain_##verb(const char *domain, const struct attributes *a) {                           \
		struct text_buffer buffer;                                                                        \
		return gpuprof_nvtx_##verb(CUPTI_CBID_NVTX_nvtxDomain##Function##Ex, domain, MESSAGE(domain, a)); \
	}

NAMED(void, mark, Mark)
NAMED(uint64_t, start, RangeStart)
NAMED(int, push, RangePush)

static void end(uint64_t id) { gpuprof_nvtx_end(CUPTI_CBID_NVTX_nvtxRangeEnd, id); }
static void domain_end(const char *domain, uint64_t id) { gpuprof_nvtx_end(CUPTI_CBID_NVTX_nvtxDomainRangeEnd, id); }
static int pop(void) { return gpuprof_nvtx_pop(CUPTI_CBID_NVTX_nvtxRangePop, NULL); }
static int domain_pop(const char *domain) { return gpuprof_nvtx_pop(CUPTI_CBID_NVTX_nvtxDomainRangePop, domain); }

static const char *create_w(const wchar_t *name) {
	struct text_buffer buffer;
	return gpuprof_nvtx_intern(WIDE(name));
}

static const char *register_a(const char *domain, const char *text) { return gpuprof_nvtx_intern(text); }
static const char *register_w(const char *domain, const wchar_t *text) { return create_w(text); }

enum { CORE = 1, DOMAINS = 5, SLOTS = 14 };

// NVTX makes the functions that are missing here do nothing.
static void *const core_functions[SLOTS] = {
    [1] = mark_ex, mark_a, mark_w, start_ex, start_a, start_w, end, push_ex, push_a, push_w, pop,
};
static void *const domain_functions[SLOTS] = {
    [1] = domain_mark, domain_start, domain_end,          domain_push, domain_pop,
    [10] = register_a, register_w,   gpuprof_nvtx_intern, create_w,
};

struct callback_table {
	size_t size;
	int (*get_slots)(int module, void ****slots, unsigned *count);
};

static void fill(const struct callback_table *table, int module, void *const functions[static SLOTS]) {
	void ***slots;
	unsigned count = 0;
	if (!table->get_slots(module, &slots, &count))
		return; // the first version of NVTX has no domains
	for (unsigned i = 0; i < count && i < SLOTS; i++)
		if (slots[i] && functions[i])
			*slots[i] = functions[i];
}

NVTX_EXPORT int InitializeInjectionNvtx2(const void *(*get_table)(uint32_t id)) {
	enum { CALLBACK_TABLE = 1 };
	const struct callback_table *table = get_table(CALLBACK_TABLE);
	if (!table || !gpuprof_nvtx_prepare())
		return 0;
	fill(table, CORE, core_functions);
	fill(table, DOMAINS, domain_functions);
	return 1;
}
