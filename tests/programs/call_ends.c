/* Calls that end, or look at their callers, in the unusual way that the first argument names. */
#include <dlfcn.h>
#include <execinfo.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

#ifdef __clang__
#define REAL_CALL __attribute__((noinline))
#else
#define REAL_CALL __attribute__((noipa))
#endif

/* Follows a call, so that it does not become a jump. */
#define STAY() __asm__ volatile("" ::: "memory")

enum {
    ROUNDS = 5,
    NAP_MICROSECONDS = 2000,
    STACK_BYTES = 65536,
};

static sem_t has_entered;
static ucontext_t scheduler;
static ucontext_t coroutines[2];

REAL_CALL static void nap(void)
{
    usleep(NAP_MICROSECONDS);
    STAY();
}

REAL_CALL static void jumps_here(void)
{
    nap();
}

REAL_CALL static void jumps_to_library(void)
{
    usleep(NAP_MICROSECONDS);
}

REAL_CALL static void jumps_by_pointer(void (*target)(void))
{
    target();
}

REAL_CALL static void jumps_or_returns(int jumps)
{
    if (jumps)
        nap();
    else if (usleep(NAP_MICROSECONDS) != 0)
        abort();
}

static int is_told_to_stop(void)
{
    return access("stop", F_OK) == 0;
}

static void tail_calls(void)
{
    for (int i = 0; !is_told_to_stop(); i++) {
        jumps_here();
        jumps_to_library();
        jumps_by_pointer(nap);
        jumps_or_returns(i % 2);
    }
}

REAL_CALL static void relays(void (*target)(void))
{
    target();
    STAY();
}

REAL_CALL static void hides(void (*target)(void))
{
    (void)target;
    nap();
}

typedef int thrower(void (*relay)(void (*)(void)), int rounds);

static thrower *load_plugin(void)
{
    void *plugin = dlopen("./plugin.so", RTLD_NOW);
    if (!plugin)
        abort();
    return (thrower *)dlsym(plugin, "throw_through");
}

static void throw_from_plugin(void)
{
    printf("%d caught\n", load_plugin()(relays, ROUNDS));
}

/* After each exception, the same site calls another function, which returns. */
static void throw_through_tail_calls(void)
{
    thrower *throw_through = load_plugin();
    while (!is_told_to_stop()) {
        if (throw_through(jumps_by_pointer, 1) != 1)
            abort();
        throw_through(hides, 1);
    }
}

REAL_CALL static void busy(void)
{
    STAY();
}

REAL_CALL static void jumps_to_busy(void)
{
    busy();
}

/* A probe is a breakpoint instruction, which the program can see in its own code. */
static void look_at_a_target(void)
{
    unsigned char first = *(const volatile unsigned char *)busy;
    void (*volatile unforeseen)(void) = jumps_to_busy;
    unforeseen();
    puts(first == 0xcc ? "probed" : "untouched");
}

REAL_CALL static void looks_back(void)
{
    void *frames[16];
    int count = backtrace(frames, 16);
    printf("%d frames, %td\n", count, (char *)__builtin_return_address(0) - (char *)frames[0]);
}

REAL_CALL static void blocks(void)
{
    sem_post(&has_entered);
    pause();
    STAY();
}

static void say(void *text)
{
    puts(text);
}

static void *be_cancelled(void *text)
{
    pthread_cleanup_push(say, text);
    blocks();
    pthread_cleanup_pop(0);
    return NULL;
}

static void cancel(void)
{
    static char text[] = "cleaned up";
    pthread_t thread;
    sem_init(&has_entered, 0, 0);
    pthread_create(&thread, NULL, be_cancelled, text);
    sem_wait(&has_entered);
    pthread_cancel(thread);
    pthread_join(thread, NULL);
}

REAL_CALL static void yields(int self)
{
    swapcontext(&coroutines[self], &scheduler);
    STAY();
}

static void run_coroutine(int self)
{
    for (;;)
        yields(self);
}

REAL_CALL static void resumes(int which)
{
    swapcontext(&scheduler, &coroutines[which]);
    STAY();
}

static void switch_stacks(void)
{
    static char below[STACK_BYTES];
    char above[STACK_BYTES];
    for (int i = 0; i < 2; i++) {
        getcontext(&coroutines[i]);
        coroutines[i].uc_stack = (stack_t){.ss_sp = i ? above : below, .ss_size = STACK_BYTES};
        makecontext(&coroutines[i], (void (*)(void))run_coroutine, 1, i);
    }
    for (int i = 0; i < 2 * (ROUNDS + 1); i++) {
        resumes(i % 2);
        nap();
    }
}

static void handle(int number)
{
    (void)number;
    nap();
    STAY();
}

REAL_CALL static void is_interrupted(void)
{
    raise(SIGUSR1);
    STAY();
}

static void signal_on_higher_stack(void)
{
    char above[STACK_BYTES];
    sigaltstack(&(stack_t){.ss_sp = above, .ss_size = sizeof above}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle, .sa_flags = SA_ONSTACK}, NULL);
    for (int i = 0; i < ROUNDS; i++)
        is_interrupted();
}

int main(int count, char **words)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } modes[] = {{"tail", tail_calls},
                 {"plugin", throw_from_plugin},
                 {"tail-plugin", throw_through_tail_calls},
                 {"target", look_at_a_target},
                 {"look", looks_back},
                 {"cancel", cancel},
                 {"switch", switch_stacks},
                 {"signal", signal_on_higher_stack}};
    for (size_t i = 0; count == 2 && i < sizeof modes / sizeof *modes; i++) {
        if (strcmp(words[1], modes[i].name) == 0) {
            modes[i].run();
            return 0;
        }
    }
    return 2;
}
