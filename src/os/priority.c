#include "os/priority.h"

#include "base/clock.h"

#include <errno.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SHORT_TURN (300 * MICROSECOND)
#define SHORTEST_TURN (100 * MICROSECOND) /* that the kernel grants */

/* 0 stands for the ordinary policy. */
static bool set_priority(uint32_t priority, struct error *error)
{
    struct sched_param parameters = {.sched_priority = (int)MIN(priority, INT32_MAX)};
    if (sched_setscheduler(0, priority ? SCHED_FIFO : SCHED_OTHER, &parameters) == 0)
        return true;
    if (errno == EINVAL)
        return FAIL_USAGE(error, "%u is no real-time priority; give -r a number from 1 to %d",
                          priority, sched_get_priority_max(SCHED_FIFO));
    return FAIL(error,
                "real-time priority %u is not permitted; use sudo, raise `ulimit -r`, or "
                "drop -r",
                priority);
}

bool priority_check(uint32_t priority, struct error *error)
{
    return priority == 0 || (set_priority(priority, error) && set_priority(0, error));
}

/*
 * Since Linux 6.12, a thread that asks for short turns gets them sooner, and no more CPU for it.
 * On a busy machine that keeps the rings from overflowing, and looks at sleepers on time.
 */
static void ask_for_turns(uint64_t length)
{
    struct {
        uint32_t size;
        uint32_t policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime;
        uint64_t deadline;
        uint64_t period;
    } settings = {0};
    if (syscall(SYS_sched_getattr, 0, &settings, sizeof settings, 0) != 0 ||
        settings.policy != SCHED_OTHER)
        return;
    settings.runtime = length;
    syscall(SYS_sched_setattr, 0, &settings, 0);
}

bool priority_take(uint32_t priority, struct error *error)
{
    if (priority != 0)
        return set_priority(priority, error);
    ask_for_turns(SHORT_TURN);
    return true;
}

void priority_take_shortest_turns(void)
{
    ask_for_turns(SHORTEST_TURN);
}
