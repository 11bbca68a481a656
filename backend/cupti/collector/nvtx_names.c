//go:build cupti && linux && cgo

// The names that a program gives NVTX: wide ones, and those that it registers.

#define _GNU_SOURCE
#include <stdlib.h>

#include "nvtx.h"

// The C library converts by the program's locale, which by default has only ASCII.
const char *gpuprof_nvtx_narrow(const wchar_t *text, size_t most, struct text_buffer *buffer) {
	if (!text)
		return NULL;
	static const uint8_t first_byte[] = {0, 0xc0, 0xe0, 0xf0};
	char *to = buffer->text;
	const char *last = buffer->text + sizeof buffer->text - sizeof first_byte - 1;
	for (size_t i = 0; i < most && text[i] && to <= last; i++) {
		uint32_t code = text[i];
		if (code > 0x10ffff || (code >= 0xd800 && code < 0xe000))
			code = 0xfffd;
		int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
		*to++ = first_byte[more] | code >> 6 * more;
		for (int left = more - 1; left >= 0; left--)
			*to++ = 0x80 | (code >> 6 * left & 0x3f);
	}
	*to = 0;
	return buffer->text;
}

// NVTX never gives a handle back, so each text is kept once, and all of them in bounded memory.
enum { BUCKETS = 1 << 14, MOST_BYTES = 64 << 20 };
static const char not_kept[] = "(too many registered NVTX strings)";

static struct name {
	struct name *next;
	char text[];
} *_Atomic names[BUCKETS];
static _Atomic size_t bytes;

static const char *find(const struct name *n, const char *text, size_t size) {
	for (; n; n = n->next)
		if (!strncmp(n->text, text, size) && !n->text[size])
			return n->text;
	return NULL;
}

const char *gpuprof_nvtx_intern(const char *text) {
	if (!text)
		return NULL;
	size_t size = strnlen(text, MARKER_NAME_MAX);
	struct name *_Atomic *bucket = &names[gpuprof_cupti_hash(text, size) % BUCKETS];
	struct name *first = *bucket;
	const char *known = find(first, text, size);
	if (known)
		return known;

	size_t room = sizeof(struct name) + size + 1;
	struct name *new = bytes + room <= MOST_BYTES ? calloc(1, room) : NULL;
	if (!new)
		return not_kept;
	memcpy(new->text, text, size);
	// Two libraries that create one domain at once must get one handle.
	new->next = first;
	while (!atomic_compare_exchange_weak(bucket, &new->next, new)) {
		known = find(new->next, text, size);
		if (known) {
			free(new);
			return known;
		}
	}
	bytes += room;
	return new->text;
}
