#include "pipeline/worker.h"

#include "os/thread.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>

static bool watch(int poller, int descriptor, uint32_t events)
{
    return epoll_ctl(poller, EPOLL_CTL_ADD, descriptor, &(struct epoll_event){.events = events}) ==
           0;
}

bool worker_start(struct worker *worker, const char *name, void *(*body)(void *), void *argument,
                  int poller, struct error *error)
{
    /* The room descriptor stays readable after use, so only its edges mean anything. */
    bool watched =
        (!worker->inbox ||
         watch(poller, channel_room_descriptor(worker->inbox), EPOLLIN | EPOLLET)) &&
        (!worker->outbox || watch(poller, channel_data_descriptor(worker->outbox), EPOLLIN));
    int failure = watched ? thread_start(&worker->thread, name, body, argument) : errno;
    if (failure != 0)
        return FAIL(error, "cannot start the %s thread: %s; raise `ulimit -u` or `ulimit -v`", name,
                    strerror(failure));
    worker->running = true;
    return true;
}

void worker_join(struct worker *worker)
{
    if (worker->running) {
        if (worker->outbox)
            channel_abandon(worker->outbox);
        if (worker->inbox)
            channel_close(worker->inbox, true);
        pthread_join(worker->thread, NULL);
    }
    channel_free(worker->inbox);
    channel_free(worker->outbox);
    *worker = (struct worker){0};
}
