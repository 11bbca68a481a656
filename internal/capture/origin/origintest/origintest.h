#include <stdbool.h>
#include <stdint.h>

typedef uint32_t origin_function(void *buffer, bool stack);

uint32_t take(origin_function *origin, void *buffer, bool stack);
uint32_t take_no_call(origin_function *origin, void *buffer);
uint32_t take_on_thread(origin_function *origin, void *buffer);
void call_back(uintptr_t handle, bool new_thread);
