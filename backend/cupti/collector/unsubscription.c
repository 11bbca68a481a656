//go:build cupti && linux && cgo

// Ending the subscription to CUPTI's callbacks.
//
// CUPTI goes through its list of subscribers with no lock, and cuptiUnsubscribe frees our entry at once. A thread
// that is in a callback then, or about to make one, follows a pointer in freed memory. Nothing tells when all
// threads have left that list, as any may be preempted in it.
//
// So what CUPTI frees in that call is kept until many later subscriptions have ended. A late thread then finds
// the entry as it was, with no callback enabled, and goes on to the rest of the list.

#define _GNU_SOURCE
#include <pthread.h>

#include "callbacks.h"
#include "calls.h"
#include "imports.h"

// The known releases free up to 6 blocks, of 12 KiB together.
enum { KEPT_SUBSCRIPTIONS = 32, MOST_BLOCKS = 32 };

static struct ended_subscription {
	const void *subscriber;
	int count;
	void *blocks[MOST_BLOCKS];
} kept[KEPT_SUBSCRIPTIONS], *latest = kept;

static _Atomic pthread_t unsubscribing_thread;

static void free_later(void *block);
static struct brief_diversion freeing = {"free", free_later, NULL};

// CUPTI's free need not be ours, if either library was loaded with RTLD_DEEPBIND.
static void free_now(void *block) {
	void (*free_of_cupti)(void *) = freeing.theirs;
	free_of_cupti(block);
}

static void free_later(void *block) {
	if (pthread_equal(pthread_self(), unsubscribing_thread) && latest->count < MOST_BLOCKS)
		latest->blocks[latest->count++] = block;
	else
		free_now(block);
}

// The user's listener may block for any time. If a thread is still in it, the blocks are never freed.
static void free_blocks(const struct ended_subscription *ended) {
	if (gpuprof_cupti_is_listening(ended->subscriber))
		return;
	for (int i = 0; i < ended->count; i++)
		free_now(ended->blocks[i]);
}

static uint32_t unsubscribe(void) {
	gpuprof_begin_diversion(c->cuptiUnsubscribe, &freeing);
	latest = &kept[(latest - kept + 1) % KEPT_SUBSCRIPTIONS];
	free_blocks(latest);
	*latest = (struct ended_subscription){.subscriber = c->subscriber};
	unsubscribing_thread = pthread_self();
	uint32_t result = c->cuptiUnsubscribe(c->subscriber);
	gpuprof_end_diversion(c->cuptiUnsubscribe, &freeing);
	unsubscribing_thread = 0;
	return result;
}

void gpuprof_cupti_unsubscribe(void) {
	c->cuptiEnableAllDomains(0, c->subscriber);
	uint32_t result = unsubscribe();
	// These two say that the subscription has ended already. After any other, subscribing anew would be refused.
	if (result == CUPTI_SUCCESS || result == CUPTI_ERROR_INVALID_PARAMETER || result == CUPTI_ERROR_NOT_INITIALIZED)
		c->subscriber = NULL;
	else
		gpuprof_cupti_notice(NOTICE_OTHER, "cuptiUnsubscribe", result,
		                     "no other profiler can start in this process before another recording has ended");
}
