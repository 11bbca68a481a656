// Queues. Ringing a doorbell is only a write to memory, so each queue's thread polls its ring.

#include "kfd.h"

#include <signal.h>

enum { QUEUES = 512 };

static struct queue *_Atomic queues[QUEUES];

// pause_queue sleeps for a tenth of the time for which the queue has had nothing to do, within bounds.
// It reports false if the queue is being destroyed.
bool pause_queue(struct queue *q) {
	enum { LEAST_NS = 10000, MOST_NS = 2000000 };
	uint64_t ns = (now() - q->idle_since) / 10;
	nanosleep(&(struct timespec){0, ns < LEAST_NS ? LEAST_NS : ns > MOST_NS ? MOST_NS : ns}, NULL);
	return !q->closing;
}

static void *serve(void *queue) {
	struct queue *q = queue;
	while (!q->closing) {
		q->idle_since = now();
		while (!q->step(q) && pause_queue(q)) {
		}
	}
	return NULL;
}

// The thread takes none of the program's signals, as a GPU does not.
static int start(struct queue *q) {
	sigset_t all, before;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	int error = pthread_create(&q->thread, NULL, serve, q);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return error;
}

int create_queue(struct new_queue *a) {
	if (a->type == PM4_QUEUE)
		return EINVAL;
	struct queue *q = malloc(sizeof *q);
	if (!q)
		return ENOMEM;
	*q = (struct queue){
	    .ring = on_host(a->ring),
	    .ring_size = a->ring_size,
	    .read = on_host(a->read_pointer),
	    .write = on_host(a->write_pointer),
	    .step = a->type == AQL_QUEUE ? step_aql : step_sdma,
	};
	uint32_t id = 0;
	while (id < QUEUES && !atomic_compare_exchange_strong(&queues[id], &(struct queue *){NULL}, q))
		id++;
	if (id == QUEUES || start(q))
		die("cannot serve another queue", id);
	a->id = id;
	a->doorbell_offset = id * sizeof(uint64_t);
	return 0;
}

int destroy_queue(uint32_t id) {
	struct queue *q = id < QUEUES ? atomic_exchange(&queues[id], NULL) : NULL;
	if (!q)
		return EINVAL;
	q->closing = true;
	pthread_join(q->thread, NULL);
	free(q);
	return 0;
}
