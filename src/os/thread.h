/* Starts our own threads. */
#ifndef STACKTOP_OS_THREAD_H
#define STACKTOP_OS_THREAD_H

#include <pthread.h>

/* Runs `body(argument)` on a thread that takes no signals but its own faults. An errno, or 0. */
int thread_start(pthread_t *thread, const char *name, void *(*body)(void *), void *argument);

#endif
