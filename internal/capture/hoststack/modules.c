//go:build ignore

#define _GNU_SOURCE
#include <dlfcn.h>
#include <inttypes.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "modules.h"

static size_t padded(size_t size, size_t alignment) { return (size + alignment - 1) & ~(alignment - 1); }

static void find_build_id(struct module *m, const ElfW(Phdr) * notes) {
	uintptr_t at = m->bias + notes->p_vaddr, end = at + notes->p_memsz;
	size_t alignment = notes->p_align == 8 ? 8 : 4;
	if (end > module_end_of(m, at) || at % 4)
		return;
	while (at + sizeof(ElfW(Nhdr)) <= end) {
		const ElfW(Nhdr) *note = (const void *)at;
		uintptr_t data = at + padded(sizeof *note + note->n_namesz, alignment);
		if (data + note->n_descsz > end)
			return;
		bool is_gnu = note->n_namesz == 4 && !memcmp(note + 1, "GNU", 4);
		if (is_gnu && note->n_type == NT_GNU_BUILD_ID && note->n_descsz <= MAX_BUILD_ID) {
			m->build_id = (const char *)data;
			m->build_id_size = note->n_descsz;
		}
		at = data + padded(note->n_descsz, alignment);
	}
}

struct search {
	uintptr_t address;
	struct module *module;
};

static int match_address(struct dl_phdr_info *info, size_t size, void *argument) {
	struct search *search = argument;
	struct module m = {.bias = info->dlpi_addr, .name = info->dlpi_name ?: ""};
	const ElfW(Phdr) *first = info->dlpi_phdr, *end = first + info->dlpi_phnum;
	int segments = 0;
	for (const ElfW(Phdr) *h = first; h < end; h++) {
		uintptr_t start = m.bias + h->p_vaddr;
		if (h->p_type == PT_LOAD && h->p_flags & PF_R && segments < MAX_SEGMENTS)
			m.segments[segments++] = (struct segment){start, start + h->p_filesz};
		if (h->p_type == PT_GNU_EH_FRAME)
			m.unwind_index = start;
	}
	if (!module_end_of(&m, search->address))
		return 0;
	for (const ElfW(Phdr) *h = first; h < end; h++)
		if (h->p_type == PT_NOTE)
			find_build_id(&m, h);
	*search->module = m;
	return 1;
}

bool gpuprof_module_find(uintptr_t address, struct module *m) {
	return dl_iterate_phdr(match_address, &(struct search){address, m});
}

struct name_search {
	const char *text;
	char *path;
};

static int match_name(struct dl_phdr_info *info, size_t size, void *argument) {
	struct name_search *search = argument;
	const char *path = info->dlpi_name ?: "";
	if (!strstr(strrchr(path, '/') ?: path, search->text))
		return 0;
	snprintf(search->path, PATH_MAX, "%s", path);
	return 1;
}

bool gpuprof_module_named(const char *text, char path[PATH_MAX]) {
	return dl_iterate_phdr(match_name, &(struct name_search){text, path});
}

struct segment gpuprof_module_loader_data(void) {
	void *data = dlsym(RTLD_DEFAULT, "_rtld_global");
	Dl_info info;
	const ElfW(Sym) *symbol = NULL;
	if (!data || !dladdr1(data, &info, (void **)&symbol, RTLD_DL_SYMENT) || !symbol) {
		dlerror(); // the program must not find our failure there
		return (struct segment){0};
	}
	return (struct segment){(uintptr_t)data, (uintptr_t)data + symbol->st_size};
}

// In glibc, the count of loads follows the mutexes of the loader, one of which the calling thread now holds.
UNSANITIZED static const uint64_t *find_counter(struct segment data, uint64_t loads) {
	enum { REACH = 3 * sizeof(pthread_mutex_t) };
	int self = syscall(SYS_gettid);
	for (uintptr_t at = data.start; at + sizeof(pthread_mutex_t) <= data.end; at += 8) {
		if (AT(int, at, offsetof(pthread_mutex_t, __data.__owner)) != self)
			continue;
		for (uintptr_t word = at + sizeof(pthread_mutex_t); word + 8 <= data.end && word <= at + REACH; word += 8)
			if (AT(uint64_t, word, 0) == loads)
				return (const uint64_t *)word;
	}
	return NULL;
}

struct count_search {
	struct segment loader_data;
	struct module_counts counts;
};

static int take_counts(struct dl_phdr_info *info, size_t size, void *argument) {
	struct count_search *search = argument;
	search->counts =
	    (struct module_counts){info->dlpi_adds, info->dlpi_subs, find_counter(search->loader_data, info->dlpi_adds)};
	return 1;
}

struct module_counts gpuprof_module_count(struct segment loader_data) {
	struct count_search search = {.loader_data = loader_data};
	dl_iterate_phdr(take_counts, &search);
	return search.counts;
}

// find_mapping returns the inode of the file that is mapped at an address, or zero, and writes its path.
static uint64_t find_mapping(uintptr_t address, char path[PATH_MAX]) {
	FILE *maps = fopen("/proc/self/maps", "re");
	if (!maps)
		return 0;
	char *line = NULL;
	size_t room = 0;
	uint64_t found = 0;
	while (!found && getline(&line, &room, maps) > 0) {
		uint64_t start, end, inode;
		int name = 0;
		if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %*s %*s %*s %" SCNu64 " %n", &start, &end, &inode, &name) < 3 ||
		    address < start || address >= end || !inode)
			continue;
		found = inode;
		snprintf(path, PATH_MAX, "%.*s", (int)strcspn(line + name, "\n"), line + name);
	}
	free(line);
	fclose(maps);
	return found;
}

void gpuprof_module_describe(const struct module *m, struct module_record *record, char path[PATH_MAX]) {
	*record = (struct module_record){.build_id_size = m->build_id_size};
	snprintf(path, PATH_MAX, "%s", m->name);
	// The program has no name here, and a library's may be relative to a folder that the program has left.
	record->inode = find_mapping(m->segments[0].start, path);
	struct stat file;
	if (!record->inode || stat(path, &file) || file.st_ino != record->inode)
		return;
	record->size = file.st_size;
	record->modified_ns = file.st_mtim.tv_sec * 1000000000ull + file.st_mtim.tv_nsec;
}
