/* Makes known numbers of calls, in the way that its first argument names. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifdef __clang__
#define REAL_CALL __attribute__((noinline))
#else
#define REAL_CALL __attribute__((noipa))
#endif

/* Follows a call, so that it does not become a jump. */
#define STAY() __asm__ volatile("" ::: "memory")

enum {
    NAPS = 51
};

static volatile long watched;
static pthread_barrier_t start_line;
static jmp_buf landing;
static long quota;

REAL_CALL static void counted(void)
{
    STAY();
}

REAL_CALL static void often(long times)
{
    for (long i = 0; i < times; i++)
        counted();
}

REAL_CALL static void seldom(long times)
{
    for (long i = 0; i < times; i++)
        counted();
    STAY();
    getpid();
    STAY();
}

static void *worker(void *is_early)
{
    if (is_early)
        pthread_barrier_wait(&start_line);
    often(quota - quota / 5);
    seldom(quota / 5);
    return NULL;
}

/* Two threads exist before a byte or the end of the input arrives, and two start after. */
static void in_threads(long times)
{
    pthread_t threads[4];
    quota = times / 4;
    pthread_barrier_init(&start_line, NULL, 3);
    for (int i = 0; i < 4; i++) {
        if (i == 2) {
            puts("ready");
            fflush(stdout);
            getchar();
            pthread_barrier_wait(&start_line);
        }
        pthread_create(&threads[i], NULL, worker, i < 2 ? &quota : NULL);
    }
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
}

/* Children take turns on one CPU and end one by one, after 1, 2, ... 8 times this many calls. */
static void in_processes(long times)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    for (long child = 1; child <= 8; child++) {
        if (fork() != 0)
            continue;
        for (long i = 0; i < child * times; i++) {
            counted();
            sched_yield();
        }
        _exit(0);
    }
    while (wait(NULL) > 0)
        continue;
}

static long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000L + time.tv_nsec;
}

static long times_blocked(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

/* Always blocks, which a sleep does not if the machine is held up until its timer has run out. */
REAL_CALL static void nap(void)
{
    for (long before = times_blocked(); times_blocked() == before;)
        usleep(2000);
}

static int compare_times(const void *first, const void *second)
{
    return (*(const long *)first > *(const long *)second) -
           (*(const long *)first < *(const long *)second);
}

/* Prints the median of its own timings. */
static void take_naps(long unused)
{
    long times[NAPS];
    (void)unused;
    for (int i = 0; i < NAPS; i++) {
        long start = now();
        nap();
        times[i] = now() - start;
    }
    qsort(times, NAPS, sizeof *times, compare_times);
    printf("%ld\n", times[NAPS / 2]);
}

/* NOLINTNEXTLINE(misc-no-recursion): recursion is what is traced */
REAL_CALL static void descend(long levels)
{
    nap();
    if (levels > 1)
        descend(levels - 1);
    STAY();
}

REAL_CALL static void leap(long round)
{
    if (round % 2)
        longjmp(landing, 1);
}

REAL_CALL static void crossed(long round)
{
    leap(round);
    STAY();
}

REAL_CALL static int catcher(long round)
{
    if (setjmp(landing))
        return 1;
    crossed(round);
    return 0;
}

static void jump_about(long times)
{
    long jumps = 0;
    for (long round = 0; round < times; round++)
        jumps += catcher(round);
    printf("%ld jumps\n", jumps);
}

static void ignore(int number)
{
    (void)number;
}

REAL_CALL static void miss_files(long times)
{
    for (long i = 0; i < times; i++)
        if (open("/nonexistent", O_RDONLY) >= 0 || errno != ENOENT)
            abort();
}

static void call_the_kernel(long times)
{
    for (long i = 0; i < times; i++)
        syscall(SYS_getppid);
    miss_files(times / 10);
    signal(SIGUSR1, ignore);
    raise(SIGUSR1);
    pid_t child = fork();
    if (child == 0)
        _exit(close(-1) == 0);
    waitpid(child, NULL, 0);
}

REAL_CALL static void write_variable(long times)
{
    for (long i = 0; i < times; i++)
        watched = i;
}

REAL_CALL static void read_variable(long times)
{
    for (long i = 0; i < times; i++)
        (void)watched;
}

static void touch_variable(long times)
{
    write_variable(times);
    read_variable(2 * times);
}

REAL_CALL static void grind_once(void)
{
    for (long i = 0; i < 1000000; i++)
        watched += i;
}

static void grind(long times)
{
    for (long i = 0; i < times; i++)
        grind_once();
}

int main(int count, char **words)
{
    static const struct {
        const char *name;
        void (*run)(long times);
    } modes[] = {{"threads", in_threads},   {"loop", often},      {"nap", take_naps},
                 {"descend", descend},      {"jump", jump_about}, {"kernel", call_the_kernel},
                 {"touch", touch_variable}, {"grind", grind},     {"forks", in_processes}};
    for (size_t i = 0; count == 3 && i < sizeof modes / sizeof *modes; i++) {
        if (strcmp(words[1], modes[i].name) == 0) {
            modes[i].run(atol(words[2]));
            return 0;
        }
    }
    return 2;
}
