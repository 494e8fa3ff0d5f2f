/* A thread of the pipeline, with the channels that tie it to the profile's thread. */
#ifndef STACKTOP_PIPELINE_WORKER_H
#define STACKTOP_PIPELINE_WORKER_H

#include "stream/channel.h"

#include <pthread.h>

/* Starts zeroed. */
struct worker {
    struct channel *inbox;  /* to the worker, or NULL */
    struct channel *outbox; /* from the worker, or NULL */
    pthread_t thread;
    bool running; /* started and not yet joined */
};

/*
 * Runs `body(argument)` on a thread that takes no signals but its own faults, and has the epoll
 * descriptor `poller` wake for either channel.
 */
bool worker_start(struct worker *worker, const char *name, void *(*body)(void *), void *argument,
                  int poller, struct error *error);

/*
 * Ends the inbox, abandons the outbox, waits for the thread and releases the channels. Does nothing
 * the second time.
 */
void worker_join(struct worker *worker);

#endif
