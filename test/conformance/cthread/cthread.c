//go:build (cupti || rocm) && linux && cgo

#define _GNU_SOURCE
#include "cthread.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef uintptr_t word;
typedef word any_function(word, word, word, word, word, word, word, word, word, word, word);

struct cthread {
	pthread_t thread;
	uint32_t id;
	sem_t asked, answered;
	any_function *function; // NULL ends the thread
	word arguments[CTHREAD_ARGUMENTS], result;
};

static void await(sem_t *semaphore) {
	while (sem_wait(semaphore)) { // a signal came
	}
}

static void *serve(void *argument) {
	struct cthread *t = argument;
	t->id = syscall(SYS_gettid);
	for (;;) {
		sem_post(&t->answered);
		await(&t->asked);
		if (!t->function)
			return NULL;
		const word *a = t->arguments;
		t->result = t->function(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10]);
	}
}

struct cthread *cthread_start(const char *name) {
	struct cthread *t = calloc(1, sizeof *t);
	if (!t)
		return NULL;
	sem_init(&t->asked, 0, 0);
	sem_init(&t->answered, 0, 0);
	if (pthread_create(&t->thread, NULL, serve, t)) {
		free(t);
		return NULL;
	}
	pthread_setname_np(t->thread, name);
	await(&t->answered);
	return t;
}

uint32_t cthread_id(struct cthread *t) { return t->id; }

uintptr_t cthread_call(struct cthread *t, uintptr_t function, const uintptr_t *arguments) {
	t->function = (any_function *)function;
	memcpy(t->arguments, arguments, sizeof t->arguments);
	sem_post(&t->asked);
	await(&t->answered);
	return t->result;
}

void cthread_stop(struct cthread *t) {
	t->function = NULL;
	sem_post(&t->asked);
	pthread_join(t->thread, NULL);
	free(t);
}
