// Hearing that the program is about to end without running its exit handlers.

#ifndef GPUPROF_CUPTI_ENDINGS_H
#define GPUPROF_CUPTI_ENDINGS_H

#include <stdbool.h>

// gpuprof_hear_endings has a function called before the code that is loaded by now calls _exit, abort, exec or the
// like, or sends its own process a signal. That function must be safe in a signal handler. The result is false
// if the program is known to have such an ending that will not be heard.
bool gpuprof_hear_endings(void (*before_ending)(void));

#endif
