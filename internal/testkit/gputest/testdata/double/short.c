// CUPTI 13.2's user-defined records: the chosen fields, in order and naturally aligned.

#include "double.h"

#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

enum { FIELDS = 46 };

// By kind and field id: its offset and size in the whole record, and its size in a
// short one if that is larger.
static const struct place {
	uint8_t offset, size, wide;
} places[KINDS][FIELDS] = {
#define KERNEL                                                                                       \
	{{0, 4},  [4] = {6, 2},      [7] = {16, 8},   {24, 8},         [10] = {40, 4}, {44, 4}, {48, 4}, \
	 {52, 4}, {56, 4},           {60, 4},         {64, 4},         {68, 4},        {72, 4}, {76, 4}, \
	 {80, 4}, [22] = {92, 4, 8}, [24] = {104, 8}, [31] = {144, 8}, [33] = {156, 4}}
    [KIND_KERNEL] = KERNEL,
    [KIND_SERIAL_KERNEL] = KERNEL,
    [KIND_MEMCPY] = {{0, 4},
                     {4, 1},
                     {5, 1},
                     {6, 1},
                     {7, 1},
                     {8, 8},
                     {16, 8},
                     {24, 8},
                     {32, 4},
                     {36, 4},
                     {40, 4},
                     {44, 4, 8},
                     {64, 8},
                     {72, 4}},
    [KIND_MEMCPY2] = {{0, 4},
                      [5] = {8, 8},
                      {16, 8},
                      {24, 8},
                      {32, 4},
                      {36, 4},
                      {40, 4},
                      {44, 4},
                      {48, 4},
                      {52, 4},
                      {56, 4},
                      {60, 4, 8},
                      {72, 8},
                      {80, 4}},
    [KIND_MEMSET] =
        {{0, 4}, {4, 4}, {8, 8}, {16, 8}, {24, 8}, {32, 4}, {36, 4}, {40, 4}, {44, 4, 8}, [11] = {64, 8}, {72, 4}},
    [KIND_OVERHEAD] = {{0, 4}, {4, 4}, {12, 4}, {16, 4, 8}, {24, 8}, {32, 8}, {40, 4, 8}, {48, 8}},
    [KIND_SYNCHRONIZATION] = {{0, 4}, {4, 4}, {8, 8}, {16, 8}, {24, 4, 8}, {28, 4}, {32, 4}},
    [KIND_MEMORY2] =
        {{0, 4}, {4, 4}, {8, 4}, {12, 4, 8}, {16, 8}, {24, 8}, {32, 8}, {48, 4}, {52, 4}, {56, 4}, {60, 4}, {72, 4}},
    [KIND_GRAPH_TRACE] = {{0, 4}, {4, 4, 8}, {8, 8}, {16, 8}, {24, 4}, {28, 4}, {32, 4}, {36, 4}},
};

static struct entry {
	size_t struct_size;
	int id;
	size_t offset, size, alignment;
} entries[KINDS][FIELDS];

static struct layout {
	size_t struct_size;
	struct entry *entries;
	size_t count, size;
} layouts[KINDS], *known[KINDS];

static struct {
	size_t struct_size;
	uint64_t thread;
	struct layout **layouts;
	size_t count;
} info = {sizeof info, 0, known, KINDS};

bool choose_fields(uint32_t kind, const struct activity_config *config) {
	if (kind >= KINDS || !config || !config->count || config->ids[0] != 0)
		return false;
	if (known[kind])
		return true;
	size_t offset = 0;
	for (size_t i = 0; i < config->count; i++) {
		struct place place = places[kind][config->ids[i]];
		size_t size = place.wide ?: place.size;
		if (!size)
			return false;
		offset = (offset + size - 1) / size * size;
		entries[kind][i] = (struct entry){sizeof(struct entry), config->ids[i], offset, size, size};
		offset += size;
	}
	layouts[kind] = (struct layout){sizeof(struct layout), entries[kind], config->count, (offset + 7) & ~7};
	known[kind] = &layouts[kind];
	return true;
}

uint32_t short_size(uint32_t kind) { return layouts[kind].size; }

const void *short_layouts(void) { return &info; }

void shorten(uint32_t kind, struct record *record) {
	struct record whole = *record;
	memset(record->bytes, 0, sizeof record->bytes);
	for (struct entry *e = entries[kind]; e < entries[kind] + layouts[kind].count; e++) {
		struct place place = places[kind][e->id];
		memcpy(record->bytes + e->offset, whole.bytes + place.offset, place.size);
		if (whole.end_at && place.offset == whole.start_at)
			record->start_at = e->offset;
		if (whole.end_at && place.offset == whole.end_at)
			record->end_at = e->offset;
	}
}

// double_hide_layouts gives buffers back without saying where their fields are.
void double_hide_layouts(void) { info.layouts = NULL; }
