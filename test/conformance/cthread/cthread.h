#ifndef GPUPROF_CTHREAD_H
#define GPUPROF_CTHREAD_H

#include <stdint.h>

enum { CTHREAD_ARGUMENTS = 11 };

struct cthread;

// cthread_start returns NULL if it cannot make the thread.
struct cthread *cthread_start(const char *name);
uint32_t cthread_id(struct cthread *t);
uintptr_t cthread_call(struct cthread *t, uintptr_t function, const uintptr_t *arguments);
void cthread_stop(struct cthread *t);

#endif
