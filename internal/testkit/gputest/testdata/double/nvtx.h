// The ABI between NVTX 3, which is compiled into a program, and a tool.

enum { EXPORT_CALLBACKS = 1 };
enum { MODULE_CORE = 1, MODULE_CORE2 = 5, MODULE_SLOTS = 16 };
enum { MARK_A = 2, RANGE_PUSH_EX = 8, RANGE_PUSH_A = 9, RANGE_POP = 11 }; // of MODULE_CORE
enum {
	DOMAIN_RANGE_PUSH_EX = 4,
	DOMAIN_RANGE_POP = 5,
	DOMAIN_REGISTER_STRING_A = 10,
	DOMAIN_CREATE_A = 12
}; // of MODULE_CORE2

typedef void (*nvtx_function)(void);
typedef const void *export_getter(uint32_t id);

// A module's table holds the address of each of its slots, which the tool fills in.
struct nvtx_callbacks {
	size_t size;
	int (*get_module_function_table)(int module, nvtx_function ***table, unsigned *size);
};

struct attributes {
	uint16_t version, size;
	uint32_t other[7], message_type;
	const char *message;
};
