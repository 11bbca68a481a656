//go:build cupti && linux && cgo

// NVTX's payload extension, which has its own functions for marks and ranges. NCCL
// pushes a range in the usual way and pops it with one of these. Of a payload, only
// the message is read.

#define _GNU_SOURCE
#include "nvtx.h"

// The start of nvtxPayloadSchemaAttr_t, and its nvtxPayloadSchemaEntry_t.
struct schema {
	uint64_t valid_members;
	const char *name;
	uint64_t type, flags;
	const struct entry {
		uint64_t flags, type;
		const char *name, *description;
		uint64_t length, offset;
		const void *semantics, *reserved;
	} *entries;
	size_t count, size, packing;
	uint64_t id;
};

enum { HAS_ENTRIES = 1 << 4, HAS_COUNT = 1 << 5, HAS_PACKING = 1 << 7, HAS_ID = 1 << 8 };
enum { IS_POINTER = 1 << 1, ARRAY_MASK = 7 << 4, ARRAY_FIXED = 1 << 4, ARRAY_TERMINATED = 2 << 4 };
enum { PLACE_MASK = 0x7e, ROLE_MASK = 3 << 10, ROLE_MESSAGE = 1 << 10 };
enum { TYPE_STRING = 75, TYPE_UTF8 = 76, TYPE_UTF32 = 78, TYPE_REGISTERED = 80, TYPES };

// These are the sizes on amd64 and arm64, where each is also the alignment.
// clang-format off
static const uint8_t type_sizes[TYPES] = {
	[1] = 1, 1, 2, 2, 4, 4, 8, 8, 8, 8, // C's integers
	[11] = 1, 1, 2, 2, 4, 4, 8, 8,      // integers of a given size
	[19] = 4, 8, 16, 8, 8, 4, 1, 2, 4,  // floats, a size, an address, characters
	[32] = 1, 16, 16,
	[42] = 2, 4, 8, 16,
	[50] = 2,
	[52] = 4,
	[68] = 4, 4, 8, 4, 8, 4, 8,         // a category, a colour, and ids
	[TYPE_STRING] = 1, 1, 2, 4,
	[TYPE_REGISTERED] = 8,
};
// clang-format on

// A message says where a payload has its text.
struct message {
	uint64_t type, offset, length; // the length is in characters, or zero if a NUL ends the text
	bool is_pointer;
};

// Few schemas have a message, and only those are kept. Entries are never changed or removed.
enum { SCHEMAS = 1024 };
static struct {
	_Atomic uint64_t id;
	const char *domain;
	struct message message;
} schemas[SCHEMAS];
static _Atomic uint32_t schemas_used;

static bool is_pointer(const struct entry *e) {
	bool is_string = e->type >= TYPE_STRING && e->type <= TYPE_UTF32;
	return e->flags & IS_POINTER || e->type == TYPE_REGISTERED || (is_string && !(e->flags & PLACE_MASK) && !e->length);
}

// find_message reports false if there is none, or if its place depends on a payload's contents.
static bool find_message(const struct schema *s, struct message *message) {
	if (!(s->valid_members & HAS_ENTRIES) || !(s->valid_members & HAS_COUNT) || !s->entries)
		return false;
	uint64_t packing = s->valid_members & HAS_PACKING && s->packing ? s->packing : UINT64_MAX;
	uint64_t end = 0; // of the entry before
	bool end_is_known = true;
	for (const struct entry *e = s->entries; e < s->entries + s->count; e++) {
		uint64_t size = is_pointer(e) ? sizeof(void *) : e->type < TYPES ? type_sizes[e->type] : 0;
		uint64_t alignment = size < packing ? size : packing;
		bool placed = e->offset || (end_is_known && size);
		uint64_t offset = e->offset || !placed ? e->offset : (end + alignment - 1) / alignment * alignment;
		uint64_t array = e->flags & ARRAY_MASK;
		bool in_place = !(e->flags & PLACE_MASK & ~(IS_POINTER | ARRAY_MASK));
		if ((e->flags & ROLE_MASK) == ROLE_MESSAGE) {
			*message = (struct message){e->type, offset, array == ARRAY_TERMINATED ? 0 : e->length, is_pointer(e)};
			return placed && in_place && array <= ARRAY_TERMINATED;
		}
		end_is_known = placed && size && in_place && (is_pointer(e) || array <= ARRAY_FIXED);
		end = offset + size * (is_pointer(e) || !e->length ? 1 : e->length);
	}
	return false;
}

static const struct message *known_message(const char *domain, uint64_t id) {
	uint32_t used = schemas_used;
	for (uint32_t i = 0; id && i < used && i < SCHEMAS; i++)
		if (schemas[i].id == id && schemas[i].domain == domain)
			return &schemas[i].message;
	return NULL;
}

