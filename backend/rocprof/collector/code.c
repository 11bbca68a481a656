//go:build rocm && linux && cgo

// The kernels and code objects that are loaded. The SDK tells of each once,
// usually long before the recording that needs it.

#define _GNU_SOURCE
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "state.h"

#define SYMBOL(type, member) FIELD(type, payload, callback_tracing_code_object_kernel_symbol_register_data_t_##member)
#define OBJECT(type, member) FIELD(type, payload, callback_tracing_code_object_load_data_t_##member)

// The SDK numbers kernels from one. Pages let a launch read without a lock.
enum { PAGE = 1024, PAGES = 16384, CODE_MAX = 256 << 20, PIECE = 64 << 10, STALL_NS = 1000000000 };

struct symbol {
	char *_Atomic name;
	_Atomic uint32_t registers;
	_Atomic uint32_t sent; // the epoch that has it, plus one
};
static struct symbol *_Atomic pages[PAGES];

struct code {
	struct code *next;
	struct roc_blob blob;
	char *uri;
	void *data;
	uint32_t sent;
	uint32_t unloaded; // for how many flushes of PC samples, plus one; 0 while it is loaded
};

// The lock also keeps the pieces of one blob together.
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static struct code *loaded;
static uint64_t code_bytes;

// A forked child lacks the thread that may have held the lock.
void gpuprof_rocprof_reset_code_lock(void) { lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP; }

// add_page returns another thread's page if that thread added one first.
static struct symbol *add_page(struct symbol *_Atomic *slot) {
	struct symbol *page = calloc(PAGE, sizeof *page), *other = NULL;
	bool added = page && atomic_compare_exchange_strong(slot, &other, page);
	if (added)
		return page;
	free(page);
	return other;
}

static struct symbol *find(uint64_t kernel, bool make) {
	if (kernel / PAGE >= PAGES)
		return NULL;
	struct symbol *page = pages[kernel / PAGE];
	if (!page && make)
		page = add_page(&pages[kernel / PAGE]);
	return page ? &page[kernel % PAGE] : NULL;
}

// gpuprof_rocprof_name_kernel returns a kernel's name, and writes it once in each recording.
// The name is valid while the kernel is loaded.
const char *gpuprof_rocprof_name_kernel(uint16_t epoch, uint64_t kernel) {
	struct symbol *s = find(kernel, false);
	const char *name = s ? s->name : NULL;
	if (!name || s->sent == epoch + 1u)
		return name;
	struct roc_symbol head = {kernel, s->registers};
	if (PUT(epoch, ROC_RECORD_SYMBOL, SPARE_CALL / 2, {&head, sizeof head}, text_part(name)))
		s->sent = epoch + 1u;
	return name;
}

static void discard(struct code **link) {
	struct code *code = *link;
	*link = code->next;
	code_bytes -= code->blob.size;
	free(code->uri);
	free(code->data);
	free(code);
}

// gpuprof_rocprof_release_code follows a flush of PC samples, and frees the unloaded
// code that can have no more. One flush may miss a sample, as a buffer has two halves.
void gpuprof_rocprof_release_code(bool all) {
	enum { FLUSHES = 3 };
	pthread_mutex_lock(&lock);
	uint16_t epoch = epoch_of(c->state);
	for (struct code **link = &loaded; *link;) {
		struct code *code = *link;
		if (code->unloaded && !all)
			code->unloaded++;
		if (!code->unloaded || (!all && code->unloaded <= FLUSHES)) {
			link = &code->next;
			continue;
		}
		if (code->sent == epoch + 1u)
			PUT(epoch, ROC_RECORD_UNLOADED, SPARE_CALL, {&code->blob.id, sizeof code->blob.id});
		discard(link);
	}
	pthread_mutex_unlock(&lock);
}

static struct code *keep(const void *payload) {
	struct code *code = calloc(1, sizeof *code);
	if (!code)
		return NULL;
	code->uri = strndup(OBJECT(char *, uri) ?: "", TEXT_MAX);
	code->blob = (struct roc_blob){.is_code = 1,
	                               .id = OBJECT(uint64_t, code_object_id),
	                               .agent = OBJECT(uint64_t, rocp_agent_handle),
	                               .base = OBJECT(uint64_t, load_base),
	                               .extent = OBJECT(uint64_t, load_size),
	                               .delta = OBJECT(uint64_t, load_delta)};
	uint64_t size = OBJECT(uint32_t, storage_type) == ROCPROFILER_CODE_OBJECT_STORAGE_TYPE_MEMORY
	                    ? OBJECT(uint64_t, memory_size)
	                    : 0;
	pthread_mutex_lock(&lock);
	if (size <= CODE_MAX && size > CODE_MAX - code_bytes)
		gpuprof_rocprof_release_code(true);
	if (size && size <= CODE_MAX - code_bytes)
		code->data = malloc(size);
	if (code->data) {
		memcpy(code->data, OBJECT(void *, memory_base), size);
		code->blob.size = size;
		code_bytes += size;
	}
	code->next = loaded;
	loaded = code;
	pthread_mutex_unlock(&lock);
	return code;
}

