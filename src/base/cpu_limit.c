#include "base/cpu_limit.h"

#include "base/clock.h"

#include <setjmp.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef sigev_notify_thread_id /* glibc before 2.41 */
#define sigev_notify_thread_id _sigev_un._tid
#endif

static void give_up(int number, siginfo_t *about, void *registers)
{
    (void)number;
    (void)registers;
    if (about->si_code == SI_TIMER)
        siglongjmp(*(sigjmp_buf *)about->si_value.sival_ptr, 1);
}

static bool create_timer(sigjmp_buf *way_out, timer_t *timer)
{
    struct sigaction action = {.sa_sigaction = give_up, .sa_flags = SA_SIGINFO | SA_RESTART};
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID,
                             .sigev_signo = SIGVTALRM,
                             .sigev_value.sival_ptr = way_out};
    event.sigev_notify_thread_id = (pid_t)syscall(SYS_gettid);
    return sigaction(SIGVTALRM, &action, NULL) == 0 &&
           timer_create(CLOCK_THREAD_CPUTIME_ID, &event, timer) == 0;
}

static void set_timer(timer_t timer, uint64_t nanoseconds)
{
    struct timespec span = {(time_t)(nanoseconds / SECOND), (long)(nanoseconds % SECOND)};
    timer_settime(timer, 0, &(struct itimerspec){.it_value = span}, NULL);
}

bool cpu_limit_run(uint64_t nanoseconds, bool (*work)(void *context), void *context)
{
    sigjmp_buf way_out;
    timer_t timer;
    if (!create_timer(&way_out, &timer))
        return work(context);
    sigset_t alarm, earlier;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGVTALRM);
    pthread_sigmask(SIG_UNBLOCK, &alarm, &earlier);
    volatile bool succeeded = false;
    if (sigsetjmp(way_out, false) == 0) {
        set_timer(timer, nanoseconds);
        succeeded = work(context);
        set_timer(timer, 0);
    }
    timer_delete(timer);
    pthread_sigmask(SIG_SETMASK, &earlier, NULL);
    return succeeded;
}
