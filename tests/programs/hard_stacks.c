/* Spends time under each kind of frame that is hard to unwind. Arguments choose among the kinds. */
#include "spin.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

enum {
    PHASE = 40 /* milliseconds */
};

OWN_FRAME static void spin(int milliseconds)
{
    SPIN(milliseconds);
}

static volatile sig_atomic_t handled;

OWN_FRAME static void handler(int number)
{
    spin(PHASE);
    handled = number;
}

/* The signal interrupts a leaf at any instruction, and not a system call. */
OWN_FRAME static void interrupted(void)
{
    while (!handled)
        continue;
}

static void await_signal(int flags)
{
    handled = 0;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL);
    ualarm(1000, 0);
    interrupted();
    NO_TAIL_CALL();
}

OWN_FRAME static void in_signal(void)
{
    await_signal(0);
    NO_TAIL_CALL();
}

OWN_FRAME static void in_signal_stack(void)
{
    static char stack[128 * 1024];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    await_signal(SA_ONSTACK);
    NO_TAIL_CALL();
}

static void do_nothing(int number)
{
    handled = number;
}

OWN_FRAME static void in_signal_storm(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = do_nothing}, NULL);
    REPEAT_FOR(10 * PHASE, 100, raise(SIGUSR1));
}

OWN_FRAME static void in_vdso(void)
{
    struct timespec now;
    REPEAT_FOR(PHASE, 5000, clock_gettime(CLOCK_MONOTONIC, &now));
}

OWN_FRAME static void in_stubs(void)
{
    static const char *volatile word = "";
    REPEAT_FOR(PHASE, 20000, word += strlen(word));
}

OWN_FRAME static void in_loader(void)
{
#ifndef NO_LOADER
    REPEAT_FOR(PHASE, 1, dlclose(dlopen("libm.so.6", RTLD_NOW)));
#endif
}

OWN_FRAME static void in_realigned_frame(void)
{
    static volatile size_t size = 100;
    _Alignas(64) volatile char aligned[64];
    volatile char *sized = __builtin_alloca(size);
    aligned[0] = sized[0] = 0;
    spin(PHASE);
    aligned[1] = sized[0];
}

/* The kernel's copy of the stack stops at the first page of this buffer. */
OWN_FRAME static void over_untouched_pages(void)
{
    char unused[40000];
    __asm__ volatile("" : : "r"(unused));
    spin(10 * PHASE);
    NO_TAIL_CALL();
}

static void *thread_start(void *argument)
{
    over_untouched_pages();
    NO_TAIL_CALL();
    return argument;
}

OWN_FRAME static void in_fresh_thread(void)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, thread_start, NULL) == 0)
        pthread_join(thread, NULL);
}

/* NOLINTNEXTLINE(misc-no-recursion): a deep stack is the point */
OWN_FRAME static void descend(int depth)
{
    volatile char filler[1024];
    filler[0] = 0;
    if (depth > 1)
        descend(depth - 1);
    else
        spin(PHASE);
    filler[1] = filler[0];
}

OWN_FRAME static void in_deep_stack(void)
{
    descend(100);
    NO_TAIL_CALL();
}

OWN_FRAME static void coroutine(void)
{
    spin(PHASE);
    NO_TAIL_CALL();
}

OWN_FRAME static void in_coroutine(void)
{
    static char stack[128 * 1024];
    ucontext_t ours, its;
    getcontext(&its);
    its.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    its.uc_link = &ours;
    makecontext(&its, coroutine, 0);
    swapcontext(&ours, &its);
}

OWN_FRAME _Noreturn static void never_returns(void)
{
    spin(PHASE);
    exit(0);
}

/* The call is its last instruction, so the return address lies outside it. */
OWN_FRAME static void in_last_call(void)
{
    never_returns();
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } kinds[] = {
        {"signal", in_signal},
        {"signal-stack", in_signal_stack},
        {"signal-storm", in_signal_storm},
        {"vdso", in_vdso},
        {"stubs", in_stubs},
        {"loader", in_loader},
        {"realigned", in_realigned_frame},
        {"untouched", in_fresh_thread},
        {"deep", in_deep_stack},
        {"coroutine", in_coroutine},
        {"noreturn", in_last_call},
    };
    for (int i = 1; i < count; i++)
        for (size_t kind = 0; kind < sizeof kinds / sizeof kinds[0]; kind++)
            if (strcmp(arguments[i], kinds[kind].name) == 0)
                kinds[kind].run();
    return 0;
}