static void forget(struct code *code) {
	pthread_mutex_lock(&lock);
	// A traced dispatch that has yet to report may have run this code, so the code is written now.
	uint32_t state = c->state;
	if (phase_of(state) != IDLE && pending(epoch_of(state))[PENDING_TRACES])
		gpuprof_rocprof_put_code(epoch_of(state));
	for (struct code **link = &loaded; *link; link = &(*link)->next) {
		if (*link == code) {
			if (c->sampling_pcs)
				code->unloaded = 1;
			else
				discard(link);
			break;
		}
	}
	pthread_mutex_unlock(&lock);
}

// gpuprof_rocprof_on_code returns the callback's name or URI.
const char *gpuprof_rocprof_on_code(uint32_t operation, uint32_t phase, const void *payload, uint64_t *user) {
	bool load = phase == ROCPROFILER_CALLBACK_PHASE_LOAD;
	if (operation == ROCPROFILER_CODE_OBJECT_LOAD) {
		if (c->keep_code && load)
			*user = (uintptr_t)keep(payload);
		else if (c->keep_code)
			forget((struct code *)*user);
		return OBJECT(char *, uri);
	}
	if (operation != ROCPROFILER_CODE_OBJECT_DEVICE_KERNEL_SYMBOL_REGISTER)
		return NULL;
	const char *name = SYMBOL(char *, kernel_name);
	struct symbol *s = find(SYMBOL(uint64_t, kernel_id), load);
	if (s) {
		s->registers = SYMBOL(uint32_t, arch_vgpr_count) + SYMBOL(uint32_t, accum_vgpr_count);
		free(atomic_exchange(&s->name, load && name ? strndup(name, TEXT_MAX) : NULL));
	}
	return name;
}

// A blob can be larger than the ring, so this waits for the reader to make room, but not for ever.
static bool put_or_wait(uint16_t epoch, enum roc_record_type type, struct part head, struct part rest) {
	uint64_t deadline = c->spool.now() + STALL_NS;
	while (!PUT(epoch, type, SPARE_BULK, head, rest)) {
		if (c->spool.now() > deadline || phase_of(c->state) == IDLE)
			return false;
		usleep(200);
	}
	return true;
}

// If some pieces of a blob do not fit, the decoder counts it as lost.
void gpuprof_rocprof_put_blob(uint16_t epoch, const struct roc_blob *blob, const char *uri, const void *data) {
	pthread_mutex_lock(&lock);
	bool whole = put_or_wait(epoch, ROC_RECORD_BLOB, (struct part){blob, sizeof *blob}, text_part(uri));
	if (!whole)
		lose(epoch, ROC_LOSS_TRACES);
	for (uint64_t at = 0; whole && at < blob->size; at += PIECE) {
		struct part piece = {(const char *)data + at, blob->size - at < PIECE ? blob->size - at : PIECE};
		whole = put_or_wait(epoch, ROC_RECORD_PIECE, piece, (struct part){0});
	}
	pthread_mutex_unlock(&lock);
}

static void put_once(uint16_t epoch, struct code *code) {
	if (code->sent != epoch + 1u)
		gpuprof_rocprof_put_blob(epoch, &code->blob, code->uri, code->data);
	code->sent = epoch + 1u;
}

void gpuprof_rocprof_put_code(uint16_t epoch) {
	pthread_mutex_lock(&lock);
	for (struct code *code = loaded; code; code = code->next)
		put_once(epoch, code);
	pthread_mutex_unlock(&lock);
}

void gpuprof_rocprof_put_one_code(uint16_t epoch, uint64_t id) {
	pthread_mutex_lock(&lock);
	struct code *code = loaded;
	while (code && code->blob.id != id)
		code = code->next;
	if (code)
		put_once(epoch, code);
	pthread_mutex_unlock(&lock);
}
