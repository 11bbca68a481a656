// A library that uses NVTX through NVIDIA's own headers. Each of its cases takes the
// driver's cuLaunchKernel and a kernel, and tells its launches apart by their grids.

#include <pthread.h>
#include <stddef.h>
#include <stdio.h>

#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtPayload.h>

typedef int launcher(void *kernel, int, int, int, int, int, int, int, void *stream, void *, void *);

#define CASE(name) void name(launcher *launch_kernel, void *kernel)
#define LAUNCH(grid) launch_kernel(kernel, grid, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL)
#define EVENT(...) \
	(&(nvtxEventAttributes_t){.version = NVTX_VERSION, .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE, __VA_ARGS__})
#define ASCII(text) EVENT(.messageType = NVTX_MESSAGE_TYPE_ASCII, .message.ascii = text)
#define REGISTERED(handle) EVENT(.messageType = NVTX_MESSAGE_TYPE_REGISTERED, .message.registered = handle)

CASE(wide) {
	nvtxRangePushA("plain");
	nvtxRangePushW(L"\u00e9 \u2192 \U0001f600");
	LAUNCH(1);
	nvtxRangePushEx(EVENT(.messageType = NVTX_MESSAGE_TYPE_UNICODE, .message.unicode = L"bad \xd800"));
	LAUNCH(2);
	nvtxRangePop();
	nvtxRangePop();
	nvtxMarkW(L"mark");
	LAUNCH(3);
	nvtxRangePop();
}

CASE(registered) {
	nvtxDomainHandle_t domain = nvtxDomainCreateW(L"library");
	char text[] = "narrow";
	nvtxStringHandle_t narrow = nvtxDomainRegisterStringA(domain, text);
	text[0] = 0;
	nvtxDomainRangePushEx(domain, REGISTERED(narrow));
	nvtxRangePushEx(REGISTERED(nvtxDomainRegisterStringW(NULL, L"wide")));
	LAUNCH(1);
	nvtxRangePop();
	nvtxDomainRangePop(nvtxDomainCreateA("library"));
	LAUNCH(2);
}

CASE(crossed) {
	nvtxDomainHandle_t a = nvtxDomainCreateA("a"), b = nvtxDomainCreateA("b");
	nvtxDomainRangePushEx(a, ASCII("first"));
	nvtxDomainRangePushEx(b, ASCII("second"));
	nvtxRangePushA("third");
	nvtxDomainRangePop(a);
	nvtxDomainRangePop(a); // there is none
	LAUNCH(1);
	nvtxDomainRangePop(b);
	LAUNCH(2);
	nvtxRangePop();
}

static void *end_range(void *id) {
	nvtxRangeEnd(*(nvtxRangeId_t *)id);
	return NULL;
}

CASE(started) {
	nvtxDomainHandle_t domain = nvtxDomainCreateA("library");
	nvtxRangeId_t across = nvtxRangeStartA("across threads"), here = nvtxDomainRangeStartEx(domain, ASCII("here"));
	LAUNCH(1);
	pthread_t thread;
	pthread_create(&thread, NULL, end_range, &across);
	pthread_join(thread, NULL);
	nvtxDomainRangeEnd(domain, here);
}

static uint64_t schema(nvtxDomainHandle_t domain, uint64_t id, nvtxPayloadSchemaEntry_t *entries, size_t count) {
	uint64_t members = NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_TYPE | NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES |
	                   NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES | (id ? NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_SCHEMA_ID : 0);
	nvtxPayloadSchemaAttr_t attributes = {
	    .fieldMask = members,
	    .type = NVTX_PAYLOAD_SCHEMA_TYPE_STATIC,
	    .entries = entries,
	    .numEntries = count,
	    .schemaId = id,
	};
	return nvtxPayloadSchemaRegister(domain, &attributes);
}

// This is how NCCL ends its set-up ranges.
CASE(popped_with_payload) {
	nvtxDomainHandle_t domain = nvtxDomainCreateA("NCCL");
	uint64_t id = NVTX_PAYLOAD_SCHEMA_ID_STATIC_START + 11, ranks = 1;
	nvtxDomainRangePushEx(domain, REGISTERED(nvtxDomainRegisterStringA(domain, "ncclCommInitRankConfig")));
	LAUNCH(1);
	schema(domain, id, &(nvtxPayloadSchemaEntry_t){.type = NVTX_PAYLOAD_ENTRY_TYPE_UINT64}, 1);
	nvtxRangePopPayload(domain, &(nvtxPayloadData_t){id, sizeof ranks, &ranks}, 1);
	LAUNCH(2);
}

CASE(named_by_payload) {
	nvtxDomainHandle_t domain = nvtxDomainCreateA("library");
	const uint64_t message = NVTX_PAYLOAD_ENTRY_FLAG_EVENT_MESSAGE;
	struct {
		uint8_t rank;
		const char *name;
	} pointed = {1, "pointed to"};
	nvtxPayloadSchemaEntry_t pointed_entries[] = {
	    {.type = NVTX_PAYLOAD_ENTRY_TYPE_UINT8},
	    {.flags = message | NVTX_PAYLOAD_ENTRY_FLAG_POINTER, .type = NVTX_PAYLOAD_ENTRY_TYPE_CSTRING},
	};
	struct inside {
		int rank;
		char name[6], after[4];
	} inside = {1, {'i', 'n', 's', 'i', 'd', 'e'}, "xxx"};
	nvtxPayloadSchemaEntry_t inside_entry = {
	    .flags = message,
	    .type = NVTX_PAYLOAD_ENTRY_TYPE_CSTRING,
	    .arrayOrUnionDetail = 6,
	    .offset = offsetof(struct inside, name),
	};
	nvtxPayloadData_t first = {schema(domain, 0, pointed_entries, 2), sizeof pointed, &pointed};
	nvtxPayloadData_t second = {schema(domain, 0, &inside_entry, 1), sizeof inside, &inside};
	if (!nvtxDomainIsEnabled(domain))
		return;
	nvtxRangePushPayload(domain, &first, 1);
	nvtxRangeId_t id = nvtxRangeStartPayload(domain, &second, 1);
	nvtxMarkPayload(domain, &second, 1);
	LAUNCH(1);
	nvtxRangeEndPayload(domain, id, NULL, 0);
	nvtxDomainRangePop(domain);
	LAUNCH(2);
}

// push_and_pop is what a framework does around each operation.
void push_and_pop(long times) {
	nvtxDomainHandle_t domain = nvtxDomainCreateA("framework");
	for (long i = 0; i < times; i++) {
		nvtxDomainRangePushEx(domain, ASCII("Thunk:#hlo_op=loop_add_fusion.12#"));
		nvtxDomainRangePop(domain);
	}
}

// register_many registers distinct strings of 4 KiB, and returns the last handle.
nvtxStringHandle_t register_many(long count) {
	nvtxStringHandle_t handle = NULL;
	for (char text[4096]; count--; handle = nvtxDomainRegisterStringA(NULL, text))
		snprintf(text, sizeof text, "%4000ld", count);
	return handle;
}
