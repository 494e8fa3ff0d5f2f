/*
 * Sleeps, waits for a lock, reads a pipe and computes, in turns, and prints "NAME NANOSECONDS" for
 * the wall time of each, and for the life of each thread.
 *
 *     waiter ROUNDS MICROSECONDS_PER_STEP
 *
 * The four take 1, 2, 3 and 2 steps. A second thread holds the lock and writes to the pipe.
 */
#include "spin.h"

#include <inttypes.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

struct stage {
    pthread_mutex_t lock;
    sem_t go;
    int pipe[2];
    long rounds;
    uint64_t step;
    uint64_t helper_life;
};

static uint64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static void rest(uint64_t nanoseconds)
{
    struct timespec time = {(time_t)(nanoseconds / 1000000000), (long)(nanoseconds % 1000000000)};
    nanosleep(&time, NULL);
}

static void *help(void *argument)
{
    struct stage *stage = argument;
    uint64_t born = now();
    pthread_setname_np(pthread_self(), "helper");
    for (long round = 0; round <= stage->rounds; round++) {
        pthread_mutex_lock(&stage->lock);
        if (write(stage->pipe[1], "", 1) != 1)
            abort();
        if (round == stage->rounds)
            break;
        sem_wait(&stage->go);
        rest(2 * stage->step);
        pthread_mutex_unlock(&stage->lock);
        sem_wait(&stage->go);
        rest(3 * stage->step);
    }
    stage->helper_life = now() - born;
    return NULL;
}

OWN_FRAME static uint64_t do_sleep(struct stage *stage)
{
    uint64_t start = now();
    rest(stage->step);
    return now() - start;
}

OWN_FRAME static uint64_t do_lock(struct stage *stage)
{
    uint64_t start = now();
    sem_post(&stage->go);
    pthread_mutex_lock(&stage->lock);
    pthread_mutex_unlock(&stage->lock);
    return now() - start;
}

OWN_FRAME static uint64_t do_read(struct stage *stage)
{
    uint64_t start = now();
    char byte;
    sem_post(&stage->go);
    if (read(stage->pipe[0], &byte, 1) != 1)
        abort();
    return now() - start;
}

OWN_FRAME static uint64_t do_compute(struct stage *stage)
{
    uint64_t start = now();
    while (now() - start < 2 * stage->step) {
        for (volatile int i = 0; i < 1000; i++)
            continue;
    }
    return now() - start;
}

int main(int argc, char **argv)
{
    uint64_t born = now();
    struct stage stage = {.lock = PTHREAD_MUTEX_INITIALIZER};
    pthread_t helper;
    char byte;
    if (argc != 3 || pipe(stage.pipe) != 0 || sem_init(&stage.go, 0, 0) != 0)
        return 2;
    stage.rounds = strtol(argv[1], NULL, 10);
    stage.step = strtoull(argv[2], NULL, 10) * 1000;
    if (pthread_create(&helper, NULL, help, &stage) != 0 || read(stage.pipe[0], &byte, 1) != 1)
        return 1;
    uint64_t spent[4] = {0};
    for (long round = 0; round < stage.rounds; round++) {
        spent[0] += do_sleep(&stage);
        spent[1] += do_lock(&stage);
        spent[2] += do_read(&stage);
        spent[3] += do_compute(&stage);
    }
    pthread_join(helper, NULL);
    const char *names[] = {"do_sleep", "do_lock", "do_read", "do_compute"};
    for (int i = 0; i < 4; i++)
        printf("%s %" PRIu64 "\n", names[i], spent[i]);
    printf("helper %" PRIu64 "\nwaiter %" PRIu64 "\n", stage.helper_life, now() - born);
    return 0;
}
