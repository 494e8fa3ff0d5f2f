/*
 * Targets with awkward threads and processes. Each prints "ready" once it has its shape.
 *
 *     crowd many COUNT     COUNT threads, two of them busy
 *     crowd churn          starts short busy threads all the time
 *     crowd grow           starts a lasting thread every 300 microseconds; SIGUSR1 makes each of
 *                          them touch 10 new pages, after which it exits
 *     crowd orphan         the main thread exits, and another works on
 *     crowd pair           two busy threads, named left and right
 *     crowd forks COUNT    forks COUNT short busy children, one after the other, and exits
 *     crowd asleep         threads that block for good, each in its own way
 *     crowd pingpong COUNT two threads pass a byte COUNT times; prints the nanoseconds it took
 *     crowd rally COUNT    the same, with 50 microseconds of work before each pass
 */
#include "spin.h"

#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    MILLISECOND = 1000000,
    MOST_GROWN = 400,
    PAGES = 10
};

static uint64_t read_clock(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

OWN_FRAME static void burn(uint64_t nanoseconds)
{
    for (uint64_t start = read_clock(CLOCK_THREAD_CPUTIME_ID);
         read_clock(CLOCK_THREAD_CPUTIME_ID) - start < nanoseconds;) {
        for (volatile int i = 0; i < 50000; i++)
            continue;
    }
}

static pthread_t spawn(void *(*body)(void *), void *argument, const char *name)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 256 * 1024);
    pthread_t thread;
    if (pthread_create(&thread, &attributes, body, argument) != 0)
        abort();
    if (name)
        pthread_setname_np(thread, name);
    return thread;
}

static void say_ready(void)
{
    puts("ready");
    fflush(stdout);
}

OWN_FRAME static void *work(void *unused)
{
    burn(UINT64_MAX);
    return unused;
}

OWN_FRAME static void *work_briefly(void *unused)
{
    burn(3 * MILLISECOND);
    return unused;
}

OWN_FRAME static void *idle(void *unused)
{
    pause();
    return unused;
}

static void many(long count)
{
    for (long i = 2; i < count; i++)
        spawn(idle, NULL, NULL);
    spawn(work, NULL, NULL);
    say_ready();
    work(NULL);
}

static _Noreturn void churn(void)
{
    say_ready();
    for (;;)
        pthread_join(spawn(work_briefly, NULL, NULL), NULL);
}

OWN_FRAME static void *touch_pages(void *gate)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    volatile char *memory =
        mmap(NULL, PAGES * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char byte;
    if (memory == MAP_FAILED || read(*(const int *)gate, &byte, 1) != 0)
        abort();
    for (size_t i = 0; i < PAGES; i++)
        memory[i * page] = 1;
    return NULL;
}

static void grow(void)
{
    sigset_t go;
    sigemptyset(&go);
    sigaddset(&go, SIGUSR1);
    sigprocmask(SIG_BLOCK, &go, NULL);
    int gate[2];
    if (pipe(gate) != 0)
        abort();
    say_ready();
    pthread_t threads[MOST_GROWN];
    for (int i = 0; i < MOST_GROWN; i++) {
        threads[i] = spawn(touch_pages, &gate[0], NULL);
        usleep(300);
    }
    sigwaitinfo(&go, NULL);
    close(gate[1]);
    for (int i = 0; i < MOST_GROWN; i++)
        pthread_join(threads[i], NULL);
}

static void forks(long count)
{
    for (long i = 0; i < count; i++) {
        if (fork() == 0) {
            burn(MILLISECOND / 4);
            _exit(0);
        }
        wait(NULL);
    }
}

OWN_FRAME static void *block_in_read(void *descriptor)
{
    char byte;
    return read(*(const int *)descriptor, &byte, 1) == 1 ? NULL : descriptor;
}

OWN_FRAME static void *block_in_poll(void *unused)
{
    return poll(NULL, 0, -1) == 0 ? NULL : unused;
}

OWN_FRAME static void *block_on_lock(void *lock)
{
    return pthread_mutex_lock(lock) == 0 ? NULL : lock;
}

OWN_FRAME static void asleep(void)
{
    int ends[2];
    int sockets[2];
    pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    if (pipe(ends) != 0 || socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) != 0)
        abort();
    pthread_mutex_lock(&lock);
    spawn(block_in_read, &ends[0], "pipe");
    spawn(block_in_read, &sockets[0], "network");
    spawn(block_in_poll, NULL, "poll");
    spawn(block_on_lock, &lock, "lock");
    say_ready();
    sleep(100000);
    abort();
}

OWN_FRAME static void *echo(void *argument)
{
    const int *ends = argument;
    char byte;
    while (read(ends[0], &byte, 1) == 1 && write(ends[3], &byte, 1) == 1)
        continue;
    return NULL;
}

OWN_FRAME static void pingpong(long count, uint64_t work_between)
{
    int ends[4];
    if (pipe(ends) != 0 || pipe(ends + 2) != 0)
        abort();
    pthread_t partner = spawn(echo, ends, "echo");
    uint64_t start = read_clock(CLOCK_MONOTONIC);
    char byte = 0;
    for (long i = 0; i < count; i++) {
        if (work_between > 0)
            burn(work_between);
        if (write(ends[1], &byte, 1) != 1 || read(ends[2], &byte, 1) != 1)
            abort();
    }
    close(ends[1]);
    pthread_join(partner, NULL);
    printf("%" PRIu64 "\n", read_clock(CLOCK_MONOTONIC) - start);
}

int main(int argc, char **argv)
{
    const char *shape = argc > 1 ? argv[1] : "";
    long count = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    if (strcmp(shape, "many") == 0) {
        many(count);
    } else if (strcmp(shape, "churn") == 0) {
        churn();
    } else if (strcmp(shape, "grow") == 0) {
        grow();
    } else if (strcmp(shape, "forks") == 0) {
        forks(count);
    } else if (strcmp(shape, "asleep") == 0) {
        asleep();
    } else if (strcmp(shape, "pingpong") == 0) {
        pingpong(count, 0);
    } else if (strcmp(shape, "rally") == 0) {
        pingpong(count, MILLISECOND / 20);
    } else if (strcmp(shape, "orphan") == 0 || strcmp(shape, "pair") == 0) {
        spawn(work, NULL, "left");
        if (strcmp(shape, "pair") == 0)
            spawn(work, NULL, "right");
        say_ready();
        pthread_exit(NULL);
    } else {
        return 2;
    }
    return 0;
}