static uint64_t new_id(void) {
	static _Atomic uint64_t next = 1ull << 32; // lower ones are the program's to choose
	return next++;
}

static uint64_t register_schema(const char *domain, const struct schema *s) {
	if (!s)
		return 0;
	uint64_t id = s->valid_members & HAS_ID && s->id ? s->id : new_id();
	struct message message;
	if (schemas_used >= SCHEMAS || known_message(domain, id) || !find_message(s, &message))
		return id;
	uint32_t i = schemas_used++;
	if (i < SCHEMAS) {
		schemas[i].domain = domain;
		schemas[i].message = message;
		schemas[i].id = id;
	}
	return id;
}

static const char *read_message(struct message m, const struct nvtx_payload *payload, struct text_buffer *buffer) {
	if (!payload->data || m.offset >= payload->size)
		return NULL;
	const char *text = payload->data + m.offset;
	size_t bytes = payload->size - m.offset;
	if (m.is_pointer) {
		if (bytes < sizeof text)
			return NULL;
		memcpy(&text, text, sizeof text);
		bytes = SIZE_MAX;
	}
	size_t most = m.type == TYPE_UTF32 ? bytes / sizeof(wchar_t) : bytes;
	if (m.length && m.length < most)
		most = m.length;
	if (!text || m.type == TYPE_REGISTERED)
		return text;
	if (m.type == TYPE_UTF32)
		return gpuprof_nvtx_narrow((const wchar_t *)text, most, buffer);
	if (m.type != TYPE_STRING && m.type != TYPE_UTF8)
		return NULL;
	size_t size = strnlen(text, most < sizeof buffer->text ? most : sizeof buffer->text - 1);
	memcpy(buffer->text, text, size);
	buffer->text[size] = 0;
	return buffer->text;
}

const char *gpuprof_nvtx_payload_text(const char *domain, const struct nvtx_payload *payloads, size_t count,
                                      struct text_buffer *buffer) {
	for (size_t i = 0; payloads && i < count; i++) {
		const struct message *message = known_message(domain, payloads[i].schema);
		if (message)
			return read_message(*message, &payloads[i], buffer);
	}
	return NULL;
}

// CUPTI has no ids for these functions, so each counts as the one that takes a domain and attributes.

static void mark(const char *domain, const struct nvtx_payload *payloads, size_t count) {
	struct text_buffer buffer;
	const char *text = gpuprof_nvtx_payload_text(domain, payloads, count, &buffer);
	gpuprof_nvtx_mark(CUPTI_CBID_NVTX_nvtxDomainMarkEx, domain, text);
}

static int push(const char *domain, const struct nvtx_payload *payloads, size_t count) {
	struct text_buffer buffer;
	const char *text = gpuprof_nvtx_payload_text(domain, payloads, count, &buffer);
	return gpuprof_nvtx_push(CUPTI_CBID_NVTX_nvtxDomainRangePushEx, domain, text);
}

static int pop(const char *domain, const struct nvtx_payload *payloads, size_t count) {
	return gpuprof_nvtx_pop(CUPTI_CBID_NVTX_nvtxDomainRangePop, domain);
}

static uint64_t start(const char *domain, const struct nvtx_payload *payloads, size_t count) {
	struct text_buffer buffer;
	const char *text = gpuprof_nvtx_payload_text(domain, payloads, count, &buffer);
	return gpuprof_nvtx_start(CUPTI_CBID_NVTX_nvtxDomainRangeStartEx, domain, text);
}

static void end(const char *domain, uint64_t id, const struct nvtx_payload *payloads, size_t count) {
	gpuprof_nvtx_end(CUPTI_CBID_NVTX_nvtxDomainRangeEnd, id);
}

// The answer never changes: a program that asks before a push and again before the pop must make both or neither.
static uint8_t is_enabled(const char *domain) { return true; }

// The start of nvtxExtModuleInfo_t.
struct extension {
	uint16_t nvtx_version, size, id, version;
	size_t segment_count;
	struct {
		size_t id, count;
		void **slots;
	} *segments;
};

NVTX_EXPORT int InitializeInjectionNvtxExtension(const struct extension *e) {
	enum { PAYLOADS = 2, MAJOR_VERSION = 1, FIRST_WITH_THESE_SCHEMAS = 0x103 };
	if (!e || e->id != PAYLOADS || e->version >> 8 != MAJOR_VERSION || !e->segment_count || !gpuprof_nvtx_prepare())
		return 0;
	void *const functions[] = {
	    [0] = e->version >= FIRST_WITH_THESE_SCHEMAS ? register_schema : NULL,
	    [2] = mark,
	    push,
	    pop,
	    start,
	    end,
	    is_enabled,
	};
	for (size_t i = 0; i < sizeof functions / sizeof *functions && i < e->segments->count; i++)
		if (functions[i])
			e->segments->slots[i] = functions[i];
	return 1;
}
