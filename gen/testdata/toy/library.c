// The toy SDK's library. It leaves out toy_open, which the header declares.
#include <toy_api.h>

toy_status_t toy_add(int32_t a, toy_agent_t agent, toy_sign_t type, int64_t *sum) {
	*sum = a + type * (int64_t)agent.handle;
	return TOY_OK;
}

toy_status_t toy_flush(toy_queue_t queue, uint32_t flags) {
	return (uintptr_t)queue == flags ? TOY_ERROR_BUSY : TOY_OK;
}
